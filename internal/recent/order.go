package recent

import (
	"slices"
	"sync"
)

// runRatio is how many times more records a run covers than the next newer one,
// at least. A higher ratio means fewer runs to seek in, and more sorting.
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
	mu   sync.Mutex
	runs []run
}

// Sorted is a Snapshot that can also be read in key order.
type Sorted struct {
	*Snapshot
	runs []run
}

// Sorted returns what has been published. It sorts only the records that are
// new since the last call, along with any runs that are not much larger.
func (a *Arena) Sorted() Sorted {
	a.order.mu.Lock()
	defer a.order.mu.Unlock()
	s, runs := a.Snapshot(), a.order.runs
	tail := run{to: len(s.refs), newest: s.newest}
	if len(runs) > 0 {
		tail.from = runs[len(runs)-1].to
	}
	if tail.from == tail.to {
		return Sorted{s, runs}
	}

	for len(runs) > 0 {
		before := runs[len(runs)-1]
		if before.to-before.from >= runRatio*(tail.to-tail.from) {
			break
		}
		tail.from, runs = before.from, runs[:len(runs)-1]
	}
	p := a.heap.pages()
	tail.sorted = sortRefs(p, s.refs[tail.from:tail.to])
	if !s.tombstones.Empty() {
		tail.sorted = slices.DeleteFunc(tail.sorted, func(r ref) bool {
			t, ok := s.tombstones.Covering(p.at(r).key())
			return ok && r <= t.covers
		})
	}
	a.order.runs = append(slices.Clip(runs), tail)
	return Sorted{s, a.order.runs}
}
