package store

import (
	"github.com/lattice-kv/lattice/internal/batch"
	"github.com/lattice-kv/lattice/internal/expiry"
	"github.com/lattice-kv/lattice/internal/recent"
	"github.com/lattice-kv/lattice/internal/table"
)

// everything spans all the keys that the log can write.
var everything = recent.Bounds{End: batch.Meta.AppendKey(nil, "")}

// Materialise copies the sealed arena into tables, with the caller's meta, and returns
// its pin, which is then durable. It reports the fraction written as it goes, from
// any goroutine.
func (s *Store) Materialise(meta Meta, progress func(fraction float64)) (Pin, error) {
	v := s.view.Load()
	sorted := v.sealed.Sorted()
	var cursor recent.Cursor
	cursor.Reset(everything, sorted)
	all, large := v.sealed.RecordBytes()
	now, forecasts := s.clock.Now(), forecasts{}
	load := table.Load{Entries: cursor.Left(), Bytes: all, MostlyLarge: large > all/2, Pin: v.pin, Progress: progress}
	for t := range sorted.Tombstones().All() {
		span := Span{Start: t.Start, End: t.End}
		load.Deleted = append(load.Deleted, span)
		s.sweeper.forget(span, forecasts)
	}

	var (
		tree     batch.TreeID
		forecast *expiry.Forecast
	)
	load.Next = func() (key, value []byte) {
		if key, value = cursor.Next(); !batch.HasDeadline(value) {
			return key, value
		}
		f := batch.FootprintOf(key, value)
		if !f.Live(now) {
			return key, nil
		}
		if forecast == nil || batch.TreeOf(key) != tree {
			tree = batch.TreeOf(key)
			forecast = s.sweeper.edit(tree, forecasts, now)
		}
		*forecast = forecast.Add(f.Deadline, int64(len(key)+len(value)), now)
		return key, value
	}
	if err := s.load(load, meta, forecasts, v.number-1); err != nil {
		return Pin{}, err
	}
	fields := spanOf(batch.Fields)
	cursor.Reset(recent.Bounds{Start: fields.Start, End: fields.End}, sorted)
	field, _ := cursor.Next()
	s.sweeper.orphans.loaded(field != nil)
	return v.pin, nil
}

// Retire lets go of the sealed arena, which the tables have. The next may then be sealed.
func (s *Store) Retire() {
	s.change(func(v *view) { *v = view{active: v.active, number: v.number} })
	s.scans.arenaRetired()
}

// load gives the tables some data, after which they have the arena with a number. The
// forecasts may change until the data has been read.
func (s *Store) load(l table.Load, meta Meta, changed forecasts, arena uint64) error {
	data, ended := l.Next, false
	l.Deleted = append(l.Deleted, meta.Deleted...)
	l.Next = func() (key, value []byte) {
		if !ended {
			if key, value = data(); key != nil {
				return key, value
			}
			meta.Items, ended = appendOwnMeta(meta.Items, changed, progress{s.clock.Now(), arena}), true
		}
		return shift(&meta.Items)
	}
	if err := s.tables.Load(l); err != nil {
		return err
	}
	s.pin = l.Pin
	s.sweeper.adopt(changed)
	return nil
}

// shift takes the first of some items. If there is none the key is nil.
func shift(items *[]Item) (key, value []byte) {
	if len(*items) > 0 {
		key, value, *items = (*items)[0].Key, (*items)[0].Value, (*items)[1:]
	}
	return key, value
}
