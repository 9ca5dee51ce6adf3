package store

import (
	"github.com/lattice-kv/lattice/internal/batch"
	"github.com/lattice-kv/lattice/internal/recent"
	"github.com/lattice-kv/lattice/internal/table"
)

// progressBytes is how much is written between two reports of progress.
const progressBytes = 128 << 10

// everything spans all the keys that the log can write.
var everything = recent.Bounds{End: batch.Meta.AppendKey(nil, "")}

// Materialise moves the sealed arena into tables and returns its pin, which is
// then durable. It reports the fraction written as it goes. After an error the
// arena is still sealed.
func (s *Store) Materialise(progress func(fraction float64)) (table.Pin, error) {
	v := s.view.Load()
	sorted := v.sealed.Sorted()
	var deleted []table.Span
	for t := range sorted.Tombstones().All() {
		deleted = append(deleted, table.Span{Start: t.Start, End: t.End})
	}
	load := s.tables.NewLoad(deleted)
	defer load.Close()

	var cursor recent.Cursor
	cursor.Reset(everything, sorted)
	total, unreported := float64(cursor.Left()), 0
	for key, value := cursor.Next(); key != nil; key, value = cursor.Next() {
		if err := load.Add(key, value); err != nil {
			return table.Pin{}, err
		}
		if unreported += len(key) + len(value); unreported >= progressBytes {
			unreported = 0
			progress(1 - float64(cursor.Left())/total)
		}
	}
	if err := load.Commit(v.pin); err != nil {
		return table.Pin{}, err
	}
	s.change(func(v *view) { *v = view{active: v.active} })
	s.scans.arenaRetired()
	return v.pin, nil
}
