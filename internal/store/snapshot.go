package store

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/lattice-kv/lattice/internal/batch"
	"github.com/lattice-kv/lattice/internal/fault"
	"github.com/lattice-kv/lattice/internal/recent"
	"github.com/lattice-kv/lattice/internal/table"
)

// A Snapshot reads all trees as of one moment. It is a scan of everything that never
// moves, from which others are forked, and it is spilled as they are.
type Snapshot struct {
	store     *Store
	now       int64
	hasFields bool

	// mu is read-locked during each read, and never between calls.
	mu      sync.RWMutex
	indexed Moment // for its arenas' hash indexes; zero once one has been retired
	recent  recent.Cursor
	spills  spills
	tables  *clones // nil once closed
}

// Snapshot returns one of what has been published. Close must follow.
func (s *Store) Snapshot() (*Snapshot, error) {
	if !s.inUse.TryRLock() {
		return nil, fault.ErrClosed
	}
	defer s.inUse.RUnlock()
	sn := &Snapshot{store: s}
	pooled, err := s.readerFor(func(v *view) {
		layers := over(v.active.Sorted(), v.sealed)
		sn.now, sn.hasFields = max(s.clock.Now(), layers[0].Date()), haveFields(layers)
		sn.indexed = Moment{v.number, layers[0].Snapshot, v.sealed}
		sn.recent.Reset(everything, layers...)
	})
	if err != nil {
		return nil, err
	}
	// One of the pool's would count as a read under way, and keep the blocks that it last read.
	defer pooled.Close()
	original, err := pooled.Clone()
	if err != nil {
		return nil, err
	}
	sn.tables = &clones{original: original}
	s.hold(sn, sn.recent.AppendArenas(nil))
	return sn, nil
}

// hold adds a holder of some arenas, which the spiller may have dealt with already.
func (s *Store) hold(h holder, arenas []*recent.Arena) {
	if s.scans.add(h); slices.ContainsFunc(arenas, s.retired) {
		s.scans.arenaRetired()
	}
}

// Time returns the reading of the clock as of which its entries have not expired.
func (sn *Snapshot) Time() int64 { return sn.now }

// enter begins a read. Unless it fails, leave must follow.
func (sn *Snapshot) enter() error {
	if !sn.store.inUse.TryRLock() {
		return fault.ErrClosed
	}
	if sn.mu.RLock(); sn.tables == nil {
		sn.leave()
		return fault.ErrSnapshotExpired
	}
	return nil
}

func (sn *Snapshot) leave() {
	sn.mu.RUnlock()
	sn.store.inUse.RUnlock()
}

// Get is Store.Get.
func (sn *Snapshot) Get(tree batch.TreeID, key string) (Entry, error) {
	if err := sn.enter(); err != nil {
		return Entry{}, err
	}
	defer sn.leave()
	buf := keyBuffers.Get().(*[]byte)
	defer keyBuffers.Put(buf)
	*buf = tree.AppendKey((*buf)[:0], key)

	stored, known, err := sn.getRecent(*buf)
	if err == nil && !known {
		var tables *table.Reader
		if tables, err = sn.tables.take(); err != nil {
			return Entry{}, err
		}
		defer sn.tables.put(tables)
		stored, err = tables.Get(*buf)
	}
	switch {
	case err != nil:
		return Entry{}, sn.store.explain(err)
	case !sn.store.visible(stored, sn.now):
		return Entry{}, fault.ErrNotFound
	}
	return ownEntry(key, stored), nil
}

func (sn *Snapshot) getRecent(key []byte) (stored []byte, known bool, err error) {
	if sn.indexed.active == nil {
		return sn.recent.Get(key)
	}
	stored, known = sn.indexed.get(key)
	return stored, known, nil
}

// GetMany is Store.GetMany.
func (sn *Snapshot) GetMany(ctx context.Context, tree batch.TreeID, keys []string, found func(Entry) error) error {
	for _, key := range keys {
		if err := ctx.Err(); err != nil {
			return err
		}
		e, err := sn.Get(tree, key)
		if err == nil {
			err = found(e)
		}
		if err != nil && !errors.Is(err, fault.ErrNotFound) {
			return err
		}
	}
	return nil
}

// Scan is Store.Scan. The scan may outlive the snapshot.
func (sn *Snapshot) Scan(tree batch.TreeID, from, to string, reverse bool) (*Scan, error) {
	return sn.scan(boundsOf(tree, from, to, reverse), sn.hasFields)
}

// ScanStored starts a scan that may cross trees, and is only for Scan.Stored.
func (sn *Snapshot) ScanStored(span Span) (*Scan, error) {
	return sn.scan(recent.Bounds{Start: span.Start, End: span.End}, false)
}

func (sn *Snapshot) scan(bounds recent.Bounds, withFields bool) (*Scan, error) {
	if err := sn.enter(); err != nil {
		return nil, err
	}
	defer sn.leave()
	tables, err := sn.tables.take()
	if err != nil {
		return nil, err
	}
	sc := &Scan{store: sn.store, now: sn.now, merge: merge{bounds: bounds, cursor: sn.recent.Fork(bounds), tables: tables}}
	if withFields {
		sc.fields = &fields{recent: sn.recent.Fork(fieldBounds(batch.TreeOf(bounds.Start)))}
	}
	sc.spills.keep(sn.spills...)
	arenas := sc.arenasLocked()
	sc.start()
	sn.store.hold(sc, arenas)
	return sc, nil
}

func (sn *Snapshot) arenas() []*recent.Arena {
	sn.mu.Lock()
	defer sn.mu.Unlock()
	if sn.tables != nil {
		sn.tables.closeIdle()
	}
	if oldest, _ := sn.store.Arenas(); sn.indexed.Arena < oldest || sn.indexed.Reaches(oldest-1) {
		sn.indexed = Moment{}
	}
	return sn.recent.AppendArenas(nil)
}

func (sn *Snapshot) turnTo(arena *recent.Arena, file *spillFile) {
	sn.mu.Lock()
	defer sn.mu.Unlock()
	if sn.tables != nil {
		sn.spills.keep(file)
		sn.recent.TurnTo(arena, file.spill)
		sn.indexed = Moment{}
	}
}

// Close ends the snapshot. It may be called again, and during a read.
func (sn *Snapshot) Close() {
	sn.mu.Lock()
	defer sn.mu.Unlock()
	if sn.tables == nil {
		return
	}
	sn.tables.close()
	sn.spills.release()
	sn.indexed, sn.recent, sn.tables = Moment{}, recent.Cursor{}, nil
	sn.store.scans.remove(sn)
}
