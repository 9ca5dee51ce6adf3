package lattice_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/lattice-kv/lattice"
)

func wantOutcomeUnknown(t *testing.T, err, cause error) {
	t.Helper()
	if !errors.Is(err, lattice.ErrOutcomeUnknown) || !errors.Is(err, cause) || lattice.IsRefusal(err) {
		t.Errorf("got %v, want an unknown outcome caused by %v that is not a refusal", err, cause)
	}
}

func wantCancelledAlone(t *testing.T, what string, err error) {
	t.Helper()
	if !errors.Is(err, context.Canceled) || errors.Is(err, lattice.ErrOutcomeUnknown) {
		t.Errorf("%s: got %v, want the context's error alone", what, err)
	}
}

func TestCancelledWriteNeverLandsOrLandsInOrder(t *testing.T) {
	t.Parallel()
	disk := newDisk()
	db := open(t, small(disk))
	tree := treeOf(t, db, "a")

	syncingCtx, cancelSyncing := context.WithCancel(t.Context())
	hang, syncing := occupyLog(t, disk, func() error {
		return tree.SetMany(syncingCtx, []lattice.Entry{
			{Key: "contested", Value: []byte("older")},
			{Key: "syncing", Value: []byte("landed")},
		})
	})
	queuedCtx, cancelQueued := context.WithCancel(t.Context())
	queued := enqueue(t, db, setter(queuedCtx, tree, "queued", "never"))

	cancelQueued()
	wantCancelledAlone(t, "the queued write", await(t, "the queued write", queued))
	eventually(t, "the queue is empty", func() bool { return db.Stats().QueuedBytes == 0 })
	cancelSyncing()
	wantOutcomeUnknown(t, await(t, "the syncing write", syncing), context.Canceled)

	newer := enqueue(t, db, setter(t.Context(), tree, "contested", "newer"))
	hang.Heal()
	must(t, await(t, "the newer write", newer))

	for range 2 {
		tree := treeOf(t, db, "a")
		wantAbsent(t, tree, "queued")
		wantValue(t, tree, "syncing", "landed")
		wantValue(t, tree, "contested", "newer")
		db = reopen(t, db, small(disk))
	}
}

func TestCallsWithAnEndedContextDoNothing(t *testing.T) {
	t.Parallel()
	db, want := open(t, small(newDisk())), make(contents)
	want.write(t, db, setOne("a", "key", []byte("value")))
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	for name, err := range everyCall(ctx, db, treeOf(t, db, "a")) {
		wantCancelledAlone(t, name, err)
	}
	wantContents(t, db, want)
}

// everyCall makes each call that takes a context, and returns the errors by name.
func everyCall(ctx context.Context, db *lattice.DB, tree *lattice.Tree) map[string]error {
	return map[string]error{
		"Get":         errOf(tree.Get(ctx, "key")),
		"GetEntry":    errOf(tree.GetEntry(ctx, "key")),
		"GetMany":     errOf(tree.GetMany(ctx, []string{"key"})),
		"Scan":        errOf(collect(tree.Scan(ctx, lattice.Range{}))),
		"Trees":       errOf(db.Trees(ctx)),
		"Set":         tree.Set(ctx, "key", nil),
		"SetMany":     tree.SetMany(ctx, []lattice.Entry{{Key: "key"}}),
		"Delete":      tree.Delete(ctx, "key"),
		"DeleteRange": tree.DeleteRange(ctx, lattice.Range{}),
		"DropTree":    db.DropTree(ctx, tree.Name()),
	}
}

func TestScanEndsWithItsContext(t *testing.T) {
	t.Parallel()
	tree := treeOf(t, open(t, small(newDisk())), "a")
	must(t, tree.SetMany(t.Context(), numbered("k", 5000, 100, 1)))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var last error
	for _, err := range tree.Scan(ctx, lattice.Range{}) {
		if last != nil {
			t.Fatal("the scan went on after an error")
		}
		cancel()
		last = err
	}
	wantError(t, "the scan's last step", last, context.Canceled)
}

// Deadlines fall at every stage of a write here, and each caller overwrites its
// buffer the moment it has an answer.
func TestEveryAnswerToARacingCancellationIsTrue(t *testing.T) {
	t.Parallel()
	const writers, writes = 8, 120
	disk := newDisk()
	db := open(t, small(disk))
	tree := treeOf(t, db, "a")
	disk.SetSyncDelay(200 * time.Microsecond)

	var (
		mu      sync.Mutex
		want    = make(contents)
		running sync.WaitGroup
	)
	for writer := range writers {
		running.Go(func() {
			for i := range writes {
				key, seed, size := fmt.Sprint(writer, "/", i), uint64(writer*writes+i), 100
				if i%40 == writer {
					size = 300 * kib // in fragments
				}
				buffer := noise(seed, size)
				ctx, cancel := context.WithCancel(t.Context())
				timer := time.AfterFunc(time.Duration(i%40)*100*time.Microsecond, cancel)
				err := tree.Set(ctx, key, buffer)
				clear(buffer)
				timer.Stop()
				cancel()
				switch {
				case err == nil || errors.Is(err, lattice.ErrOutcomeUnknown):
					mu.Lock()
					setOne("a", key, noise(seed, size)).apply(want)
					mu.Unlock()
				case !errors.Is(err, context.Canceled) && !lattice.IsRefusal(err):
					t.Errorf("Set: %v", err)
				}
			}
		})
	}
	running.Wait()
	disk.SetSyncDelay(0)

	// The log works, so every unknown outcome lands ahead of this write.
	want.write(t, db, setOne("a", "last", nil))
	wantContents(t, db, want)
	wantContents(t, reopen(t, db, small(disk)), want)
}
