package store

import (
	"context"
	"sync"

	"github.com/lattice-kv/lattice/crdt"
	"github.com/lattice-kv/lattice/internal/batch"
	"github.com/lattice-kv/lattice/internal/fault"
	"github.com/lattice-kv/lattice/internal/table"
)

// An Entry is a key, its value, the stamp of its version, and its deadline if it
// has one. Its memory is the caller's.
type Entry struct {
	Key      string
	Value    []byte
	Stamp    batch.Stamp
	Deadline int64
	Type     crdt.Type
}

// Clock returns that of its version, or zero if it is no entry.
func (e *Entry) Clock() uint64 { return e.Stamp.Clock() }

var keyBuffers = sync.Pool{New: func() any { return new([]byte) }}

// Get returns the entry of a key, or ErrNotFound. That of a CRDT is its head: see Whole.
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
	now := s.clock.ForRead()
	found := func(stored []byte) {
		if s.visible(stored, now) {
			e = ownEntry(key, stored)
		}
	}
	if stored, known := s.Published().get(*buf); known {
		found(stored)
	} else if err := s.tables.Get(*buf, found); err != nil {
		return Entry{}, err
	}
	if e.Value == nil {
		return Entry{}, fault.ErrNotFound
	}
	return e, nil
}

// GetMany passes the entries of those keys that exist to found, all as of one moment
// and as Get gives them.
func (s *Store) GetMany(ctx context.Context, tree batch.TreeID, keys []string, found func(Entry) error) error {
	if !s.inUse.TryRLock() {
		return fault.ErrClosed
	}
	defer s.inUse.RUnlock()
	var arenas Moment
	now := s.clock.ForRead()
	tables, err := s.readerFor(func(v *view) { arenas = v.published() })
	if err != nil {
		return err
	}
	defer tables.Close()
	now = max(now, arenas.active.Date())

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
		if !s.visible(stored, now) {
			continue
		}
		if err := found(ownEntry(key, stored)); err != nil {
			return err
		}
	}
	return nil
}

// visible reports whether a stored value is neither a delete nor expired.
func (s *Store) visible(stored []byte, now int64) bool {
	if !batch.HasDeadline(stored) {
		return len(stored) > 0
	}
	_, deadline, _ := batch.ParseValue(stored)
	if deadline <= now {
		s.clock.Hid(deadline)
	}
	return deadline > now
}

func ownEntry(key string, stored []byte) Entry {
	stamp, deadline, value := batch.ParseValue(stored)
	own := make([]byte, len(value))
	copy(own, value)
	return Entry{Key: key, Value: own, Stamp: stamp, Deadline: deadline, Type: batch.TypeOf(stored)}
}

// readerFor has capture take snapshots of the arenas, and returns a reader that
// agrees with them. While the view stays the same the tables hold at most its
// sealed arena, which reads the same from either place.
func (s *Store) readerFor(capture func(*view)) (*table.Reader, error) {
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
