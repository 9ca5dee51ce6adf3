package lattice_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lattice-kv/lattice"
)

func TestDataAndLimitsFollowAnAliasAcrossRestarts(t *testing.T) {
	t.Parallel()
	ctx, disk := t.Context(), newDisk()
	db := open(t, small(disk))
	live := treeOf(t, db, "live") // from before there is an alias
	wantAbsent(t, live, "key")
	must(t, db.SetAlias(ctx, "live", "blue"))
	wantListed(t, db.Trees, "[]")
	set(t, live, "key", "blue")
	must(t, errors.Join(live.SetLimit(ctx, lattice.DimensionKeys, 1), live.SetDefaultTTL(ctx, time.Hour)))
	wantBreach(t, live.Set(ctx, "more", nil), lattice.QuotaExceededError{Tree: "live", Dimension: lattice.DimensionKeys, Current: 1, Requested: 1, Limit: 1})
	set(t, treeOf(t, db, "green"), "key", "green")

	must(t, db.SetAlias(ctx, "live", "green"))
	for range 2 {
		wantValue(t, live, "key", "green")
		set(t, live, "more", "")
		wantEqual(t, "keys", recount(t, live), 2)
		wantEqual(t, "the alias's rules", fmt.Sprint(limitsOf(live), live.DefaultTTL()), "0s")
		wantEqual(t, "the old tree's limits", limitsOf(treeOf(t, db, "blue")), "keys=1")
		wantListed(t, db.Trees, "[blue green]")
		wantListed(t, db.Aliases, "map[live:green]")
		db = reopen(t, db, small(disk))
		live = treeOf(t, db, "live")
	}

	must(t, db.DropTree(ctx, "green"))
	wantAbsent(t, live, "key")
	set(t, live, "key", "green again")
	must(t, errors.Join(db.DropAlias(ctx, "live"), db.DropAlias(ctx, "live"), db.DropAlias(ctx, "blue")))
	wantAbsent(t, live, "key")
	set(t, live, "key", "its own")
	db = reopen(t, db, small(disk))
	wantListed(t, db.Aliases, "map[]")
	for name, want := range map[string]string{"live": "its own", "blue": "blue", "green": "green again"} {
		wantValue(t, treeOf(t, db, name), "key", want)
	}
}

func TestAliasCannotHideChainOrCrossTenants(t *testing.T) {
	t.Parallel()
	ctx, db := t.Context(), open(t, small(newDisk()))
	set(t, treeOf(t, db, "tree"), "key", "value")
	must(t, db.SetAlias(ctx, "live", "unmade"))
	for _, pair := range [][2]string{
		{"tree", "other"}, {"self", "self"}, {"second", "live"}, {"unmade", "tree"}, {"", "tree"}, {"live", ""},
		{"live", "t/a/tree"}, {"t/a/live", "tree"}, {"t/a/live", "t/b/tree"}, {"t/a/live", "t/a"}, {"t//live", "t//tree"},
		{"t/a/live", "t/a/tree"},
	} {
		wantError(t, fmt.Sprintf("SetAlias%q", pair), db.SetAlias(ctx, pair[0], pair[1]), lattice.ErrInvalid)
	}
	wantError(t, "DropTree of an alias", db.DropTree(ctx, "live"), lattice.ErrInvalid)
	wantListed(t, db.Aliases, "map[live:unmade]")
	wantListed(t, db.Tenants, "[]")
	must(t, tenantNamed(t, db, "a").SetAlias(ctx, "live", "tree"))
	wantListed(t, tenantNamed(t, db, "a").Aliases, "map[live:tree]")
}

func TestATenantsAliasesAreBounded(t *testing.T) {
	t.Parallel()
	ctx, opts := t.Context(), small(newDisk())
	db := open(t, opts)
	for i := range lattice.MaxAliases {
		must(t, tenantNamed(t, db, "a").SetAlias(ctx, fmt.Sprint(i), "tree"))
	}
	tenant := tenantNamed(t, reopen(t, db, opts), "a")
	wantError(t, "one more", tenant.SetAlias(ctx, "more", "tree"), lattice.ErrTooLarge)
	must(t, tenant.SetAlias(ctx, "0", "other"))
	must(t, tenant.DropAlias(ctx, "0"))
	must(t, tenant.SetAlias(ctx, "more", "tree"))
	wantError(t, "another", tenant.SetAlias(ctx, "0", "tree"), lattice.ErrTooLarge)
}

