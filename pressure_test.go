package lattice_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/lattice-kv/lattice"
	"github.com/lattice-kv/lattice/latticetest"
)

// brisk returns options under which the state follows events quickly.
func brisk(disk *latticetest.Disk) *lattice.Options {
	opts := small(disk)
	opts.Saturation = lattice.SaturationOptions{SampleInterval: 5 * time.Millisecond, RecoveryWindow: 20 * time.Millisecond}
	return opts
}

// wantRefusal checks all that a refusal promises, and returns how long it waited.
func wantRefusal(t *testing.T, err error, tree string, source lattice.Source, cause lattice.Cause) time.Duration {
	t.Helper()
	var refusal *lattice.SaturatedError
	if !errors.As(err, &refusal) || !errors.Is(err, lattice.ErrSaturated) || !lattice.IsRefusal(err) {
		t.Fatalf("got %v, want a refusal", err)
	}
	if refusal.Tree != tree || refusal.Source != source || refusal.Cause != cause {
		t.Errorf("refused on %q by %v for %v, want on %q by %v for %v", refusal.Tree, refusal.Source, refusal.Cause, tree, source, cause)
	}
	if hint, ok := lattice.RetryAfter(err); !ok || hint <= 0 || hint != refusal.RetryAfter {
		t.Errorf("RetryAfter = %v, %v; the error's own hint is %v", hint, ok, refusal.RetryAfter)
	}
	if !strings.Contains(err.Error(), tree) {
		t.Errorf("%q does not name the tree", err)
	}
	return refusal.Waited
}

func wantState(t *testing.T, tree *lattice.Tree, want lattice.State) {
	t.Helper()
	if got := tree.State(); got != want {
		t.Errorf("%s reads %v, want %v", tree.Name(), got, want)
	}
}

func TestFullQueueRefusesItsOwnTreeOnly(t *testing.T) {
	t.Parallel()
	const depth = 8
	disk := newDisk()
	opts := brisk(disk)
	opts.Admission = lattice.AdmissionOptions{MaxPendingBatches: depth, CallBudget: lattice.Forever}
	db := open(t, opts)
	busy, quiet := treeOf(t, db, "busy"), treeOf(t, db, "quiet")
	wantState(t, busy, lattice.Healthy)

	hang, first := occupyLog(t, disk, setter(t.Context(), treeOf(t, db, "other"), "key", "value"))
	results := []<-chan error{first}
	for i := range depth {
		results = append(results, enqueue(t, db, setter(t.Context(), busy, fmt.Sprint(i), "value")))
	}
	awaitState(t, busy, lattice.Throttled)
	wantRefusal(t, busy.Set(t.Context(), "refused", nil), "busy", lattice.SourceQueue, lattice.CauseAdmissionDepth)
	wantState(t, quiet, lattice.Healthy)
	results = append(results, enqueue(t, db, setter(t.Context(), quiet, "key", "value")))

	hang.Heal()
	for _, result := range results {
		must(t, await(t, "a queued write", result))
	}
	awaitState(t, busy, lattice.Healthy)
	wantAbsent(t, treeOf(t, reopen(t, db, opts), "busy"), "refused")
}

func TestQueuesAreBoundedInBytesAcrossTrees(t *testing.T) {
	t.Parallel()
	const trees, writers, size = 10, 100, 16 * kib
	disk := newDisk()
	opts := brisk(disk)
	opts.Admission.CallBudget = lattice.Forever
	db := open(t, opts)
	hang, first := occupyLog(t, disk, setter(t.Context(), treeOf(t, db, "other"), "key", "value"))

	want := make(contents)
	setOne("other", "key", []byte("value")).apply(want)
	results := []<-chan error{first}
	for i := range writers {
		write := setOne(fmt.Sprint("tree", i%trees), fmt.Sprint(i), noise(uint64(i), size))
		before := db.Stats().QueuedBytes
		result := start(func() error { return write.run(t.Context(), db) })
		eventually(t, "a write is queued or refused", func() bool { return len(result) > 0 || db.Stats().QueuedBytes > before })
		if len(result) == 0 {
			results = append(results, result)
			write.apply(want)
		} else if err := <-result; !lattice.IsRefusal(err) {
			t.Fatalf("got %v, want a refusal", err)
		}
	}
	if queued := db.Stats().QueuedBytes; queued == 0 || queued > opts.MemoryBudget/4 {
		t.Errorf("%d bytes are queued, on a budget of %d", queued, opts.MemoryBudget)
	}

	hang.Heal()
	for _, result := range results {
		must(t, await(t, "a queued write", result))
	}
	wantContents(t, reopen(t, db, opts), want)
}

