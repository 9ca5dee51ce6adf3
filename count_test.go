package lattice_test

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lattice-kv/lattice"
	"github.com/lattice-kv/lattice/latticetest"
)

// unread returns a store whose tree "large" is in tables and not in the cache.
func unread(t *testing.T, disk *latticetest.Disk, prepare func(*lattice.Tree)) *lattice.DB {
	t.Helper()
	db := open(t, small(disk))
	tree := treeOf(t, db, "large")
	prepare(tree)
	for i := range 10 {
		must(t, tree.SetMany(t.Context(), numbered(fmt.Sprint(i), 1000, 100, 0)))
	}
	db = reopen(t, db, small(disk))
	set(t, treeOf(t, db, "other"), "key", "value")
	return db
}

func TestACountHoldsUpNoWrite(t *testing.T) {
	t.Parallel()
	ctx, disk := t.Context(), newDisk()
	db := unread(t, disk, func(*lattice.Tree) {})
	large, other := treeOf(t, db, "large"), treeOf(t, db, "other")
	hang := hangReads(t, disk)
	limiting := start(func() error { return large.SetLimit(ctx, lattice.DimensionKeys, 10_001) })
	await(t, "the count to reach the disk", hang.Hit())
	eventually(t, "the limit is durable", func() bool { limit, _ := large.Limit(lattice.DimensionKeys); return limit == 10_001 })

	set(t, other, "key", "value")
	set(t, large, "during", "value")
	hang.Heal()
	must(t, await(t, "SetLimit", limiting))
	wantBreach(t, large.Set(ctx, "after", nil), lattice.QuotaExceededError{Tree: "large", Dimension: lattice.DimensionKeys, Current: 10_001, Requested: 1, Limit: 10_001})
}

func TestACapDoesNotFailOpenWhenTablesCannotBeRead(t *testing.T) {
	t.Parallel()
	ctx, disk := t.Context(), newDisk()
	db := unread(t, disk, capAt(t, 10_000))
	tree := treeOf(t, db, "large")
	fault := disk.Fail(errDisk, latticetest.OpRead, "tables/*")
	t.Cleanup(fault.Heal)
	wantError(t, "a new key", tree.Set(ctx, "500500x", nil), errDisk)
	must(t, tree.DeleteRange(ctx, lattice.Range{Prefix: "3"}))
	wantError(t, "Usage", errOf(tree.Usage(ctx)), errDisk)

	fault.Heal()
	eventually(t, "no read that began before is left", func() bool { return errOf(tree.Usage(ctx)) == nil })
	if n := recount(t, tree); n != 9000 {
		t.Errorf("it has %d keys, want 9000", n)
	}
	must(t, tree.SetMany(ctx, numbered("new", 1000, 0, 0)))
	wantError(t, "one key more", tree.Set(ctx, "more", nil), lattice.ErrQuotaExceeded)
}

func hangReads(t *testing.T, disk *latticetest.Disk) *latticetest.Fault {
	t.Helper()
	hang := disk.Hang(latticetest.OpRead, "tables/*")
	t.Cleanup(hang.Heal)
	return hang
}

func capAt(t *testing.T, keys int64) func(*lattice.Tree) {
	t.Helper()
	return func(tree *lattice.Tree) { must(t, tree.SetLimit(t.Context(), lattice.DimensionKeys, keys)) }
}

func TestUnreadableTablesFailNoWriteThatNoCapCouldRefuse(t *testing.T) {
	t.Parallel()
	ctx, disk := t.Context(), newDisk()
	db := unread(t, disk, func(tree *lattice.Tree) { must(t, tree.SetAdvisoryLimit(ctx, lattice.DimensionKeys, 10)) })
	tree := treeOf(t, db, "large")
	t.Cleanup(disk.Fail(errDisk, latticetest.OpRead, "tables/*").Heal)
	set(t, tree, "500500", "value")
	must(t, tree.Delete(ctx, "700700"))
	must(t, tree.SetDefaultTTL(ctx, time.Hour))
}