// A swapping is an alias that moves on through the trees 0, 1, 2 and so on.
type swapping struct {
	begun, done atomic.Int64 // the last tree that SetAlias was called with, and returned for
	writes      atomic.Int64
	mu          sync.Mutex
	allowed     map[string][2]int64 // by key: the first and last tree that it may be in
}

// write makes a write of some keys, and notes where they may have landed.
func (w *swapping) write(entries []lattice.Entry, call func() error) error {
	first := w.done.Load()
	if err := call(); err != nil {
		return err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, e := range entries {
		w.allowed[e.Key] = [2]int64{first, w.begun.Load()}
	}
	w.writes.Add(1)
	return nil
}

func TestSwapUnderWritersLosesNothingAndLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	const swaps, keyCap = 30, 12
	ctx, disk := t.Context(), newDisk()
	db := open(t, patient(small(disk)))
	for i := 0; i <= swaps; i += 3 {
		must(t, treeOf(t, db, fmt.Sprint(i)).SetLimit(ctx, lattice.DimensionKeys, keyCap))
	}
	must(t, db.SetAlias(ctx, "live", "0"))
	live, w := treeOf(t, db, "live"), swapping{allowed: map[string][2]int64{}}
	var (
		writers sync.WaitGroup
		calls   atomic.Int64
	)
	for id := range 6 {
		writers.Go(func() {
			for n := 0; w.done.Load() < swaps; n++ {
				size := 10
				if id == 0 && n%4 == 0 {
					size = 40 * kib // in fragments
				}
				entries := numbered(fmt.Sprint(id, "/", n, "/"), 2, size, 0)
				if err := w.write(entries, func() error { return live.SetMany(ctx, entries) }); err != nil && !errors.Is(err, lattice.ErrQuotaExceeded) {
					t.Errorf("a write: %v", err)
				}
				calls.Add(1)
			}
		})
	}
	for i := int64(1); i <= swaps; i++ {
		for target := calls.Load() + 10; calls.Load() < target; {
			wantError(t, "a write between swaps", treeOf(t, db, "other").Set(ctx, "key", nil), nil)
		}
		w.begun.Store(i)
		wantError(t, "a swap", db.SetAlias(ctx, "live", fmt.Sprint(i)), nil)
		w.done.Store(i)
	}
	writers.Wait()

	db = reopen(t, db, small(disk))
	for i := range int64(swaps + 1) {
		tree := treeOf(t, db, fmt.Sprint(i))
		entries, err := collect(tree.Scan(ctx, lattice.Range{}))
		must(t, err)
		if wantUsage(t, tree, entries); len(entries)%2 != 0 || i%3 == 0 && len(entries) > keyCap {
			t.Errorf("tree %d has %d keys", i, len(entries))
		}
		for _, e := range entries {
			if span, ok := w.allowed[e.Key]; !ok || i < span[0] || i > span[1] {
				t.Errorf("%s is in tree %d; acknowledged and not yet seen: %v, for trees %v", e.Key, i, ok, span)
			}
			delete(w.allowed, e.Key)
		}
	}
	if len(w.allowed) > 0 || w.writes.Load() < swaps {
		t.Errorf("of %d writes, these are lost: %v", w.writes.Load(), w.allowed)
	}
}

func TestReadersNeverFindAnAliasEmptyWhileOldTreesAreDropped(t *testing.T) {
	t.Parallel()
	ctx, db := t.Context(), open(t, patient(small(newDisk())))
	publish := func(edition int) {
		set(t, treeOf(t, db, fmt.Sprint(edition)), "key", string([]byte{byte(edition)}))
		must(t, db.SetAlias(ctx, "live", fmt.Sprint(edition)))
		must(t, db.DropTree(ctx, fmt.Sprint(edition-1)))
	}
	publish(0)
	var published atomic.Int64
	publishing, stop := context.WithCancel(ctx)
	live := treeOf(t, db, "live")
	reading := start(func() error {
		for more := true; more; runtime.Gosched() {
			more = publishing.Err() == nil
			least := byte(published.Load())
			value, err := live.Get(ctx, "key")
			entries, scanErr := collect(live.Scan(ctx, lattice.Range{}))
			if err := errors.Join(err, scanErr); err != nil {
				return err
			}
			if len(entries) != 1 || value[0] < least || entries[0].Value[0] < value[0] {
				return fmt.Errorf("after edition %d, Get gave %v and then Scan %v", least, value, entries)
			}
		}
		return nil
	})
	defer stop()
	for edition := 1; edition < 250; edition++ {
		publish(edition)
		published.Store(int64(edition))
	}
	stop()
	must(t, await(t, "the reader", reading))
}