func TestCallBudgetEndsAWaitThatTheContextDoesNot(t *testing.T) {
	t.Parallel()
	disk := newDisk()
	opts := brisk(disk)
	opts.Admission.CallBudget = 300 * time.Millisecond
	db := open(t, opts)
	tree := treeOf(t, db, "a")
	hang, first := occupyLog(t, disk, setter(t.Context(), tree, "first", "value"))

	err := await(t, "the refusal", start(setter(t.Context(), tree, "refused", "value")))
	var refusal *lattice.SaturatedError
	if !errors.As(err, &refusal) {
		t.Fatalf("got %v, want a refusal", err)
	}
	// A store that can foresee the wait refuses on arrival instead.
	waitedOut := refusal.Source == lattice.SourceCallBudget && refusal.Waited >= opts.Admission.CallBudget
	if !waitedOut && refusal.Source != lattice.SourceQueue {
		t.Errorf("refused by %v after %v", refusal.Source, refusal.Waited)
	}

	hang.Heal()
	if err := await(t, "the first write", first); err != nil {
		wantError(t, "the first write", err, lattice.ErrOutcomeUnknown)
	}
	wantAbsent(t, treeOf(t, reopen(t, db, opts), "a"), "refused")
}

func TestFailingLogSaturatesEveryTreeUntilItWorksAgain(t *testing.T) {
	t.Parallel()
	disk := newDisk()
	opts := brisk(disk)
	opts.Admission.WaitBudget = 30 * time.Millisecond
	db := open(t, opts)
	tree, bystander := treeOf(t, db, "events"), treeOf(t, db, "bystander")

	fault := disk.Fail(errDisk, latticetest.OpSync, "log/*")
	defer fault.Heal()
	wantOutcomeUnknown(t, tree.Set(t.Context(), "doubtful", []byte("landed")), errDisk)
	awaitState(t, tree, lattice.Saturated)
	awaitState(t, bystander, lattice.Saturated)
	wantAbsent(t, tree, "doubtful")

	waited := wantRefusal(t, tree.Set(t.Context(), "refused", nil), "events", lattice.SourceGate, lattice.CauseProviderFailures)
	if waited < opts.Admission.WaitBudget {
		t.Errorf("refused after %v, before the wait budget was used up", waited)
	}
	wantState(t, tree, lattice.Saturated)

	fault.Heal()
	awaitState(t, tree, lattice.Healthy) // with no traffic
	awaitState(t, bystander, lattice.Healthy)
	for range 2 {
		tree := treeOf(t, db, "events")
		wantValue(t, tree, "doubtful", "landed")
		wantAbsent(t, tree, "refused")
		db = reopen(t, db, opts)
	}
}

func TestHungLogSaturatesWhileItIsStillStuck(t *testing.T) {
	t.Parallel()
	disk := newDisk()
	opts := brisk(disk)
	opts.Saturation.RecoveryWindow = time.Hour
	opts.Admission = lattice.AdmissionOptions{DispatchTimeout: time.Second, WaitBudget: 10 * time.Millisecond}
	tree := treeOf(t, open(t, opts), "events")

	hang, stuck := occupyLog(t, disk, setter(t.Context(), tree, "doubtful", "landed"))
	wantError(t, "the stuck write", await(t, "the stuck write", stuck), lattice.ErrOutcomeUnknown)
	awaitState(t, tree, lattice.Saturated)
	wantRefusal(t, tree.Set(t.Context(), "refused", nil), "events", lattice.SourceGate, lattice.CauseDispatchTimeouts)
	wantAbsent(t, tree, "doubtful")

	// Throttled is all that is left for the recovery window, and it refuses nothing.
	hang.Heal()
	awaitState(t, tree, lattice.Throttled)
	set(t, tree, "later", "value")
	wantValue(t, tree, "doubtful", "landed")
	wantState(t, tree, lattice.Throttled)
}

func TestNoWaitRefusesOnlyUnderPressure(t *testing.T) {
	t.Parallel()
	disk := newDisk()
	opts := brisk(disk)
	opts.Admission = lattice.AdmissionOptions{WaitBudget: lattice.Forever, CallBudget: lattice.Forever}
	db := open(t, opts)
	tree := treeOf(t, db, "events")

	fault := disk.Fail(errDisk, latticetest.OpSync, "log/*")
	defer fault.Heal()
	wantOutcomeUnknown(t, tree.Set(t.Context(), "kept", []byte("value"), lattice.NoWait()), errDisk)
	awaitState(t, tree, lattice.Saturated)
	patient := enqueue(t, db, setter(t.Context(), tree, "patient", "value"))
	for name, write := range map[string]func() error{
		"Set":         func() error { return tree.Set(t.Context(), "refused", nil, lattice.NoWait()) },
		"SetMany":     func() error { return tree.SetMany(t.Context(), []lattice.Entry{{Key: "refused"}}, lattice.NoWait()) },
		"Delete":      func() error { return tree.Delete(t.Context(), "kept", lattice.NoWait()) },
		"DeleteRange": func() error { return tree.DeleteRange(t.Context(), lattice.Range{}, lattice.NoWait()) },
	} {
		wantRefusal(t, await(t, name, start(write)), "events", lattice.SourceGate, lattice.CauseProviderFailures)
	}

	fault.Heal()
	must(t, await(t, "the patient write", patient))
	awaitState(t, tree, lattice.Healthy)
	must(t, tree.Set(t.Context(), "accepted", nil, lattice.NoWait()))
	wantValue(t, tree, "kept", "value")
	wantAbsent(t, tree, "refused")
}

