package recent

import (
	"bytes"
	"slices"
	"sync"
	"sync/atomic"
)

// runRatio is how many times more records a run covers than the next newer one,
// at least. A higher ratio means fewer runs to seek in, and more merging.
const runRatio = 8

// A run is a stretch of an arena's records in key order, without those that
// had been replaced or range-deleted when it was sorted. It is immutable.
type run struct {
	from, to int // the stretch, as indexes into the arena's refs
	newest   ref
	sorted   []ref
}

// order keeps an arena's sorted runs, oldest first.
type order struct {
	mu   sync.Mutex // held to change them
	runs atomic.Pointer[[]run]
}

// Sorted is a Snapshot that can also be read in key order.
type Sorted struct {
	*Snapshot
	runs []run
}

// Sorted returns what has been published. It sorts only the records that are
// new since the last call, and merges in any runs that are not much larger.
func (a *Arena) Sorted() Sorted {
	a.order.mu.Lock()
	defer a.order.mu.Unlock()
	s, runs := a.Snapshot(), *a.order.runs.Load()
	tail := s.tail(runs)
	if tail.from == tail.to {
		return Sorted{s, runs}
	}

	p := a.heap.pages()
	tail.sorted = sortRefs(p, s.refs[tail.from:tail.to])
	for len(runs) > 0 {
		before := runs[len(runs)-1]
		if before.to-before.from >= runRatio*(tail.to-tail.from) {
			break
		}
		tail.from, tail.sorted, runs = before.from, merge(p, before.sorted, tail.sorted), runs[:len(runs)-1]
	}
	sorted := s.endWith(runs, tail)
	a.order.runs.Store(new(sorted.runs))
	return sorted
}

// SortedWithin puts the part of a snapshot that lies within bounds in order. It
// serves for one that the arena has left behind, and so shares its work with nobody.
func (s *Snapshot) SortedWithin(b Bounds) Sorted {
	p, tail := s.arena.heap.pages(), s.tail(*s.sorted)
	var within []ref
	for _, r := range s.refs[tail.from:] {
		if key := p.at(r).key(); bytes.Compare(key, b.Start) >= 0 && bytes.Compare(key, b.End) < 0 {
			within = append(within, r)
		}
	}
	if len(within) > 0 {
		tail.sorted = sortRefs(p, within)
	}
	return s.endWith(*s.sorted, tail)
}

// tail returns a run, not yet sorted, of the records that some runs leave out.
func (s *Snapshot) tail(runs []run) run {
	tail := run{to: len(s.refs), newest: s.newest}
	if len(runs) > 0 {
		tail.from = runs[len(runs)-1].to
	}
	return tail
}

func (s *Snapshot) endWith(runs []run, tail run) Sorted {
	if p := s.arena.heap.pages(); !s.tombstones.Empty() {
		tail.sorted = slices.DeleteFunc(tail.sorted, func(r ref) bool {
			t, ok := s.tombstones.Covering(p.at(r).key())
			return ok && r <= t.covers
		})
	}
	return Sorted{s, append(slices.Clip(runs), tail)}
}

// merge joins two sorted runs, and keeps the newer record of a key that both
// have. It reads only a few of the older run's keys for each of the newer's.
func merge(p pages, older, newer []ref) []ref {
	merged := make([]ref, 0, len(older)+len(newer))
	compare := func(r ref, key []byte) int { return bytes.Compare(p.at(r).key(), key) }
	for i, r := range newer {
		// Strides of the mean gap find the stretch in which the key belongs.
		key, stride := p.at(r).key(), len(older)/(len(newer)-i)+1
		from := 0
		for from+stride <= len(older) && compare(older[from+stride-1], key) < 0 {
			from += stride
		}
		n, replaced := slices.BinarySearchFunc(older[from:min(from+stride, len(older))], key, compare)
		merged, older = append(append(merged, older[:from+n]...), r), older[from+n:]
		if replaced {
			older = older[1:]
		}
	}
	return append(merged, older...)
}