func TestAWriteAtACapLeavesAHungLookup(t *testing.T) {
	t.Parallel()
	disk := newDisk()
	tree := treeOf(t, unread(t, disk, capAt(t, 10_000)), "large")
	hang := hangReads(t, disk)
	ctx, cancel := context.WithCancel(t.Context())
	result := start(setter(ctx, tree, "500500", "value"))
	await(t, "the lookup to reach the disk", hang.Hit())
	cancel()
	wantError(t, "Set", await(t, "Set", result), context.Canceled)
}

func TestNoWriteGetsPastAFirstCapAfterSetLimitReturns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, disk := t.Context(), newDisk()
		tree := treeOf(t, unread(t, disk, func(*lattice.Tree) {}), "large")
		reads := hangReads(t, disk)
		limiting := start(func() error { return tree.SetLimit(ctx, lattice.DimensionKeys, 10_000) })
		synctest.Wait()
		syncs, write := occupyLog(t, disk, setter(ctx, tree, "during", "value"))
		reads.Heal()
		if synctest.Wait(); len(limiting) > 0 {
			t.Error("SetLimit returned ahead of a write that it did not judge")
		}
		syncs.Heal()
		must(t, <-write)
		must(t, <-limiting)
	})
}

func TestAWriteThatWaitsForACountFollowsItsAlias(t *testing.T) {
	t.Parallel()
	ctx, disk := t.Context(), newDisk()
	db := unread(t, disk, capAt(t, 10_000))
	must(t, db.SetAlias(ctx, "live", "large"))
	live, hang := treeOf(t, db, "live"), hangReads(t, disk)
	must(t, live.DeleteRange(ctx, lattice.Range{Prefix: "3"}))
	await(t, "the count to reach the disk", hang.Hit())
	result := start(setter(ctx, live, "3x", "value"))
	time.Sleep(10 * time.Millisecond) // It passes in either order, and means more in this one.
	must(t, db.SetAlias(ctx, "live", "empty"))
	must(t, await(t, "Set", result))
	wantValue(t, treeOf(t, db, "empty"), "3x", "value")
}

func TestAStreamOfRangeDeletesStarvesNoCount(t *testing.T) {
	t.Parallel()
	ctx, disk := t.Context(), newDisk()
	tree := treeOf(t, unread(t, disk, func(*lattice.Tree) {}), "large")
	disk.SetSyncDelay(time.Millisecond)
	deleting, stop := context.WithCancel(ctx)
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	for w := range 200 {
		running.Go(func() {
			for deleting.Err() == nil {
				_ = tree.DeleteRange(deleting, lattice.Range{Prefix: fmt.Sprintf("queue%d/", w)}) // It is only load.
			}
		})
	}
	capAt(t, 10_001)(tree)
	for range 20 {
		set(t, tree, "queue0/key", "value")
	}
	if u, err := tree.Usage(ctx); err != nil || u.Keys != 10_000 && u.Keys != 10_001 {
		t.Errorf("it has %d keys: %v", u.Keys, err)
	}
}

func TestMoreRangeDeletesThanCanBeFollowedEndInARecount(t *testing.T) {
	t.Parallel()
	ctx, disk := t.Context(), newDisk()
	db := unread(t, disk, capAt(t, 10_000))
	tree, hang := treeOf(t, db, "large"), hangReads(t, disk)
	must(t, tree.Override(func(o *lattice.TreeOptions) { o.Admission.CallBudget = 400 * time.Millisecond }))
	var running sync.WaitGroup
	for i := range 1500 {
		running.Go(func() {
			if err := tree.DeleteRange(ctx, lattice.Range{Prefix: fmt.Sprintf("%d%05d", i/1000, i%1000)}); err != nil && !lattice.IsRefusal(err) {
				t.Error(err)
			}
		})
	}
	running.Wait()
	hang.Heal()
	if n := recount(t, tree); n == 10_000 {
		t.Error("nothing was deleted")
	}
}