func TestFloodIsPaidForByItsOwnTree(t *testing.T) {
	t.Parallel()
	for name, hung := range map[string]bool{"slow disk": false, "background writes hung": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			disk := newDisk()
			opts := brisk(disk)
			opts.MemoryBudget = 4 * mib
			db := open(t, opts)
			flooded, quiet := treeOf(t, db, "flooded"), treeOf(t, db, "quiet")
			heal := func() { disk.SetBandwidth(0) }
			if hung {
				heal = hangBackground(t, disk).Heal
			} else {
				disk.SetBandwidth(8 * mib)
			}
			defer heal()

			// Twice as many writers as the queues have room for.
			f := startFlood(t, flooded, int(opts.MemoryBudget/2/floodValueBytes))
			eventually(t, "the flood is refused", func() bool { return f.refused.Load() > 0 })
			if hung {
				awaitStandstill(t, f)
			}
			disk.SetSyncDelay(2 * time.Millisecond)
			for i := range 30 {
				awaitState(t, flooded, lattice.Throttled)
				// Three at once, so that a sample often finds one queued.
				var results []<-chan error
				for writer := range 3 {
					results = append(results, start(setter(t.Context(), quiet, fmt.Sprint(i, writer), "value")))
				}
				for _, result := range results {
					must(t, await(t, "a quiet write", result))
				}
				if state := quiet.State(); state != lattice.Healthy {
					t.Fatalf("the quiet tree reads %v in round %d, with %+v", state, i, db.Stats())
				}
				if stats := db.Stats(); stats.QueuedBytes+stats.RecentBytes > opts.MemoryBudget {
					t.Fatalf("%+v, on a budget of %d", stats, opts.MemoryBudget)
				}
			}

			heal()
			accepted := f.accepted.Load()
			eventually(t, "the flood moves on", func() bool { return f.accepted.Load() > accepted })
			f.stop()
			awaitState(t, flooded, lattice.Healthy)
		})
	}
}

// awaitStandstill returns once a flood has taken all the room it is given.
func awaitStandstill(t *testing.T, f *flood) {
	t.Helper()
	eventually(t, "the flood stands still", func() bool {
		accepted, refused := f.accepted.Load(), f.refused.Load()
		eventually(t, "the flood is refused again", func() bool { return f.refused.Load() > refused+2000 })
		return f.accepted.Load() == accepted
	})
}

func TestWritesResumeWhenTablesCanBeWrittenAgain(t *testing.T) {
	t.Parallel()
	for _, pattern := range []string{"scratch/*", "tables/*"} {
		t.Run(pattern, func(t *testing.T) {
			t.Parallel()
			disk, want := newDisk(), make(contents)
			db := open(t, brisk(disk))
			fault := disk.Fail(errDisk, latticetest.OpWrite, pattern)
			defer fault.Heal()
			want.write(t, db, setMany("a", numbered("k", 300, kib, 0)))
			await(t, "a table write to fail", fault.Hit())

			fault.Heal()
			for i := range uint64(8) {
				want.write(t, db, setMany("a", numbered(fmt.Sprint(i), 200, kib, i)))
			}
			wantContents(t, db, want)
			wantContents(t, reopen(t, db, brisk(disk)), want)
		})
	}
}

func TestOnlyRefusalsAreWorthRetrying(t *testing.T) {
	t.Parallel()
	refusal := &lattice.SaturatedError{Tree: "a", RetryAfter: time.Second}
	wrapped := fmt.Errorf("storing an event: %w", refusal)
	if hint, ok := lattice.RetryAfter(wrapped); !lattice.IsRefusal(wrapped) || !ok || hint != time.Second {
		t.Errorf("a wrapped refusal: IsRefusal = %v, RetryAfter = %v, %v", lattice.IsRefusal(wrapped), hint, ok)
	}
	unknown := fmt.Errorf("%w: %w", lattice.ErrOutcomeUnknown, refusal)
	for _, err := range []error{nil, errDisk, context.Canceled, lattice.ErrNotFound, lattice.ErrCorrupt, unknown} {
		if lattice.IsRefusal(err) {
			t.Errorf("IsRefusal(%v) is true", err)
		}
	}
	for _, err := range []error{nil, errDisk, context.Canceled, lattice.ErrTooLarge, lattice.ErrInvalid, lattice.ErrClosed, unknown} {
		if _, ok := lattice.RetryAfter(err); ok {
			t.Errorf("RetryAfter(%v) says that waiting can help", err)
		}
	}
}

func TestStatesHaveFixedNumbersAndNames(t *testing.T) {
	t.Parallel()
	names := []string{"healthy", "throttled", "saturated"}
	for i, state := range []lattice.State{lattice.Healthy, lattice.Throttled, lattice.Saturated} {
		if int(state) != i || state.String() != names[i] {
			t.Errorf("got %d %v, want %d %s", int(state), state, i, names[i])
		}
	}
}
