package lattice

import (
	"context"
	"iter"
	"time"

	"github.com/lattice-kv/lattice/internal/notify"
)

// DefaultThrottledDelay is how long [Signal.ApplyBackPressure] waits on a
// Throttled tree.
const DefaultThrottledDelay = time.Millisecond

// A Signal tells producers how much pressure trees are under, so that they can slow
// down before they are refused. They can poll it, wait on it or be told.
//
// A name with no tree reads the state that a first write would meet.
type Signal struct{ db *DB }

// Signal returns the store's signal.
func (db *DB) Signal() *Signal { return &db.signal }

// State returns a tree's state, at the cost of one map lookup.
func (s *Signal) State(tree string) State { return s.db.pipeline.StateOf(tree) }

// Aggregate returns the worst state of any tree.
func (s *Signal) Aggregate() State { return s.db.pipeline.Aggregate() }

// WaitHealthy returns nil once a tree is Healthy. If many are waiting, they are let
// go oldest first, RecoveryReleaseBatch at a time.
func (s *Signal) WaitHealthy(ctx context.Context, tree string) error {
	if err := s.db.usable(ctx); err != nil || s.State(tree) == Healthy {
		return err
	}
	return s.db.pipeline.WaitHealthy(ctx, tree)
}

// ApplyBackPressure is what a producer calls before it takes in more work. It
// returns at once if the tree is Healthy, after [DefaultThrottledDelay] if it is
// Throttled, and once it is Healthy again if it is Saturated.
func (s *Signal) ApplyBackPressure(ctx context.Context, tree string) error {
	return s.ApplyBackPressureWithDelay(ctx, tree, DefaultThrottledDelay)
}

// ApplyBackPressureWithDelay is [Signal.ApplyBackPressure], with another delay for
// a Throttled tree.
func (s *Signal) ApplyBackPressureWithDelay(ctx context.Context, tree string, delay time.Duration) error {
	switch s.State(tree) {
	case Saturated:
		return s.WaitHealthy(ctx, tree)
	case Throttled:
		return s.db.pipeline.Sleep(ctx, delay)
	}
	return s.db.usable(ctx)
}

// Subscribe has a function called with each change of any tree's state, until
// cancel or Close. Observers are called in the order in which they subscribed, and
// never hold up a write. If one panics, that is logged and the rest are called.
//
// One that takes over 100 ms is no longer waited for. The changes that it misses are
// folded into one for each tree, so that it still ends on the true state.
func (s *Signal) Subscribe(observer func(Change)) (cancel func()) {
	return s.db.pipeline.Subscribe(func(c notify.Change) { observer(Change(c)) })
}

// Watch yields a tree's present state, as a Change from that state to itself, and
// then each change. It ends with the context's error or [ErrClosed]. A loop that
// falls far behind gets changes folded together.
func (s *Signal) Watch(ctx context.Context, tree string) iter.Seq2[Change, error] {
	return func(yield func(Change, error) bool) {
		err := s.db.usable(ctx)
		if err == nil {
			err = s.db.pipeline.Watch(ctx, tree, func(c notify.Change) bool { return yield(Change(c), nil) })
		}
		if err != nil {
			yield(Change{}, err)
		}
	}
}
