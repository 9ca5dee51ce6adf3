package store

import (
	"iter"

	"github.com/lattice-kv/lattice/internal/batch"
	"github.com/lattice-kv/lattice/internal/fault"
	"github.com/lattice-kv/lattice/internal/recent"
	"github.com/lattice-kv/lattice/internal/table"
)

// A Moment is the arenas as they were at some point. Over the tables they give all
// the data as of then, until the tables have been given its active arena.
type Moment struct {
	// Arena is the number of its active arena.
	Arena  uint64
	active *recent.Snapshot
	sealed *recent.Arena // nil if there is none
}

func (v *view) published() Moment { return Moment{v.number, v.active.Snapshot(), v.sealed} }

// Published returns the moment that readers see.
func (s *Store) Published() Moment { return s.view.Load().published() }

// Applied returns the moment after the last Apply. Only the writer may call it.
func (s *Store) Applied() Moment {
	v := s.view.Load()
	return Moment{v.number, v.active.Applied(), v.sealed}
}

// Peek is Applied, but is valid only until the writer's next call.
func (s *Store) Peek() Moment {
	v := s.view.Load()
	return Moment{v.number, v.active.Peek(), v.sealed}
}

// Records returns how many the active arena has. Only the writer may call it.
func (s *Store) Records() int { return s.view.Load().active.Len() }

// Since yields what the active arena took after its first n records.
func (m Moment) Since(n int) iter.Seq[*recent.Write] { return m.active.Since(n) }

// Reaches reports whether the moment's arenas go as far back as one with a number.
func (m Moment) Reaches(arena uint64) bool {
	return arena == m.Arena || m.sealed != nil && arena == m.Arena-1
}

func (m Moment) get(key []byte) (stored []byte, known bool) {
	if stored, known = m.active.Get(key); known || m.sealed == nil {
		return stored, known
	}
	return m.sealed.Snapshot().Get(key)
}

// Has reports whether the arenas know of a key.
func (m Moment) Has(tree batch.TreeID, key string) bool {
	buf := keyBuffers.Get().(*[]byte)
	defer keyBuffers.Put(buf)
	*buf = tree.AppendKey((*buf)[:0], key)
	_, known := m.get(*buf)
	return known
}

// Footprint returns that of a stored key, if the arenas know it.
func (m Moment) Footprint(key []byte) (f batch.Footprint, known bool) {
	stored, known := m.get(key)
	return batch.FootprintOf(key, stored), known
}

// A Probe finds the footprints of keys in the tables. It is quickest in key order.
type Probe struct {
	store  *Store
	tables *table.Reader
}

// NewProbe returns a probe of the tables as they are now. It may be given the first key
// that it is for. Close must soon follow.
func (s *Store) NewProbe(first []byte) (Probe, error) {
	if !s.inUse.TryRLock() {
		return Probe{}, fault.ErrClosed
	}
	tables, err := s.tables.NewReaderFor(first)
	if err != nil {
		s.inUse.RUnlock()
	}
	return Probe{s, tables}, err
}

// Footprint returns that of a stored key.
func (p Probe) Footprint(key []byte) (batch.Footprint, error) {
	if found, err := p.tables.Find(key); !found {
		return batch.Footprint{}, err
	}
	return p.tables.Footprint()
}

// Close ends the probe.
func (p Probe) Close() {
	p.tables.Close()
	p.store.inUse.RUnlock()
}

// arena returns the one with a number, which is in memory, and any below it.
func (m Moment) arena(number uint64) (arena, below *recent.Snapshot) {
	switch {
	case number != m.Arena:
		return m.sealed.Snapshot(), nil
	case m.sealed == nil:
		return m.active, nil
	}
	return m.active, m.sealed.Snapshot()
}

// Sort puts records of an arena in key order.
func (m Moment) Sort(arena uint64, refs []recent.Ref) []recent.Ref {
	a, _ := m.arena(arena)
	return a.Sort(refs)
}

// Beneath passes to visit the footprints that the keys of some of an arena's records
// had before that arena. The tables must not be given it meanwhile.
func (s *Store) Beneath(arena uint64, refs []recent.Ref, visit func(batch.Footprint)) error {
	// The tables are opened last, so that they have any arena that the moment lacks.
	a, below := s.Published().arena(arena)
	probe, err := s.NewProbe(nil)
	if err != nil {
		return err
	}
	defer probe.Close()
	for _, r := range refs {
		key := a.Key(r)
		if below != nil {
			if stored, known := below.Get(key); known {
				visit(batch.FootprintOf(key, stored))
				continue
			}
		}
		f, err := probe.Footprint(key)
		if err != nil {
			return err
		}
		visit(f)
	}
	return nil
}
