package lattice_test

import (
	"context"
	"fmt"
	"iter"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lattice-kv/lattice"
	"github.com/lattice-kv/lattice/latticetest"
)

func conditionOf(t *testing.T, s lattice.Status, cause lattice.Cause) lattice.Condition {
	t.Helper()
	i := slices.IndexFunc(s.Conditions, func(c lattice.Condition) bool { return c.Cause == cause })
	if i < 0 {
		t.Fatalf("%v is not among %+v", cause, s.Conditions)
	}
	return s.Conditions[i]
}

// A logbook is a logger whose lines a test can read.
type logbook struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *logbook) logger() *slog.Logger { return slog.New(slog.NewTextHandler(b, nil)) }

func (b *logbook) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *logbook) count(phrase string) int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return strings.Count(b.text.String(), phrase)
}

func TestHungSyncShowsWithItsCauseAndAgeAndClearsWithNoTraffic(t *testing.T) {
	onStage(t, nil, func(s *stage) {
		states := s.transitions("events")
		hang := hangLog(s.T, s.disk)
		wantOutcomeUnknown(s.T, s.tree.Set(s.within(300*time.Millisecond), "key", nil), context.DeadlineExceeded)
		s.pass(1200 * time.Millisecond)
		s.want(s.tree, lattice.Saturated, lattice.CauseFlushLatency)
		s.want(treeOf(s.T, s.db, "not yet"), lattice.Saturated, lattice.CauseFlushLatency)
		wantEqual(s.T, "aggregate", s.db.Signal().Aggregate(), lattice.Saturated)
		wantValue(s.T, s.tree, "first", "value")

		s.pass(time.Minute - 1500*time.Millisecond)
		status := s.db.Status()
		wantEqual(s.T, "age of the timeout", conditionOf(s.T, status, lattice.CauseDispatchTimeouts).Age, 50*time.Second)
		wantEqual(s.T, "age of the slowness", conditionOf(s.T, status, lattice.CauseFlushLatency).Age, 58600*time.Millisecond)

		// A disk that answers, but slowly, is not healed.
		s.disk.SetSyncDelay(1500 * time.Millisecond)
		hang.Heal()
		s.pass(time.Minute)
		s.want(s.tree, lattice.Saturated, lattice.CauseFlushLatency)
		s.disk.SetSyncDelay(0)
		s.pass(4 * time.Second)
		wantEqual(s.T, "states", states(), "[saturated throttled healthy]")
		status = s.db.Status()
		if status.State != lattice.Healthy || len(status.Conditions) != 0 || len(status.Transitions) != 3 || status.Transitions[1].Cause != lattice.CauseNone {
			s.Errorf("%+v", status)
		}
	})
}

func TestHungBackgroundWritesShowWhileTheyAreStuck(t *testing.T) {
	var log logbook
	onStage(t, func(o *lattice.Options) { o.Logger = log.logger() }, func(s *stage) {
		quiet, touchy := treeOf(s.T, s.db, "quiet"), treeOf(s.T, s.db, "touchy")
		must(s.T, touchy.Override(func(o *lattice.TreeOptions) { o.Saturation.PinLatencyThreshold = time.Second }))
		set(s.T, quiet, "key", "value")
		hang := hangBackground(s.T, s.disk)
		var err error
		for i := 0; err == nil; i++ {
			err = s.tree.Set(s.within(2*time.Second), fmt.Sprint(i), noise(uint64(i), kib))
		}
		if !lattice.IsRefusal(err) {
			s.Errorf("the write that found no room: %v", err)
		}
		s.pass(time.Second)
		backlog := conditionOf(s.T, s.db.Status(), lattice.CauseBacklog)
		if len(backlog.Culprits) != 1 || backlog.Culprits[0].Tree != "events" || backlog.Age == 0 {
			s.Errorf("%+v", backlog)
		}
		s.want(quiet, lattice.Healthy, lattice.CauseNone)
		s.want(touchy, lattice.Throttled, lattice.CauseMaterialiserPinLatency)

		s.pass(time.Minute)
		s.want(quiet, lattice.Throttled, lattice.CauseMaterialiserDrainLag)
		set(s.T, quiet, "key", "value")
		if log.count("materialiser") == 0 || log.count("tree=quiet") > 0 {
			s.Errorf("logged:\n%s", &log.text)
		}
		hang.Heal()
		s.pass(time.Second)
		wantEqual(s.T, "aggregate", s.db.Signal().Aggregate(), lattice.Healthy)
	})
}

func TestStatusGivesTheFailureBehindACause(t *testing.T) {
	onStage(t, nil, func(s *stage) {
		s.breakLog()
		s.pass(3 * time.Second)
		c := conditionOf(s.T, s.db.Status(), lattice.CauseProviderFailures)
		wantError(s.T, "the failure", c.Err, errDisk)
		if c.State != lattice.Saturated || c.Age != 3*time.Second || c.Trees != 1 || len(c.Culprits) != 0 {
			s.Errorf("%+v", c)
		}
	})
}

func TestSignalCanBeOff(t *testing.T) {
	onStage(t, func(o *lattice.Options) { o.Saturation.SampleInterval = lattice.Off }, func(s *stage) {
		s.breakLog()
		s.wantRefusalAfter(15*time.Second, s.tree.Set(s.Context(), "key", nil), lattice.SourceCallBudget, lattice.CauseAdmissionDepth)
		s.want(s.tree, lattice.Healthy, lattice.CauseNone)
		wantEqual(s.T, "SignalOff", s.db.Status().SignalOff, true)
	})
}

