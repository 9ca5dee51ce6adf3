package store

import (
	"errors"
	"fmt"
	"sync"
	"unsafe"

	"github.com/lattice-kv/lattice/internal/batch"
	"github.com/lattice-kv/lattice/internal/fault"
	"github.com/lattice-kv/lattice/internal/recent"
	"github.com/lattice-kv/lattice/internal/table"
)

// A Scan reads a range in order, as of one moment, by merging recent writes
// with the tables.
type Scan struct {
	store  *Store
	bounds recent.Bounds
	now    int64 // what expires later is still there
	slab   slab

	// mu is held during Next and never between calls, so that a scan whose
	// caller has stalled can be spilled or closed.
	mu     sync.Mutex
	err    error
	cursor recent.Cursor
	spills []*spillFile  // those that cursor reads
	tables *table.Reader // nil once closed

	// The next record of each side; a nil key is the end.
	recentKey, recentValue []byte
	tableKey               []byte
	tableUsed              bool // tableKey has been returned or replaced
}

// Scan starts a scan of the keys in [from, to); an empty to is the end of the
// tree. The range must not be empty. Close must follow.
func (s *Store) Scan(tree batch.TreeID, from, to string, reverse bool) (*Scan, error) {
	return s.scan(tree, from, to, reverse, func(sc *Scan, v *view) {
		sc.lay(v.active.Sorted(), v.sealed)
	})
}

// ScanAt is Scan as of an earlier moment, whose active arena the tables must not
// have yet.
func (s *Store) ScanAt(m Moment, tree batch.TreeID, from, to string) (*Scan, error) {
	return s.scan(tree, from, to, false, func(sc *Scan, v *view) {
		v.active.Sorted() // That leaves little to sort for the moments to come.
		sc.lay(m.active.SortedWithin(sc.bounds), m.sealed)
	})
}

func (s *Store) scan(tree batch.TreeID, from, to string, reverse bool, capture func(*Scan, *view)) (*Scan, error) {
	if !s.inUse.TryRLock() {
		return nil, fault.ErrClosed
	}
	defer s.inUse.RUnlock()
	start := tree.AppendKey(make([]byte, 0, 2*batch.PrefixSize+len(from)+len(to)), from)
	sc := &Scan{
		store: s, now: s.clock.ForRead(),
		bounds: recent.Bounds{Start: start, End: tree.AppendEnd(start[len(start):], to), Reverse: reverse},
	}

	var err error
	if sc.tables, err = s.readerFor(func(v *view) { capture(sc, v) }); err != nil {
		return nil, err
	}
	sc.recentKey, sc.recentValue = sc.cursor.Next()
	sc.tableKey, sc.err = sc.tables.Scan(table.Span{Start: sc.bounds.Start, End: sc.bounds.End}, reverse)
	s.scans.add(sc)
	return sc, nil
}

func (sc *Scan) lay(active recent.Sorted, sealed *recent.Arena) {
	sc.now = max(sc.now, active.Date())
	layers := append(make([]recent.Sorted, 0, 2), active)
	if sealed != nil {
		layers = append(layers, sealed.Sorted())
	}
	sc.cursor.Reset(sc.bounds, layers...)
}

// Next returns the next entry. At the end, or with an error, ok is false.
func (sc *Scan) Next(e *Entry) (ok bool, err error) {
	sc.mu.Lock()
	defer sc.mu.Unlock()
	for !ok {
		key, stored, inTables := sc.stepLocked()
		if inTables {
			stored, sc.err = sc.tables.Value()
		}
		if key == nil || sc.err != nil {
			return false, sc.err
		}
		if ok = sc.store.visible(stored, sc.now); ok {
			sc.slab.copy(e, key, stored)
		}
	}
	return true, nil
}

// Measure passes the footprints of the next n keys to visit, expired and deleted
// ones among them, and reports whether there may be more.
func (sc *Scan) Measure(n int, visit func(batch.Footprint)) (more bool, err error) {
	sc.mu.Lock()
	defer sc.mu.Unlock()
	for range n {
		key, stored, inTables := sc.stepLocked()
		f := batch.FootprintOf(key, stored)
		if inTables {
			f, sc.err = sc.tables.Footprint()
		}
		if key == nil || sc.err != nil {
			return false, sc.err
		}
		visit(f)
	}
	return true, nil
}

// stepLocked consumes whichever side comes first. It returns a recent record, or
// else the key that the tables' reader is at. At the end the key is nil.
func (sc *Scan) stepLocked() (key, stored []byte, inTables bool) {
	for sc.err == nil {
		if sc.tableUsed {
			sc.tableKey, sc.err = sc.tables.Next()
			sc.tableUsed = false
		}
		if sc.err != nil || sc.recentKey == nil && sc.tableKey == nil {
			break
		}
		order := 1
		if sc.tableKey == nil {
			order = -1
		} else if sc.recentKey != nil {
			order = sc.bounds.Compare(sc.recentKey, sc.tableKey)
		}

		if order <= 0 {
			key, stored, sc.tableUsed = sc.recentKey, sc.recentValue, order == 0
			sc.recentKey, sc.recentValue = sc.cursor.Next()
			if sc.err = sc.cursor.Err(); errors.Is(sc.err, recent.ErrSpillDamaged) {
				sc.err = fmt.Errorf("%w: a scan's file in %s: %w", fault.ErrCorrupt, sc.store.scratch, sc.err)
			}
			return key, stored, false
		}
		t, covered := sc.cursor.Covering(sc.tableKey)
		if !covered {
			sc.tableUsed = true
			return sc.tableKey, nil, true
		}
		sc.tableKey, sc.err = sc.tables.Seek(sc.bounds.Exit(t))
	}
	return nil, nil, false
}

// Close ends the scan. It may be called again, and during Next.
func (sc *Scan) Close() {
	sc.mu.Lock()
	defer sc.mu.Unlock()
	if sc.tables == nil {
		return
	}
	sc.tables.Close()
	for _, file := range sc.spills {
		file.release()
	}
	sc.err, sc.tables, sc.cursor = fault.ErrClosed, nil, recent.Cursor{}
	sc.recentKey, sc.recentValue = nil, nil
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
	clock, deadline, value := batch.ParseValue(storedValue)
	n := len(key) + len(value)
	if n > maxSlabBytes/8 {
		*e = Entry{Key: string(key), Value: append([]byte{}, value...), Clock: clock, Deadline: deadline}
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
	*e = Entry{Key: unsafe.String(unsafe.SliceData(own), len(key)), Value: own[len(key):], Clock: clock, Deadline: deadline}
}
