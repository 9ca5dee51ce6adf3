package store

import (
	"bytes"
	"context"
	"errors"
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

	since    uint64            // the arena that was active when it began to keep them
	kept     map[string][]byte // by stored key
	outdated bool              // some may be true only beneath the arenas
	bytes    int
	large    int64 // of those, the bytes that count in the store
	missed   []string
	key      []byte
}

// maxFactBytes is twice a batch, which may replace as much as it writes.
const maxFactBytes = 64 << 20

// largeFact is the size from which a value is out of proportion to the write that it is for. All such
// share a quarter of an arena, unless they are for one write.
const largeFact = 1 << 10

// ErrNoRoom says that other writes hold too many facts for now.
var ErrNoRoom = errors.New("no room for more facts")

var errTooManyFacts = fmt.Errorf("%w: a batch would read over %d bytes of CRDTs", fault.ErrTooLarge, maxFactBytes)

// Begin has reads be as of a moment. End must follow, which lets go of its arenas.
// Unchanged says that nothing has been written since the last Begin to the keys that it reads.
func (f *Facts) Begin(s *Store, m Moment, unchanged bool) {
	if f.outdated = f.outdated || !unchanged; f.since == 0 || !m.Reaches(f.since) {
		if f.outdated {
			f.Forget()
		}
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
	if clear(f.kept); f.large > 0 {
		f.store.facts.Add(-f.large)
	}
	f.since, f.outdated, f.bytes, f.large, f.missed = 0, false, 0, 0, f.missed[:0]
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
	stamp, deadline, value := batch.ParseValue(stored)
	return Entry{Key: key, Value: value, Stamp: stamp, Deadline: deadline, Type: batch.TypeOf(stored)}, true
}

func (f *Facts) beneath() []byte {
	kept, known := f.kept[string(f.key)]
	if sealed := f.moment.sealed; sealed != nil {
		if stored, newer := sealed.Snapshot().Get(f.key); newer {
			if small := needed(f.key, stored); f.since == f.moment.Arena && !known && len(small) < largeFact {
				f.keep(string(f.key), bytes.Clone(small)) // That arena may go first.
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
	if len(stored) >= largeFact {
		f.large += int64(len(stored))
		f.store.facts.Add(int64(len(stored)))
	}
}

// needed returns as much of a stored value as Get promises.
func needed(key, stored []byte) []byte {
	if len(stored) > 0 && batch.TypeOf(stored) == crdt.Bytes && batch.TreeOf(key) < batch.Fields {
		_, _, value := batch.ParseValue(stored)
		stored = stored[:len(stored)-len(value)]
	}
	return stored
}

// Fetch reads from the tables what was missed. They may have got ahead of the moment, which does
// no harm: the arenas of any later one have those writes too.
func (f *Facts) Fetch(ctx context.Context) error {
	if len(f.missed) == 0 {
		return nil
	}
	slices.Sort(f.missed)
	s, keys, room, own := f.store, slices.Compact(f.missed), maxFactBytes-f.bytes, f.large
	f.missed = nil // The lookup may outlast the caller.
	values, err := Aside(ctx, s, func() ([][]byte, error) { return s.fetch(keys, room, own) })
	for i, stored := range values {
		f.keep(keys[i], stored)
	}
	return err
}

func (s *Store) fetch(keys []string, room int, own int64) ([][]byte, error) {
	key := []byte(keys[0])
	probe, err := s.NewProbe(key)
	if err != nil {
		return nil, err
	}
	defer probe.Close()
	values, reserved := make([][]byte, len(keys)), int64(0)
	defer func() { s.facts.Add(-reserved) }()
	for i := range keys {
		key = append(key[:0], keys[i]...)
		stored, err := probe.tables.Get(key)
		if err != nil {
			return nil, err
		}
		stored = needed(key, stored)
		if room -= len(stored); room < 0 {
			return nil, errTooManyFacts
		}
		if size := int64(len(stored)); size >= largeFact {
			reserved += size
			if all := s.facts.Add(size); all > s.cfg.ArenaBytes/4 && all > own+reserved {
				return nil, ErrNoRoom
			}
		}
		values[i] = bytes.Clone(stored)
	}
	return values, nil
}