func TestWaitersAreReleasedOldestFirstABatchAtATime(t *testing.T) {
	onStage(t, nil, func(s *stage) {
		fault := s.breakLog()
		wait := func(ctx context.Context) <-chan error {
			defer synctest.Wait()
			return start(func() error { return s.db.Signal().WaitHealthy(ctx, "not yet") })
		}
		wantError(s.T, "one that gives up", <-wait(s.within(time.Second)), context.DeadlineExceeded)
		var waiters []<-chan error
		for range 40 {
			waiters = append(waiters, wait(s.Context()))
		}
		fault.Heal()
		must(s.T, <-waiters[0])
		for _, released := range []int{16, 32, 40} {
			synctest.Wait()
			for i, waiter := range waiters[1:] {
				wantEqual(s.T, fmt.Sprint("waiter ", i+1, " of ", released), len(waiter) == 1, i+1 < released)
			}
			s.pass(200 * time.Millisecond)
		}

		s.breakLog()
		last := wait(s.Context())
		must(s.T, s.db.Close())
		wantError(s.T, "one that outlasts the store", <-last, lattice.ErrClosed)
	})
}

func TestApplyBackPressureMatchesTheState(t *testing.T) {
	onStage(t, nil, func(s *stage) {
		signal := s.db.Signal()
		took := func(apply func() error) time.Duration {
			began := time.Now()
			must(s.T, apply())
			return time.Since(began)
		}
		byDefault := func() error { return signal.ApplyBackPressure(s.Context(), "events") }
		wantEqual(s.T, "healthy", took(byDefault), 0)

		fault := s.breakLog()
		parked := start(byDefault)
		s.pass(time.Minute)
		fault.Heal()
		awaitState(s.T, s.tree, lattice.Throttled)
		wantEqual(s.T, "throttled", took(byDefault), time.Millisecond)
		wantEqual(s.T, "with a delay", took(func() error { return signal.ApplyBackPressureWithDelay(s.Context(), "events", 7) }), 7)
		wantEqual(s.T, "results of one that met Saturated", len(parked), 0)
		must(s.T, <-parked)
		wantState(s.T, s.tree, lattice.Healthy)
	})
}

func TestObserversRunInOrderDespitePanicsAndSlowness(t *testing.T) {
	var log logbook
	onStage(t, func(o *lattice.Options) { o.Logger = log.logger() }, func(s *stage) {
		calls, slowCalls, unblock := make(chan string, 100), make(chan string, 100), make(chan struct{})
		signal := s.db.Signal()
		signal.Subscribe(func(c lattice.Change) { calls <- "a " + c.New.String(); panic("observer") })
		signal.Subscribe(func(c lattice.Change) { <-unblock; slowCalls <- fmt.Sprint(c.Previous, " to ", c.New) })
		cancel := signal.Subscribe(func(c lattice.Change) { calls <- "b " + c.New.String() })
		drain := func(c chan string) (all string) {
			for synctest.Wait(); len(c) > 0; {
				all += <-c + ", "
			}
			return all
		}
		outage := func() {
			s.breakLog().Heal()
			s.pass(3 * time.Second)
		}

		outage()
		wantEqual(s.T, "calls", drain(calls), "a saturated, b saturated, a throttled, b throttled, a healthy, b healthy, ")
		wantEqual(s.T, "panics logged", log.count("panicked"), 3)
		cancel()
		outage()
		wantEqual(s.T, "calls after cancel", drain(calls), "a saturated, a throttled, a healthy, ")
		close(unblock)
		wantEqual(s.T, "calls of the slow one", drain(slowCalls), "healthy to saturated, saturated to healthy, ")
	})
}

func TestWatchYieldsThePresentStateFirst(t *testing.T) {
	onStage(t, nil, func(s *stage) {
		fault := s.breakLog()
		next, stop := iter.Pull2(s.db.Signal().Watch(s.Context(), "not yet"))
		defer stop()
		for i, want := range []string{"saturated saturated provider_failures", "saturated throttled none", "throttled healthy none"} {
			c, err, _ := next()
			must(s.T, err)
			wantEqual(s.T, fmt.Sprint("change ", i), fmt.Sprint(c.Previous, c.New, c.Cause), want)
			fault.Heal()
		}
		must(s.T, s.db.Close())
		_, err, _ := next()
		wantError(s.T, "the end", err, lattice.ErrClosed)
	})
}

// This test counts allocations, so it runs alone.
func TestHealthyPollAllocatesNothing(t *testing.T) {
	db := open(t, small(newDisk()))
	tree, absent, signal, ctx := treeOf(t, db, "a"), treeOf(t, db, "absent"), db.Signal(), t.Context()
	set(t, tree, "key", "value")
	wantEqual(t, "allocations", testing.AllocsPerRun(1000, func() {
		worst := max(tree.State(), absent.State(), signal.State("a"), signal.State("absent"), signal.Aggregate())
		if worst != lattice.Healthy || signal.WaitHealthy(ctx, "a") != nil || signal.ApplyBackPressure(ctx, "a") != nil {
			t.Error("not Healthy")
		}
	}), 0)
}

func TestEveryOneOfManyTreesIsToldOfAnOutage(t *testing.T) {
	onStage(t, nil, func(s *stage) {
		for i := range 500 {
			set(s.T, treeOf(s.T, s.db, fmt.Sprint(i)), "key", "value")
		}
		s.pass(time.Minute)
		first, last := s.transitions("0"), s.transitions("499")
		s.disk.FailOnce(nil, latticetest.OpSync, "log/*")
		wantError(s.T, "the write", s.tree.Set(s.Context(), "key", nil), lattice.ErrOutcomeUnknown)
		s.pass(2 * time.Second)
		wantEqual(s.T, "the first", first(), "[saturated throttled healthy]")
		wantEqual(s.T, "the last", last(), "[saturated throttled healthy]")
	})
}
