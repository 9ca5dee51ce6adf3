package main

import (
	"slices"
	"sync"
	"time"

	"github.com/lattice-kv/lattice"
)

const (
	recoveryPoll  = 5 * time.Millisecond
	recoveryLimit = 2 * time.Minute // for the backlog to drain, and again for the state to follow
)

// history is the changes of state that a store announced, oldest first.
type history struct {
	mu      sync.Mutex
	changes []lattice.Change
}

func (h *history) record(c lattice.Change) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.changes = append(h.changes, c)
}

func (h *history) of(tree string) []lattice.Change {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(h.changes), func(c lattice.Change) bool { return c.Tree != tree })
}

func (h *history) worst(tree string) lattice.State {
	worst := lattice.Healthy
	for _, c := range h.of(tree) {
		worst = max(worst, c.New)
	}
	return worst
}

// flaps counts a tree's changes under load, other than its first, and the times
// it left Healthy once the load had stopped.
func (h *history) flaps(tree string, stopped time.Time) (underLoad, relapses int) {
	for i, c := range h.of(tree) {
		switch loaded := c.ObservedAt.Before(stopped); {
		case loaded && i > 0:
			underLoad++
		case !loaded && c.Previous == lattice.Healthy:
			relapses++
		}
	}
	return underLoad, relapses
}

// awaitRecovery times, from now, the draining of the backlog, and from then the
// tree's return to Healthy.
func awaitRecovery(db *lattice.DB, tree *lattice.Tree) []figure {
	drain, drained := await(func() bool { return !hasBacklog(db.Status()) })
	if !drained {
		return []figure{{recoveryMetric, drain.Seconds(), []string{"the backlog did not drain"}}}
	}
	recovery, recovered := await(func() bool { return tree.State() == lattice.Healthy })
	var notes []string
	if !recovered {
		notes = append(notes, "never Healthy again")
	}
	return []figure{{drainMetric, drain.Seconds(), nil}, {recoveryMetric, recovery.Seconds(), notes}}
}

func hasBacklog(s lattice.Status) bool {
	return s.QueuedBytes > 0 ||
		slices.ContainsFunc(s.Conditions, func(c lattice.Condition) bool { return c.Cause == lattice.CauseBacklog })
}

func await(done func() bool) (took time.Duration, ok bool) {
	for start := time.Now(); !done(); took = time.Since(start) {
		if took > recoveryLimit {
			return took, false
		}
		time.Sleep(recoveryPoll)
	}
	return took, true
}
