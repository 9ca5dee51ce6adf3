package lattice_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lattice-kv/lattice"
	"github.com/lattice-kv/lattice/latticetest"
)

// A stage is a store on default timings, in virtual time.
type stage struct {
	*testing.T
	disk *latticetest.Disk
	db   *lattice.DB
	tree *lattice.Tree
}

func onStage(t *testing.T, configure func(*lattice.Options), play func(*stage)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		s := &stage{T: t, disk: newDisk()}
		opts := small(s.disk)
		if configure != nil {
			configure(opts)
		}
		s.db = open(t, opts)
		s.tree = treeOf(t, s.db, "events")
		set(t, s.tree, "first", "value")
		s.pass(time.Second)
		play(s)
	})
}

// pass lets time go by, and everything that is due happen.
func (s *stage) pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// breakLog leaves every tree Saturated.
func (s *stage) breakLog() *latticetest.Fault {
	s.Helper()
	fault := s.disk.Fail(errDisk, latticetest.OpSync, "log/*")
	s.Cleanup(fault.Heal)
	wantOutcomeUnknown(s.T, s.tree.Set(s.Context(), "doubtful", nil), errDisk)
	return fault
}

// start begins a Set, and returns once it can get no further.
func (s *stage) start(key string) <-chan error {
	result := start(setter(s.Context(), s.tree, key, "value"))
	synctest.Wait()
	return result
}

func (s *stage) within(d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(s.Context(), d)
	s.Cleanup(cancel)
	return ctx
}

func (s *stage) want(tree *lattice.Tree, state lattice.State, cause lattice.Cause) {
	s.Helper()
	if got := tree.Status(); got.State != state || got.Cause != cause || tree.State() != state || s.db.Signal().State(tree.Name()) != state {
		s.Fatalf("%s is %v for %v, want %v for %v", tree.Name(), got.State, got.Cause, state, cause)
	}
}

func (s *stage) wantRefusalAfter(waited time.Duration, err error, source lattice.Source, cause lattice.Cause) (atGate, inQueue time.Duration) {
	s.Helper()
	if got := wantRefusal(s.T, err, "events", source, cause); got != waited {
		s.Errorf("refused after %v, want %v", got, waited)
	}
	refusal, _ := errors.AsType[*lattice.SaturatedError](err)
	return refusal.AtGate, refusal.InQueue
}

// transitions records the states that a tree goes through.
func (s *stage) transitions(tree string) (states func() string) {
	var (
		mu   sync.Mutex
		seen []lattice.State
	)
	s.db.Signal().Subscribe(func(c lattice.Change) {
		mu.Lock()
		defer mu.Unlock()
		if c.Tree == tree {
			seen = append(seen, c.New)
		}
	})
	return func() string {
		synctest.Wait()
		mu.Lock()
		defer mu.Unlock()
		return fmt.Sprint(seen)
	}
}