func TestQueuedWritesAndAWriterTurnWithASwapInOrder(t *testing.T) {
	onStage(t, nil, func(s *stage) {
		ctx, live, green := s.Context(), treeOf(s.T, s.db, "live"), treeOf(s.T, s.db, "green")
		feed, writer := cursorOf(s.T, green, "reader"), live.NewWriter()
		must(s.T, s.db.SetAlias(ctx, "live", "events"))
		must(s.T, errOf(writer.Set(ctx, "before", nil)))
		must(s.T, writer.Flush(ctx))

		hang, swap := occupyLog(s.T, s.disk, func() error { return s.db.SetAlias(ctx, "live", "green") })
		for _, key := range []string{"1", "2", "3"} {
			must(s.T, errOf(writer.Set(ctx, key, nil)))
		}
		direct := s.start("direct")
		wantValue(s.T, live, "first", "value") // The swap is not yet durable.
		hang.Heal()
		must(s.T, errors.Join(<-swap, <-direct, writer.Close(ctx)))
		wantFeed(s.T, feed, "set 1; set 2, set 3")
		wantValue(s.T, s.tree, "before", "")
		wantValue(s.T, s.tree, "direct", "value")
		wantEqual(s.T, "keys in the old tree", recount(s.T, s.tree), 3)
	})
}

// saturateAlone leaves the stage's tree Saturated for an hour, and the log working.
func (s *stage) saturateAlone() {
	s.Helper()
	must(s.T, s.tree.Override(func(o *lattice.TreeOptions) {
		o.Admission.MaxPendingBatches, o.Saturation.SaturateAtCap, o.Saturation.RecoveryWindow = 1, true, time.Hour
	}))
	hang := hangLog(s.T, s.disk)
	first, second := s.start("a"), s.start("b")
	s.pass(200 * time.Millisecond)
	s.want(s.tree, lattice.Saturated, lattice.CauseAdmissionDepth)
	hang.Heal()
	must(s.T, errors.Join(<-first, <-second))
	s.pass(time.Second)
}

func TestSignalAndWaitersFollowASwap(t *testing.T) {
	onStage(t, nil, func(s *stage) {
		ctx, live, signal := s.Context(), treeOf(s.T, s.db, "live"), s.db.Signal()
		must(s.T, s.db.SetAlias(ctx, "live", "events"))
		observed, watched := s.transitions("live"), make(chan string, 16)
		go func() {
			for c, err := range signal.Watch(ctx, "live") {
				if err == nil {
					watched <- fmt.Sprint(c.Tree, ":", c.Previous, ">", c.New)
				}
			}
		}()
		synctest.Wait()
		s.saturateAlone()
		s.want(live, lattice.Throttled, lattice.CauseNone)
		refusal, _ := errors.AsType[*lattice.SaturatedError](live.Set(ctx, "key", nil, lattice.NoWait()))
		if refusal == nil || refusal.Tree != "live" {
			s.Fatalf("a write at the gate: %v", refusal)
		}
		parked := start(setter(ctx, live, "parked", "value"))
		waiting := start(func() error { return signal.WaitHealthy(ctx, "live") })
		direct := start(func() error { return signal.WaitHealthy(ctx, "events") })
		s.pass(time.Second)
		wantEqual(s.T, "callers let go before the swap", len(parked)+len(waiting), 0)

		must(s.T, s.db.SetAlias(ctx, "live", "green"))
		s.want(live, lattice.Healthy, lattice.CauseNone)
		synctest.Wait()
		wantEqual(s.T, "callers let go by the swap", [3]int{len(parked), len(waiting), len(direct)}, [3]int{1, 1, 0})
		must(s.T, errors.Join(<-parked, <-waiting))
		wantValue(s.T, treeOf(s.T, s.db, "green"), "parked", "value")
		wantAbsent(s.T, s.tree, "parked")

		must(s.T, s.db.SetAlias(ctx, "live", "events"))
		s.want(live, lattice.Throttled, lattice.CauseNone)
		must(s.T, s.db.DropAlias(ctx, "live"))
		s.want(live, lattice.Healthy, lattice.CauseNone)
		wantEqual(s.T, "states observed", observed(), "[saturated throttled healthy throttled healthy]")
		var changes []string
		for len(watched) > 0 {
			changes = append(changes, <-watched)
		}
		wantEqual(s.T, "changes watched", fmt.Sprint(changes), "[live:healthy>healthy live:healthy>saturated "+
			"live:saturated>throttled live:throttled>healthy live:healthy>throttled live:throttled>healthy]")
	})
}

