package lattice_test

import (
	"errors"
	"fmt"
	"iter"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/lattice-kv/lattice"
	"github.com/lattice-kv/lattice/latticetest"
)

func TestEverythingAfterCloseIsErrClosed(t *testing.T) {
	t.Parallel()
	db := open(t, small(newDisk()))
	tree := treeOf(t, db, "a")
	set(t, tree, "key", "value")
	madeEarlier := tree.Scan(t.Context(), lattice.Range{})
	must(t, db.Close())

	calls := everyCall(t.Context(), db, tree)
	calls["Close"] = db.Close()
	calls["Tree"] = errOf(db.Tree("b"))
	calls["a scan made before Close"] = errOf(collect(madeEarlier))
	for name, err := range calls {
		wantError(t, name, err, lattice.ErrClosed)
	}
	if stats := db.Stats(); stats.QueuedBytes != 0 || stats.Compacting {
		t.Errorf("Stats = %+v", stats)
	}
	tree.State() // must not panic
}

// stallScan returns the next step of a scan that has given its first entry.
func stallScan(t *testing.T, tree *lattice.Tree) (step func() error) {
	t.Helper()
	next, stop := iter.Pull2(tree.Scan(t.Context(), lattice.Range{}))
	t.Cleanup(stop)
	step = func() error {
		_, err, _ := next()
		return err
	}
	must(t, step())
	return step
}

func TestCloseOnAHungDiskSaysSoAndKeepsTheLock(t *testing.T) {
	t.Parallel()
	disk, want := newDisk(), make(contents)
	opts := small(disk)
	db := open(t, opts)
	want.write(t, db, setMany("a", numbered("k", 100, 100, 1)))
	opts.Admission = lattice.AdmissionOptions{DispatchTimeout: 200 * time.Millisecond, WaitBudget: lattice.Forever, CallBudget: lattice.Forever}
	db = reopen(t, db, opts)
	tree := treeOf(t, db, "a")

	scanStep := stallScan(t, tree)
	// The stuck write changes no value, so it does not matter whether it lands.
	hang, stuck := occupyLog(t, disk, setter(t.Context(), tree, "k00000", string(want["a"]["k00000"].Value)))
	var parked []<-chan error
	for i := range 10 {
		parked = append(parked, enqueue(t, db, setter(t.Context(), tree, fmt.Sprint("parked", i), "value")))
	}

	if err := await(t, "Close", start(db.Close)); err == nil || errors.Is(err, lattice.ErrClosed) {
		t.Errorf("Close = %v, want an error about the stuck disk", err)
	}
	wantError(t, "the second Close", await(t, "the second Close", start(db.Close)), lattice.ErrClosed)
	wantError(t, "the stuck write", await(t, "the stuck write", stuck), lattice.ErrOutcomeUnknown)
	for _, result := range parked {
		if err := await(t, "a parked write", result); !errors.Is(err, lattice.ErrClosed) || errors.Is(err, lattice.ErrOutcomeUnknown) {
			t.Errorf("a parked write: got %v, want ErrClosed alone", err)
		}
	}
	wantError(t, "the open scan", scanStep(), lattice.ErrClosed)
	wantError(t, "Open", errOf(lattice.Open(storeDir, small(disk))), lattice.ErrLocked)

	hang.Heal()
	wantContents(t, openOnceUnlocked(t, disk), want)
}

func TestCloseWithBackgroundWritesHungLosesNothing(t *testing.T) {
	t.Parallel()
	disk, want := newDisk(), make(contents)
	opts := small(disk)
	opts.Admission.DispatchTimeout = time.Second
	db := open(t, opts)
	hang := hangBackground(t, disk)
	want.write(t, db, setMany("a", numbered("k", 100, 100, 1)))

	if err := await(t, "Close", start(db.Close)); err == nil {
		t.Error("Close returned nil with a write still stuck")
	}
	wantError(t, "Open", errOf(lattice.Open(storeDir, small(disk))), lattice.ErrLocked)
	hang.Heal()
	wantContents(t, openOnceUnlocked(t, disk), want)
}

func openOnceUnlocked(t *testing.T, disk *latticetest.Disk) *lattice.DB {
	t.Helper()
	var (
		db  *lattice.DB
		err error
	)
	eventually(t, "the lock is released", func() bool {
		db, err = lattice.Open(storeDir, small(disk))
		return !errors.Is(err, lattice.ErrLocked)
	})
	must(t, err)
	t.Cleanup(func() { must(t, db.Close()) })
	return db
}

// This test counts goroutines, so it runs alone.
func TestCloseAmidTrafficAnswersTrulyAndLeavesNoGoroutine(t *testing.T) {
	running := goleak.IgnoreCurrent()
	disk := newDisk()
	for round := range 8 {
		t.Run(fmt.Sprint(round), func(t *testing.T) { closeAmidTraffic(t, disk, fmt.Sprint("tree", round)) })
	}
	goleak.VerifyNone(t, running)
}

func closeAmidTraffic(t *testing.T, disk *latticetest.Disk, name string) {
	t.Helper()
	db := open(t, small(disk))
	tree := treeOf(t, db, name)
	must(t, tree.SetMany(t.Context(), numbered("k", 10, 10, 1)))
	scanStep := stallScan(t, tree)

	var (
		mu      sync.Mutex
		answers = make(map[string]error)
		callers sync.WaitGroup
	)
	value := noise(1, 4*kib)
	for caller := range 4 {
		callers.Go(func() {
			for i, err := 0, error(nil); err == nil; i++ {
				key := fmt.Sprint(caller, "/", i)
				err = tree.Set(t.Context(), key, value)
				mu.Lock()
				answers[key] = err
				mu.Unlock()
			}
		})
	}
	callers.Go(func() {
		var err error
		for err == nil {
			err = errors.Join(errOf(tree.Get(t.Context(), "k00001")), errOf(collect(tree.Scan(t.Context(), lattice.Range{Prefix: "k"}))))
			db.Stats()
		}
		wantError(t, "a read", err, lattice.ErrClosed)
	})
	eventually(t, "tables are being written", func() bool {
		mu.Lock()
		defer mu.Unlock()
		return len(answers) > 100
	})

	first, second := start(db.Close), start(db.Close)
	a, b := await(t, "Close", first), await(t, "Close", second)
	if (a == nil) == (b == nil) || !errors.Is(errors.Join(a, b), lattice.ErrClosed) {
		t.Errorf("two Closes returned %v and %v, want nil and ErrClosed", a, b)
	}
	callers.Wait()
	wantError(t, "the open scan", scanStep(), lattice.ErrClosed)

	tree = treeOf(t, open(t, small(disk)), name)
	for key, err := range answers {
		switch {
		case err == nil:
			wantValue(t, tree, key, string(value))
		case !errors.Is(err, lattice.ErrOutcomeUnknown):
			wantError(t, "a write", err, lattice.ErrClosed)
			wantAbsent(t, tree, key)
		}
	}
}
