package store

import (
	"github.com/lattice-kv/lattice/internal/batch"
	"github.com/lattice-kv/lattice/internal/recent"
	"github.com/lattice-kv/lattice/internal/table"
)

// everything spans all the keys that the log can write.
var everything = recent.Bounds{End: batch.Meta.AppendKey(nil, "")}

// Materialise moves the sealed arena into tables and returns its pin, which is
// then durable. It reports the fraction written as it goes, from any goroutine.
// After an error the arena is still sealed.
func (s *Store) Materialise(progress func(fraction float64)) (Pin, error) {
	v := s.view.Load()
	sorted := v.sealed.Sorted()
	var cursor recent.Cursor
	cursor.Reset(everything, sorted)
	all, large := v.sealed.RecordBytes()
	load := table.Load{
		Next: cursor.Next, Entries: cursor.Left(), Bytes: all, MostlyLarge: large > all/2,
		Pin: v.pin, Progress: progress,
	}
	for t := range sorted.Tombstones().All() {
		load.Deleted = append(load.Deleted, table.Span{Start: t.Start, End: t.End})
	}
	if err := s.tables.Load(load); err != nil {
		return Pin{}, err
	}
	s.change(func(v *view) { *v = view{active: v.active} })
	s.scans.arenaRetired()
	return v.pin, nil
}
