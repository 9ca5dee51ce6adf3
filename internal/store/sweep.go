package store

import (
	"bytes"
	"runtime"
	"slices"
	"time"

	"github.com/lattice-kv/lattice/internal/batch"
	"github.com/lattice-kv/lattice/internal/expiry"
	"github.com/lattice-kv/lattice/internal/table"
)

// sweepPause is how long a tree is left alone after it has been swept, or found
// too large for that to be worth it.
const sweepPause = 10 * time.Second

// A sweeper deletes expired entries from the tables. Readers and counts have no
// need of it: it only gives space back.
//
// It runs between loads, on the goroutine that makes them. So whatever has replaced
// an entry that it finds is still in an arena, and lies above its delete.
type sweeper struct {
	trees   map[batch.TreeID]*outlook // those that have entries with deadlines
	orphans orphanRounds

	// The round under way:
	began int64
	queue []batch.TreeID // what is left of it, in order
	from  []byte         // where in the first of those
}

type outlook struct {
	forecast  expiry.Forecast
	notBefore int64
	declined  grounds // on which it was last found not worth sweeping
}

// grounds are what a decision to sweep rests on. While they stay the same there is
// no need to measure a tree again, which may read from the disk.
type grounds struct {
	due, tableBytes int64
	short           bool
}

// forecasts is those that a load changes. An empty one is removed.
type forecasts map[batch.TreeID]*expiry.Forecast

// edit returns a tree's forecast as a load will leave it.
func (w *sweeper) edit(tree batch.TreeID, changed forecasts, now int64) *expiry.Forecast {
	if changed[tree] == nil {
		changed[tree] = new(expiry.Forecast)
		if o := w.trees[tree]; o != nil {
			*changed[tree] = o.forecast.Folded(now)
		}
	}
	return changed[tree]
}

// forget empties the forecast of a tree, if a deleted span is all of it.
func (w *sweeper) forget(span Span, changed forecasts) {
	if tree := batch.TreeOf(span.Start); len(span.Start) == batch.PrefixSize && batch.TreeOf(span.End) > tree && w.trees[tree] != nil {
		changed[tree] = new(expiry.Forecast)
	}
}

func (w *sweeper) adopt(changed forecasts) {
	for tree, f := range changed {
		switch o := w.trees[tree]; {
		case len(*f) == 0:
			delete(w.trees, tree)
		case o == nil:
			w.trees[tree] = &outlook{forecast: *f}
		default:
			o.forecast = *f
		}
	}
}

func spanOf(tree batch.TreeID) Span {
	return Span{Start: tree.AppendKey(nil, ""), End: tree.AppendEnd(nil, "")}
}

// beginRound queues the trees that are worth sweeping.
func (s *Store) beginRound() error {
	w, short, tableBytes := &s.sweeper, s.cfg.Space.Short(), s.tables.Backlog().TableBytes
	w.began = s.clock.Now()
	defer func() { slices.Sort(w.queue) }()
	for tree, o := range w.trees {
		g := grounds{o.forecast.Due(w.began), tableBytes, short}
		if g.due == 0 || g == o.declined || w.began < o.notBefore {
			continue
		}
		o.notBefore = w.began + int64(sweepPause)
		size, err := s.tables.Size(spanOf(tree))
		if err != nil {
			return err
		}
		if o.forecast.WorthSweeping(size, short, w.began) {
			w.queue = append(w.queue, tree)
		} else {
			o.declined = g
		}
	}
	return nil
}

// Sweep reads about an arena's worth of the trees that need sweeping, and deletes
// what has expired. It reports whether there is more to do.
func (s *Store) Sweep() (more bool, err error) {
	w := &s.sweeper
	if len(w.queue) == 0 {
		if err := s.beginRound(); err != nil || len(w.queue) == 0 {
			return false, err
		}
	}
	found, changed := sweeping{now: s.clock.Now(), budget: s.cfg.ArenaBytes}, forecasts{}
	for len(w.queue) > 0 && found.budget > 0 && err == nil {
		tree := w.queue[0]
		span := spanOf(tree)
		if w.from != nil {
			span.Start = w.from
		}
		if w.from, err = s.findExpired(span, &found); w.from == nil {
			w.queue = w.queue[1:] // One that cannot be read is left for a later round.
		}
		if o := w.trees[tree]; o != nil && w.from == nil && err == nil {
			changed[tree] = new(o.forecast.After(w.began))
		}
	}
	if found.empty() && len(changed) == 0 {
		return len(w.queue) > 0, err
	}
	if err := s.loadDeletes(&found, changed); err != nil {
		w.queue, w.from = nil, nil
		return false, err
	}
	return len(w.queue) > 0, err
}

// loadDeletes puts what a step has found beneath the arenas.
func (s *Store) loadDeletes(found *sweeping, changed forecasts) error {
	load := table.Load{
		Deleted: found.spans, Next: func() (key, value []byte) { return shift(&found.keys) },
		Entries: len(found.keys), Pin: s.pin, Progress: func(float64) {},
	}
	return s.load(load, Meta{}, changed, s.view.Load().oldest()-1)
}

// findExpired reads a span until the budget is spent, and returns where it stopped.
// That is nil at the end, and after an error.
func (s *Store) findExpired(span Span, found *sweeping) (from []byte, err error) {
	probe, err := s.NewProbe(nil)
	if err != nil {
		return nil, err
	}
	defer probe.Close()
	defer found.endRun()
	key, err := probe.tables.Scan(span, false)
	for n := 1; key != nil && found.budget > 0; n++ {
		f, failure := probe.tables.Footprint()
		if failure != nil {
			return nil, failure
		}
		if found.add(key, f); n%4096 == 0 {
			runtime.Gosched()
		}
		key, err = probe.tables.Next()
	}
	return bytes.Clone(key), err
}

// minSpanKeys is how many dead keys in a row are deleted as a range. Every range
// costs each later read of its table something.
const minSpanKeys = 64

// A sweeping is the deletes that one step has found the need for.
type sweeping struct {
	now    int64
	budget int64 // in bytes read; a key that is kept in memory costs more
	keys   []Item
	spans  []Span

	run  int    // how many dead keys in a row; the first minSpanKeys of them end keys
	last []byte // the last of them
}

func (w *sweeping) add(key []byte, f batch.Footprint) {
	w.budget -= batch.Cost(1, int64(f.Bytes))
	if f.Live(w.now) {
		w.endRun()
	} else {
		w.remove(key)
	}
}

func (w *sweeping) remove(key []byte) {
	if w.run, w.last = w.run+1, append(w.last[:0], key...); w.run <= minSpanKeys {
		w.keys, w.budget = append(w.keys, Item{Key: bytes.Clone(key)}), w.budget-4*batch.Cost(4, int64(len(key)))
	}
}

func (w *sweeping) empty() bool { return len(w.keys)+len(w.spans) == 0 }

// spanning reports whether the run will be deleted as a range.
func (w *sweeping) spanning() bool { return w.run >= minSpanKeys }

func (w *sweeping) endRun() {
	if w.spanning() {
		first := len(w.keys) - minSpanKeys
		w.spans, w.keys = append(w.spans, Span{Start: w.keys[first].Key, End: append(bytes.Clone(w.last), 0)}), w.keys[:first]
	}
	w.run = 0
}
