package store

import (
	"sync"
	"unsafe"

	"github.com/lattice-kv/lattice/crdt"
	"github.com/lattice-kv/lattice/internal/batch"
	"github.com/lattice-kv/lattice/internal/fault"
	"github.com/lattice-kv/lattice/internal/recent"
)

// A Scan reads a range in order, as of one moment. It gives CRDTs whole.
type Scan struct {
	store *Store
	now   int64 // what expires later is still there
	slab  slab

	// mu is held during Next and never between calls, so that a scan whose
	// caller has stalled can be spilled or closed.
	mu     sync.Mutex
	merge          // its tables are nil once the scan is closed
	fields *fields // nil until there is a use for it
	spills spills  // those that the cursors read
}

// Scan starts a scan of the keys in [from, to); an empty to is the end of the
// tree. The range must not be empty. Close must follow.
func (s *Store) Scan(tree batch.TreeID, from, to string, reverse bool) (*Scan, error) {
	return s.scan(tree, from, to, reverse, func(sc *Scan, v *view) {
		layers := over(v.active.Sorted(), v.sealed)
		sc.lay(layers)
		sc.fields = fieldsIn(layers, tree)
	})
}

// ScanAt is Scan as of an earlier moment, whose active arena the tables must not
// have yet. It is for Measure, and cannot read a set or a map.
func (s *Store) ScanAt(m Moment, tree batch.TreeID, from, to string) (*Scan, error) {
	return s.scan(tree, from, to, false, func(sc *Scan, v *view) {
		v.active.Sorted() // That leaves little to sort for the moments to come.
		sc.lay(over(m.active.SortedWithin(sc.bounds), m.sealed))
	})
}

func (s *Store) scan(tree batch.TreeID, from, to string, reverse bool, capture func(*Scan, *view)) (*Scan, error) {
	if !s.inUse.TryRLock() {
		return nil, fault.ErrClosed
	}
	defer s.inUse.RUnlock()
	sc := &Scan{store: s, merge: merge{bounds: boundsOf(tree, from, to, reverse)}}
	var err error
	if sc.tables, err = s.readerFor(func(v *view) { capture(sc, v) }); err != nil {
		return nil, err
	}
	sc.start()
	s.scans.add(sc)
	return sc, nil
}

func boundsOf(tree batch.TreeID, from, to string, reverse bool) recent.Bounds {
	start := tree.AppendKey(make([]byte, 0, 2*batch.PrefixSize+len(from)+len(to)), from)
	return recent.Bounds{Start: start, End: tree.AppendEnd(start[len(start):], to), Reverse: reverse}
}

// over returns the layers of an active arena and a sealed one, which may be nil.
func over(active recent.Sorted, sealed *recent.Arena) []recent.Sorted {
	if sealed == nil {
		return []recent.Sorted{active}
	}
	return []recent.Sorted{active, sealed.Sorted()}
}

func (sc *Scan) lay(layers []recent.Sorted) {
	sc.now = max(sc.store.clock.ForRead(), layers[0].Date())
	sc.cursor.Reset(sc.bounds, layers...)
}

// Next returns the next entry. At the end, or with an error, ok is false.
func (sc *Scan) Next(e *Entry) (ok bool, err error) {
	sc.mu.Lock()
	defer sc.mu.Unlock()
	for {
		key, stored := sc.next()
		if key == nil {
			return false, sc.store.explain(sc.err)
		}
		if !sc.store.visible(stored, sc.now) {
			continue
		}
		if sc.slab.copy(e, key, stored); e.Type == crdt.Bytes {
			return true, nil
		}
		sc.err = sc.assembleLocked(batch.TreeOf(key), e)
		return sc.err == nil, sc.store.explain(sc.err)
	}
}

// Stored passes the next entries to visit as they are stored, until that declines, and reports
// whether there may be more. Visit must not keep them, nor wait for anything but the disk.
func (sc *Scan) Stored(visit func(key, stored []byte) bool) (more bool, err error) {
	sc.mu.Lock()
	defer sc.mu.Unlock()
	for {
		key, stored := sc.next()
		if key == nil {
			return false, sc.store.explain(sc.err)
		}
		if sc.store.visible(stored, sc.now) && !visit(key, stored) {
			return true, nil
		}
	}
}

// Measure passes the footprints of the next n keys to visit, expired and deleted
// ones among them, and reports whether there may be more.
func (sc *Scan) Measure(n int, visit func(batch.Footprint)) (more bool, err error) {
	sc.mu.Lock()
	defer sc.mu.Unlock()
	for range n {
		key, stored, inTables := sc.step()
		f := batch.FootprintOf(key, stored)
		if inTables {
			f, sc.err = sc.tables.Footprint()
		}
		if key == nil || sc.err != nil {
			return false, sc.store.explain(sc.err)
		}
		visit(f)
	}
	return true, nil
}

// Close ends the scan. It may be called again, and during Next.
func (sc *Scan) Close() {
	sc.mu.Lock()
	defer sc.mu.Unlock()
	if sc.tables == nil {
		return
	}
	sc.tables.Close()
	if sc.fields != nil && sc.fields.tables != nil {
		sc.fields.tables.Close()
	}
	sc.spills.release()
	sc.merge, sc.fields = merge{err: fault.ErrClosed}, nil
	sc.store.scans.remove(sc)
}

// A slab copies small entries into shared allocations, which grow with the scan.
type slab struct {
	free []byte
	size int
}

const (
	minSlabBytes = 2 << 10
	maxSlabBytes = 16 << 10
)

func (s *slab) copy(e *Entry, storedKey, storedValue []byte) {
	key := storedKey[batch.PrefixSize:]
	stamp, deadline, value := batch.ParseValue(storedValue)
	n := len(key) + len(value)
	e.Stamp, e.Deadline, e.Type = stamp, deadline, batch.TypeOf(storedValue)
	if n > maxSlabBytes/8 {
		e.Key, e.Value = string(key), append([]byte{}, value...)
		return
	}
	if n >= len(s.free) {
		s.size = min(max(2*s.size, minSlabBytes), maxSlabBytes)
		s.free = make([]byte, s.size)
	}
	own := s.free[:n:n]
	s.free = s.free[n:]
	copy(own[copy(own, key):], value)
	// Nothing else can reach the key's bytes, so they never change.
	e.Key, e.Value = unsafe.String(unsafe.SliceData(own), len(key)), own[len(key):]
}