func wantEqual[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func TestGateRefusesAfterItsBudgetOrJustBeforeTheDeadline(t *testing.T) {
	onStage(t, nil, func(s *stage) {
		s.breakLog()
		const failing = lattice.CauseProviderFailures
		atGate, _ := s.wantRefusalAfter(5*time.Second, s.tree.Set(s.Context(), "a", nil), lattice.SourceGate, failing)
		wantEqual(s.T, "time at the gate", atGate, 5*time.Second)
		s.wantRefusalAfter(70*time.Millisecond, s.tree.Set(s.within(80*time.Millisecond), "b", nil), lattice.SourceGate, failing)
		s.wantRefusalAfter(0, s.tree.Set(s.Context(), "c", nil, lattice.NoWait()), lattice.SourceGate, failing)
		wantEqual(s.T, "refusals counted", s.tree.Status().Refused, 3)
	})
}

func TestEachBudgetNamesItself(t *testing.T) {
	for name, c := range map[string]struct {
		options lattice.AdmissionOptions
		waited  time.Duration
		atGate  time.Duration
		source  lattice.Source
	}{
		"no gate":          {lattice.AdmissionOptions{WaitBudget: lattice.Off}, 15 * time.Second, 0, lattice.SourceCallBudget},
		"an endless gate":  {lattice.AdmissionOptions{WaitBudget: lattice.Forever}, 15 * time.Second, 15 * time.Second, lattice.SourceCallBudget},
		"never wait":       {lattice.AdmissionOptions{CallBudget: lattice.Off}, 0, 0, lattice.SourceCallBudget},
		"a short envelope": {lattice.AdmissionOptions{EnvelopeBudget: time.Second}, time.Second, time.Second, lattice.SourceEnvelope},
	} {
		t.Run(name, func(t *testing.T) {
			onStage(t, func(o *lattice.Options) { o.Admission = c.options }, func(s *stage) {
				s.breakLog()
				err := s.tree.SetMany(s.Context(), numbered("k", 2, 10, 1))
				atGate, inQueue := s.wantRefusalAfter(c.waited, err, c.source, lattice.CauseProviderFailures)
				wantEqual(s.T, "time at the gate", atGate, c.atGate)
				wantEqual(s.T, "time in the queue", inQueue, c.waited-c.atGate)
			})
		})
	}
}

func TestEnvelopeBoundsTheAppendToo(t *testing.T) {
	onStage(t, func(o *lattice.Options) { o.Admission.EnvelopeBudget = 700 * time.Millisecond }, func(s *stage) {
		hangLog(s.T, s.disk)
		began := time.Now()
		err := s.tree.SetMany(s.Context(), numbered("k", 2, 10, 1))
		if !errors.Is(err, lattice.ErrOutcomeUnknown) || lattice.IsRefusal(err) || time.Since(began) != 700*time.Millisecond {
			s.Errorf("after %v: %v", time.Since(began), err)
		}
	})
}

func TestBatchTooLargeForEveryBudgetPassesOnCredit(t *testing.T) {
	onStage(t, nil, func(s *stage) {
		s.disk.SetBandwidth(64 * kib)
		began, entries := time.Now(), numbered("k", 4, mib, 1) // 16 times the queue
		must(s.T, s.tree.SetMany(s.Context(), entries))
		if took := time.Since(began); took < time.Minute {
			s.Errorf("it took %v, which does not test the budgets", took)
		}
		wantValue(s.T, s.tree, entries[3].Key, string(entries[3].Value))
		s.disk.SetBandwidth(0)
	})
}

func TestRecoveryReleasesOldestFirstAtDiskSpeedWithoutFlapping(t *testing.T) {
	const clients, sync = 1000, 10 * time.Millisecond
	onStage(t, func(o *lattice.Options) { o.MemoryBudget = 64 * mib }, func(s *stage) {
		states := s.transitions("events")
		fault := s.breakLog()
		var results []<-chan error
		for i := range clients {
			results = append(results, s.start(fmt.Sprint(i)))
		}
		s.disk.SetSyncDelay(sync)
		fault.Heal()
		began := time.Now()
		finished := map[time.Time]int{}
		var last lattice.Version
		for i, result := range results {
			must(s.T, <-result)
			finished[time.Now()]++
			e, err := s.tree.GetEntry(s.Context(), fmt.Sprint(i))
			if must(s.T, err); e.Version.Compare(last) <= 0 {
				s.Fatalf("client %d was served before the one ahead of it", i)
			}
			last = e.Version
		}
		for _, n := range finished {
			if n > 2*16 { // one batch for the append, and perhaps one for a sample
				s.Errorf("%d were released into one group", n)
			}
		}
		if took := time.Since(began); took > (clients/16+5)*sync {
			s.Errorf("the backlog took %v of virtual time", took)
		}
		s.pass(2 * time.Second)
		wantEqual(s.T, "states", states(), "[saturated throttled healthy]")
	})
}

func TestRetryingClientsAllGetThroughAfterAnOutage(t *testing.T) {
	onStage(t, func(o *lattice.Options) { o.MemoryBudget = 64 * mib }, func(s *stage) {
		states := s.transitions("events")
		fault := s.breakLog()
		var clients sync.WaitGroup
		for i := range 1000 {
			clients.Go(func() {
				for {
					err := s.tree.Set(s.Context(), fmt.Sprint(i), nil)
					pause, retry := lattice.RetryAfter(err)
					if !retry {
						wantError(s.T, "a client's last try", err, nil)
						return
					}
					time.Sleep(pause)
				}
			})
		}
		s.pass(time.Minute)
		s.disk.SetSyncDelay(30 * time.Millisecond)
		fault.Heal()
		clients.Wait()
		s.pass(2 * time.Second)
		wantEqual(s.T, "states", states(), "[saturated throttled healthy]")
	})
}

func TestReleaseCanBeAllAtOnce(t *testing.T) {
	onStage(t, func(o *lattice.Options) { o.Saturation.RecoveryReleaseBatch = lattice.Off }, func(s *stage) {
		fault := s.breakLog()
		var results []<-chan error
		for i := range 100 {
			results = append(results, s.start(fmt.Sprint(i)))
		}
		s.disk.SetSyncDelay(10 * time.Millisecond)
		fault.Heal()
		must(s.T, <-results[0])
		synctest.Wait()
		wantEqual(s.T, "results of the last", len(results[99]), 1)
	})
}

func TestSaturateAtCapParksNewWritesUntilHealthy(t *testing.T) {
	onStage(t, func(o *lattice.Options) { o.Admission.MaxPendingBatches, o.Saturation.SaturateAtCap = 4, true }, func(s *stage) {
		states := s.transitions("events")
		hang := hangLog(s.T, s.disk)
		var results []<-chan error
		for i := range 5 {
			results = append(results, s.start(fmt.Sprint(i)))
		}
		s.pass(200 * time.Millisecond)
		s.want(s.tree, lattice.Saturated, lattice.CauseAdmissionDepth)
		s.want(treeOf(s.T, s.db, "other"), lattice.Healthy, lattice.CauseNone)
		s.wantRefusalAfter(0, s.tree.Set(s.Context(), "refused", nil), lattice.SourceQueue, lattice.CauseAdmissionDepth)

		hang.Heal()
		for _, result := range results {
			must(s.T, <-result)
		}
		must(s.T, <-s.start("parked"))
		wantEqual(s.T, "states when it was let through", states(), "[saturated throttled healthy]")
	})
}

func TestOverridesApplyLiveAndToOneTree(t *testing.T) {
	onStage(t, nil, func(s *stage) {
		other := treeOf(s.T, s.db, "other")
		must(s.T, other.Override(func(o *lattice.TreeOptions) { o.Saturation.ProviderFailureThreshold = lattice.Off }))
		must(s.T, other.Override(func(o *lattice.TreeOptions) { o.Saturation.RecoveryWindow = time.Hour }))
		s.breakLog()
		s.want(other, lattice.Healthy, lattice.CauseNone)

		waiting := s.start("key")
		s.pass(time.Second)
		must(s.T, s.tree.Override(func(o *lattice.TreeOptions) { o.Admission.WaitBudget = 2 * time.Second }))
		s.wantRefusalAfter(2*time.Second, <-waiting, lattice.SourceGate, lattice.CauseProviderFailures)

		must(s.T, s.tree.Override(func(o *lattice.TreeOptions) { o.Admission.WaitBudget = lattice.Forever }))
		waiting = s.start("key")
		must(s.T, s.tree.Override(func(o *lattice.TreeOptions) { o.Admission.CallBudget = lattice.Off }))
		s.wantRefusalAfter(0, <-waiting, lattice.SourceGate, lattice.CauseProviderFailures)

		before := other.Options()
		wantError(s.T, "a bad value", other.Override(func(o *lattice.TreeOptions) { o.Admission.EnvelopeBudget = lattice.Off }), lattice.ErrInvalid)
		wantError(s.T, "SampleInterval", other.Override(func(o *lattice.TreeOptions) { o.Saturation.SampleInterval = 1 }), lattice.ErrInvalid)
		wantEqual(s.T, "options after bad edits", other.Options(), before)
		must(s.T, other.ClearOverrides())
		s.want(other, lattice.Saturated, lattice.CauseProviderFailures)
		names, err := s.db.Trees(s.Context())
		must(s.T, err)
		wantEqual(s.T, "trees", fmt.Sprint(names), "[events]")
	})
}

func TestFloodOverManyTreesSparesAQuietOneAndIsNamed(t *testing.T) {
	onStage(t, func(o *lattice.Options) { o.MemoryBudget = 16 * mib }, func(s *stage) {
		s.disk.SetBandwidth(4 * mib)
		ctx, stop := context.WithCancel(s.Context())
		var (
			flooding sync.WaitGroup
			refused  atomic.Int64
		)
		for i := range 500 {
			tree, value := treeOf(s.T, s.db, fmt.Sprint("flood", i%100)), noise(uint64(i), 12*kib)
			flooding.Go(func() {
				for n := 0; ctx.Err() == nil; n++ {
					if lattice.IsRefusal(tree.Set(ctx, fmt.Sprint(i, n%4), value)) {
						refused.Add(1)
						time.Sleep(50 * time.Millisecond)
					}
				}
			})
		}
		s.pass(time.Second)
		for i := range 50 {
			must(s.T, s.tree.Set(s.within(250*time.Millisecond), fmt.Sprint(i), nil))
			s.want(s.tree, lattice.Healthy, lattice.CauseNone)
			s.pass(100 * time.Millisecond)
		}
		status := s.db.Status()
		depth := conditionOf(s.T, status, lattice.CauseAdmissionDepth)
		if refused.Load() == 0 || len(depth.Culprits) != 100 || status.QueuedBytes > 4*mib {
			t.Errorf("%d refusals, %d culprits, %d bytes queued", refused.Load(), len(depth.Culprits), status.QueuedBytes)
		}
		stop()
		flooding.Wait()
		s.disk.SetBandwidth(0)
	})
}

func TestLargeValuesAtASlowDiskStayWithinTheBudget(t *testing.T) {
	const budget = 32 * mib
	onStage(t, func(o *lattice.Options) { o.MemoryBudget = budget }, func(s *stage) {
		s.disk.SetBandwidth(4 * mib)
		ctx, value := s.within(20*time.Second), noise(0, mib)
		var clients sync.WaitGroup
		for i := range 500 {
			clients.Go(func() {
				for ctx.Err() == nil {
					pause, _ := lattice.RetryAfter(s.tree.Set(ctx, fmt.Sprint(i), value))
					time.Sleep(pause)
				}
			})
		}
		for ; ctx.Err() == nil; s.pass(50 * time.Millisecond) {
			if stats := s.db.Stats(); stats.QueuedBytes > budget/4 || stats.RecentBytes > budget/2+4*mib {
				s.Fatalf("%+v", stats)
			}
		}
		clients.Wait()
		if status := s.tree.Status(); status.Accepted < 20 || status.Refused == 0 {
			s.Errorf("%+v", status)
		}
		s.disk.SetBandwidth(0)
	})
}
