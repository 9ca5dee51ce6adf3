package store

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"github.com/lattice-kv/lattice/crdt"
	"github.com/lattice-kv/lattice/internal/batch"
	"github.com/lattice-kv/lattice/internal/fault"
)

// Facts reads keys without I/O. It keeps what has been fetched from beneath the active arena,
// and lays the arenas of some moment over that. So what a caller has fetched still serves the
// committer, for as long as all that has been written since is in memory.
//
// The zero value knows nothing.
type Facts struct {
	store  *Store
	moment Moment
	now    int64

	since  uint64            // the arena that was active when it began to keep them
	kept   map[string][]byte // by stored key
	bytes  int
	missed []string
	key    []byte
}

// maxFactBytes is twice a batch, which may replace as much as it writes.
const maxFactBytes = 64 << 20

var errTooManyFacts = fmt.Errorf("%w: a batch would read over %d bytes of CRDTs", fault.ErrTooLarge, maxFactBytes)

// Begin has reads be as of a moment. End must follow, which lets go of its arenas.
func (f *Facts) Begin(s *Store, m Moment) {
	if f.since == 0 || !m.Reaches(f.since) {
		f.Forget()
		f.since = m.Arena
	}
	f.store, f.moment, f.now, f.missed = s, m, s.clock.ForRead(), f.missed[:0]
}

// End reports whether all that was read since Begin is true. If not, Fetch makes it so next time.
func (f *Facts) End() bool {
	f.moment = Moment{}
	return len(f.missed) == 0
}

// Forget leaves it knowing nothing, with a little memory to reuse.
func (f *Facts) Forget() {
	const few = 8
	if clear(f.missed); len(f.kept) > few || cap(f.missed) > few {
		f.kept, f.missed = nil, nil
	}
	clear(f.kept)
	f.since, f.bytes, f.missed = 0, 0, f.missed[:0]
}

// Get returns the entry of a key, whose value must not be changed. That of a plain entry of a
// user's tree may be left out.
func (f *Facts) Get(tree batch.TreeID, key string) (_ Entry, found bool) {
	f.key = tree.AppendKey(f.key[:0], key)
	stored, known := f.moment.active.Get(f.key)
	if !known {
		stored = f.beneath()
	}
	if !f.store.visible(stored, f.now) {
		return Entry{}, false
	}
	clock, deadline, value := batch.ParseValue(stored)
	return Entry{Key: key, Value: value, Clock: clock, Deadline: deadline, Type: batch.TypeOf(stored)}, true
}

func (f *Facts) beneath() []byte {
	kept, known := f.kept[string(f.key)]
	if sealed := f.moment.sealed; sealed != nil {
		if stored, newer := sealed.Snapshot().Get(f.key); newer {
			if f.since == f.moment.Arena && !known && f.bytes <= maxFactBytes {
				f.keep(string(f.key), needed(f.key, stored)) // That arena may go first.
			}
			return stored
		}
	}
	if !known {
		f.missed = append(f.missed, string(f.key))
	}
	return kept
}

func (f *Facts) keep(key string, stored []byte) {
	if f.kept == nil {
		f.kept = make(map[string][]byte)
	}
	f.kept[key], f.bytes = stored, f.bytes+len(stored)
}

// needed returns a copy of as much of a stored value as Get promises.
func needed(key, stored []byte) []byte {
	if len(stored) > 0 && batch.TypeOf(stored) == crdt.Bytes && batch.TreeOf(key) < batch.Fields {
		_, _, value := batch.ParseValue(stored)
		stored = stored[:len(stored)-len(value)]
	}
	return bytes.Clone(stored)
}

// Fetch reads from the tables what was missed. They may have got ahead of the moment, which does
// no harm: the arenas of any later one have those writes too.
func (f *Facts) Fetch(ctx context.Context) error {
	if len(f.missed) == 0 {
		return nil
	}
	slices.Sort(f.missed)
	s, keys, room := f.store, slices.Compact(f.missed), maxFactBytes-f.bytes
	f.missed = nil // The lookup may outlast the caller.
	values, err := Aside(ctx, s, func() ([][]byte, error) { return s.fetch(keys, room) })
	for i, stored := range values {
		f.keep(keys[i], stored)
	}
	return err
}

func (s *Store) fetch(keys []string, room int) ([][]byte, error) {
	key := []byte(keys[0])
	probe, err := s.NewProbe(key)
	if err != nil {
		return nil, err
	}
	defer probe.Close()
	values := make([][]byte, len(keys))
	for i := range keys {
		key = append(key[:0], keys[i]...)
		stored, err := probe.tables.Get(key)
		if err != nil {
			return nil, err
		}
		if values[i] = needed(key, stored); len(values[i]) > room {
			return nil, errTooManyFacts
		}
		room -= len(values[i])
	}
	return values, nil
}
