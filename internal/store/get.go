package store

import (
	"context"
	"sync"

	"github.com/lattice-kv/lattice/internal/batch"
	"github.com/lattice-kv/lattice/internal/fault"
	"github.com/lattice-kv/lattice/internal/recent"
	"github.com/lattice-kv/lattice/internal/table"
)

// An Entry is a key, its value and the clock of its version. Its memory is the
// caller's.
type Entry struct {
	Key   string
	Value []byte
	Clock uint64
}

var keyBuffers = sync.Pool{New: func() any { return new([]byte) }}

// Get returns the entry of a key, or ErrNotFound.
func (s *Store) Get(tree batch.TreeID, key string) (Entry, error) {
	if !s.inUse.TryRLock() {
		return Entry{}, fault.ErrClosed
	}
	defer s.inUse.RUnlock()
	buf := keyBuffers.Get().(*[]byte)
	defer keyBuffers.Put(buf)
	*buf = tree.AppendKey((*buf)[:0], key)

	// The tables may get ahead of the view. For one key that does no harm.
	var e Entry
	if stored, known := s.view.Load().snapshot().get(*buf); len(stored) > 0 {
		e = ownEntry(key, stored)
	} else if !known {
		if err := s.tables.Get(*buf, func(stored []byte) { e = ownEntry(key, stored) }); err != nil {
			return Entry{}, err
		}
	}
	if e.Value == nil {
		return Entry{}, fault.ErrNotFound
	}
	return e, nil
}

// GetMany passes the entries of those keys that exist to found, all as of one moment.
func (s *Store) GetMany(ctx context.Context, tree batch.TreeID, keys []string, found func(Entry)) error {
	if !s.inUse.TryRLock() {
		return fault.ErrClosed
	}
	defer s.inUse.RUnlock()
	var arenas snapshot
	tables, err := s.moment(func(v *view) { arenas = v.snapshot() })
	if err != nil {
		return err
	}
	defer tables.Close()

	var buf []byte
	for _, key := range keys {
		if err := ctx.Err(); err != nil {
			return err
		}
		buf = tree.AppendKey(buf[:0], key)
		stored, known := arenas.get(buf)
		if !known {
			if stored, err = tables.Get(buf); err != nil {
				return err
			}
		}
		if len(stored) > 0 {
			found(ownEntry(key, stored))
		}
	}
	return nil
}

func ownEntry(key string, stored []byte) Entry {
	clock, value := batch.ParseValue(stored)
	own := make([]byte, len(value))
	copy(own, value)
	return Entry{Key: key, Value: own, Clock: clock}
}

// moment has capture take snapshots of the arenas, and returns a reader that
// agrees with them. While the view stays the same the tables hold at most its
// sealed arena, which reads the same from either place.
func (s *Store) moment(capture func(*view)) (*table.Reader, error) {
	for {
		v := s.view.Load()
		capture(v)
		tables, err := s.tables.NewReader()
		if err != nil || s.view.Load() == v {
			return tables, err
		}
		tables.Close()
	}
}

// A snapshot is what the arenas of a view had published.
type snapshot struct{ active, sealed *recent.Snapshot }

func (v *view) snapshot() snapshot {
	s := snapshot{active: v.active.Snapshot()}
	if v.sealed != nil {
		s.sealed = v.sealed.Snapshot()
	}
	return s
}

func (s snapshot) get(key []byte) (stored []byte, known bool) {
	if stored, known = s.active.Get(key); known || s.sealed == nil {
		return stored, known
	}
	return s.sealed.Get(key)
}