func TestAliasOfATreeYetToExistReadsAnOutageOnce(t *testing.T) {
	onStage(t, nil, func(s *stage) {
		must(s.T, s.db.SetAlias(s.Context(), "live", "unmade"))
		s.pass(time.Minute)
		states := s.transitions("live")
		fault := s.breakLog()
		s.want(treeOf(s.T, s.db, "live"), lattice.Saturated, lattice.CauseProviderFailures)
		waiting := start(func() error { return s.db.Signal().ApplyBackPressure(s.Context(), "live") })
		s.pass(time.Second)
		wantEqual(s.T, "callers let go during the outage", len(waiting), 0)
		fault.Heal()
		must(s.T, <-waiting)
		wantEqual(s.T, "states", states(), "[saturated throttled healthy]")
	})
}

// followToEnd follows a cursor in the background, and delivers the error that ends that.
func followToEnd(ctx context.Context, c *lattice.Cursor) <-chan error {
	defer synctest.Wait()
	return start(func() (err error) {
		for _, err = range c.Follow(ctx) { //nolint:revive // Only the last error matters.
		}
		return err
	})
}

func TestSwapGivesCursorsAGapUntilTheyAreReset(t *testing.T) {
	onStage(t, nil, func(s *stage) {
		ctx, live := s.Context(), treeOf(s.T, s.db, "live")
		must(s.T, s.db.SetAlias(ctx, "live", "events"))
		c := cursorOf(s.T, live, "indexer")
		set(s.T, live, "key", "old")
		old := wantFeed(s.T, c, "set key old")[0]
		following, direct := followToEnd(ctx, c), followToEnd(ctx, cursorOf(s.T, s.tree, "direct"))
		must(s.T, s.db.SetAlias(ctx, "live", "events")) // which is no swap
		synctest.Wait()
		wantEqual(s.T, "followers ended", len(following), 0)

		must(s.T, s.db.SetAlias(ctx, "live", "green"))
		wantError(s.T, "a follower", <-following, lattice.ErrCursorGap)
		set(s.T, live, "key", "missed")
		must(s.T, c.Commit(ctx, old))
		wantFeed(s.T, cursorOf(s.T, s.tree, "indexer"), "")
		wantEqual(s.T, "followers of the old tree ended", len(direct), 0)

		live = treeOf(s.T, reopen(s.T, s.db, small(s.disk)), "live")
		c = cursorOf(s.T, live, "indexer")
		wantError(s.T, "a read after a restart", errOf(readFeed(s.T, c)), lattice.ErrCursorGap)
		if status := live.Status().Cursors; len(status) != 2 || !status[1].Gap || status[1].HoldsLog {
			s.Errorf("cursors: %+v", status)
		}
		must(s.T, c.Reset(ctx))
		set(s.T, live, "key", "new")
		wantFeed(s.T, c, "set key new")
	})
}

func TestSwapBackGivesCursorsAGapToo(t *testing.T) {
	onStage(t, nil, func(s *stage) {
		ctx, live := s.Context(), treeOf(s.T, s.db, "live")
		must(s.T, s.db.SetAlias(ctx, "live", "events"))
		c := cursorOf(s.T, live, "indexer")
		set(s.T, live, "key", "old")
		old := wantFeed(s.T, c, "set key old")[0]
		must(s.T, s.db.SetAlias(ctx, "live", "green"))
		must(s.T, c.Reset(ctx))

		// The consumer now has a copy of green, of which the first tree's feed is no sequel.
		direct := followToEnd(s.within(time.Second), cursorOf(s.T, s.tree, "indexer"))
		must(s.T, s.db.SetAlias(ctx, "live", "events"))
		wantError(s.T, "a read", errOf(readFeed(s.T, c)), lattice.ErrCursorGap)
		must(s.T, c.Commit(ctx, old))
		set(s.T, live, "key", "missed")
		wantError(s.T, "a read after a late Commit", errOf(readFeed(s.T, c)), lattice.ErrCursorGap)
		wantError(s.T, "a follower of the same cursor, by its tree's name", <-direct, lattice.ErrCursorGap)
		must(s.T, c.Reset(ctx))
		set(s.T, live, "key", "new")
		wantFeed(s.T, c, "set key new")

		following := followToEnd(ctx, c)
		must(s.T, s.db.DropAlias(ctx, "live"))
		wantError(s.T, "a follower of an alias that is dropped", <-following, lattice.ErrNotFound)
	})
}
