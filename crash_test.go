package lattice_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"iter"
	"path"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lattice-kv/lattice"
	"github.com/lattice-kv/lattice/latticetest"
)

var recoveryStride = flag.Int("crash.stride", effort(20, 90), "cut power again during the recovery from every nth power cut")

var errDisk = errors.New("input/output error")

// A workload is a short life of a store: creation, writes of every kind, a
// restart, enough overlapping tables for a compaction, and Close.
type workload struct {
	writes []mutation
	after  []contents // after[n] is the result of the first n writes

	acknowledged, begun atomic.Int64 // counts of writes
}

func newWorkload() *workload { return &workload{writes: script().writes, after: script().after} }

// script is the part that all workloads share.
var script = sync.OnceValue(func() *workload {
	w := &workload{after: []contents{{}}, writes: []mutation{
		setOne("a", "first", []byte("1")),
		setMany("b", numbered("k", 20, 500, 1)),
		setMany("a", numbered("k", 30, 10*kib, 2)), // in fragments, and enough for a table
		deleteRange("a", lattice.Range{From: "k00002", To: "k00028"}),
		setOne("b", "k00003", noise(3, 9*kib)),
		deleteOne("a", "first"),
		setMany("a", numbered("k", 300, kib, 4)),
		dropTree("b"),
		deleteRange("a", lattice.Range{From: "k00010"}),
		setOne("b", "again", []byte("2")),
		setMany("a", numbered("k", 5, 3*kib, 5)),
		setOne("a", "last", []byte("3")),
	}}
	for i, write := range w.writes {
		next := w.after[i].clone()
		write.apply(next)
		w.after = append(w.after, next)
	}
	return w
})

// lives returns the writes, split where the store is closed and reopened.
func (w *workload) lives() [][]mutation { return [][]mutation{w.writes[:5], w.writes[5:]} }

// unhurried returns options whose time limits a test cannot reach by pausing
// the store inside a file-system call.
func unhurried(m *machine) *lattice.Options {
	opts := small(m)
	opts.Admission = lattice.AdmissionOptions{DispatchTimeout: time.Hour, CallBudget: lattice.Forever}
	return opts
}

func (w *workload) run(ctx context.Context, m *machine) error {
	for _, writes := range w.lives() {
		db, err := lattice.Open(storeDir, unhurried(m))
		if err != nil {
			return err
		}
		for _, write := range writes {
			w.begun.Add(1)
			if err := write.run(ctx, db); err != nil {
				return errors.Join(err, db.Close())
			}
			w.acknowledged.Add(1)
		}
		if err := db.Close(); err != nil {
			return err
		}
	}
	return nil
}

// An outage is a machine after a power cut, with the least and the most writes
// of a workload that it may hold.
type outage struct {
	what        string
	machine     *machine
	least, most int64
}

func (w *workload) cutPower(m *machine, what string, percent int, seed uint64) outage {
	o := outage{what: fmt.Sprintf("power cut %s, keeping %d%% of unsynced data", what, percent)}
	o.least = w.acknowledged.Load()
	o.machine = m.cutPower(percent, seed)
	o.most = w.begun.Load()
	return o
}

// check requires that the store opens, holds whole writes in order with all
// acknowledged ones among them, and takes another.
func (w *workload) check(ctx context.Context, o outage) (err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("%s: %w", o.what, err)
		}
	}()
	db, err := lattice.Open(storeDir, unhurried(o.machine))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	got, err := dump(ctx, db)
	if err != nil {
		return err
	}
	if _, err := w.match(got, o.least, o.most); err != nil {
		return err
	}
	return setOne("a", "later", nil).run(ctx, db)
}

// match returns how many writes, from least to most, have got as their result.
func (w *workload) match(got contents, least, most int64) (int64, error) {
	var diffs []error
	for n := least; n <= most; n++ {
		diff := w.after[n].diff(got)
		if diff == nil {
			return n, nil
		}
		diffs = append(diffs, fmt.Errorf("not the first %d writes: %w", n, diff))
	}
	return 0, errors.Join(diffs...)
}

// eachCall runs work in the background and pauses it before each change that
// it makes to the machine, for as long as the loop's body runs.
func eachCall(t *testing.T, m *machine, work func() error) iter.Seq[call] {
	t.Helper()
	return func(yield func(call) bool) {
		calls, resume, ended := make(chan call), make(chan struct{}), make(chan struct{})
		m.before(func(c call) error {
			select {
			case calls <- c:
				select {
				case <-resume:
				case <-ended:
				}
			case <-ended:
			}
			return nil
		})
		finished := make(chan struct{})
		go func() {
			defer close(finished)
			if err := work(); err != nil {
				t.Error(err)
			}
		}()
		defer func() { close(ended); <-finished }()
		for {
			select {
			case c := <-calls:
				if !yield(c) {
					return
				}
				resume <- struct{}{}
			case <-finished:
				return
			}
		}
	}
}

func TestPowerCutAtAnyCallKeepsAcknowledgedWritesAndWholeBatches(t *testing.T) {
	t.Parallel()
	for _, percent := range effort([]int{0, 50, 100}, []int{50}) {
		t.Run(fmt.Sprint("unsynced", percent), func(t *testing.T) {
			t.Parallel()
			w, m := newWorkload(), newMachine()
			var cuts uint64
			for c := range eachCall(t, m, func() error { return w.run(t.Context(), m) }) {
				cuts++
				must(t, w.check(t.Context(), w.cutPower(m, "before "+c.String(), percent, cuts)))
			}
			must(t, w.check(t.Context(), w.cutPower(m, "after Close", percent, 0)))
			if cuts < uint64(2*len(w.writes)) {
				t.Errorf("only %d calls were seen", cuts)
			}
		})
	}
}

func TestPowerCutDuringRecoveryLosesNothingMore(t *testing.T) {
	t.Parallel()
	w, m := newWorkload(), newMachine()
	percents := []int{0, 50, 100}
	var (
		calls, cuts int
		outages     []outage
	)
	for c := range eachCall(t, m, func() error { return w.run(t.Context(), m) }) {
		if calls++; calls%*recoveryStride == 0 {
			outages = append(outages, w.cutPower(m, "before "+c.String(), percents[len(outages)%3], uint64(calls)))
		}
	}
	for _, first := range outages {
		recoverStore := func() error {
			db, err := lattice.Open(storeDir, unhurried(first.machine))
			if err != nil {
				return fmt.Errorf("%s: %w", first.what, err)
			}
			return db.Close()
		}
		for c := range eachCall(t, first.machine, recoverStore) {
			cuts++
			second, percent := first, percents[cuts%3]
			second.what += fmt.Sprintf(", and again before %v, keeping %d%%", c, percent)
			second.machine = first.machine.cutPower(percent, uint64(cuts))
			must(t, w.check(t.Context(), second))
		}
	}
	if cuts == 0 {
		t.Error("no recovery was interrupted")
	}
}

// syncKind sorts the syncs of a store by what they make durable.
func syncKind(c call) string {
	switch dir := path.Base(path.Dir(c.path)); {
	case c.isDir:
		return "directory"
	case strings.HasPrefix(path.Base(c.path), "MANIFEST"):
		return "manifest"
	case dir == "log" || dir == "scratch" || dir == "tables":
		return dir
	}
	return "format"
}

func TestNoAcknowledgementRestsOnAFailedSync(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"log", "scratch", "tables", "manifest", "directory", "format"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			n := int64(1)
			for runWithFailedSync(t, kind, n) {
				n++
			}
			if n == 1 {
				t.Error("the workload made no such sync")
			}
		})
	}
}

// runWithFailedSync runs the workload with the nth sync of a kind failing, and
// reports whether there were that many.
func runWithFailedSync(t *testing.T, kind string, n int64) bool {
	t.Helper()
	w, m := newWorkload(), newMachine()
	var (
		seen   atomic.Int64
		failed atomic.Pointer[call]
	)
	m.before(func(c call) error {
		if c.verb == "sync" && syncKind(c) == kind && seen.Add(1) == n {
			failed.Store(&c)
			return errDisk
		}
		return nil
	})
	// The failure may be reported by whichever call meets it, but only once.
	excused := false
	excuse := func(err error) {
		t.Helper()
		if excused || failed.Load() == nil {
			t.Fatalf("with %s sync %d failing (%v): %v", kind, n, failed.Load(), err)
		}
		excused = true
	}
	check := func(when string) {
		t.Helper()
		if c := failed.Load(); c != nil {
			must(t, w.check(t.Context(), w.cutPower(m, fmt.Sprintf("%s, after %s sync %d (%v) failed", when, kind, n, c), 0, 0)))
		}
	}

	opts := small(m)
	opts.Saturation.RecoveryWindow = time.Millisecond
	live := func(writes []mutation) {
		db, err := lattice.Open(storeDir, opts)
		if err != nil {
			excuse(err)
			wantError(t, "Open", err, errDisk)
			db = open(t, opts)
		}
		defer func() { _ = db.Close() }() // in case the test fails first
		checked := false
		for _, write := range writes {
			begun := w.begun.Add(1)
			err := write.run(t.Context(), db)
			if errors.Is(err, lattice.ErrOutcomeUnknown) {
				// It is not sent again: it must land before the next one.
				excuse(err)
				awaitState(t, treeOf(t, db, write.tree), lattice.Healthy)
				continue
			}
			must(t, err)
			w.acknowledged.Store(begun)
			if !checked && failed.Load() != nil {
				checked = true
				check("at the next acknowledgement")
			}
		}
		if err := db.Close(); err != nil {
			excuse(err)
		}
		check("after Close")
	}
	for _, writes := range w.lives() {
		live(writes)
	}
	return failed.Load() != nil
}

// A process that dies in a failing sync leaves files that the next one can read
// although the disk does not have them. Once served, they must not be lost.
func TestWhatIsServedAfterAProcessDiesSurvivesAPowerCut(t *testing.T) {
	t.Parallel()
	// Close keeps trying a dead disk for a while, so all the runs are brought
	// that far before any is waited for.
	var deaths []*death
	for {
		d := runUntilDeath(t, int64(len(deaths))+1)
		if d == nil {
			break
		}
		deaths = append(deaths, d)
	}
	if len(deaths) == 0 {
		t.Error("no process died")
	}
	for _, d := range deaths {
		_ = await(t, "Close", d.ended) // It may well report the dead disk.
		if err := d.check(t.Context()); err != nil {
			t.Errorf("after %v: %v", d.cause, err)
		}
	}
}

type death struct {
	workload *workload
	machine  *machine
	cause    error
	ended    <-chan error
}

// runUntilDeath runs the workload with its nth sync and every later call
// failing. It returns nil if there were not that many.
func runUntilDeath(t *testing.T, n int64) *death {
	t.Helper()
	d := &death{workload: newWorkload(), machine: newMachine()}
	ctx, die := context.WithCancelCause(t.Context())
	defer die(nil)
	var syncs atomic.Int64
	d.machine.before(func(c call) error {
		if c.verb == "sync" && syncs.Add(1) == n {
			die(fmt.Errorf("death in sync %d (%v)", n, c))
		}
		if syncs.Load() >= n {
			return errDisk
		}
		return nil
	})
	d.ended = start(func() error { return d.workload.run(ctx, d.machine) })
	eventually(t, "the process dies or ends", func() bool { return ctx.Err() != nil || len(d.ended) > 0 })
	if d.cause = context.Cause(ctx); d.cause == nil {
		must(t, <-d.ended)
		return nil
	}
	return d
}

func (d *death) check(ctx context.Context) (err error) {
	d.machine.before(func(call) error { return nil })
	db, err := lattice.Open(storeDir, unhurried(d.machine))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	served, err := dump(ctx, db)
	if err != nil {
		return err
	}
	w := d.workload
	held, err := w.match(served, w.acknowledged.Load(), w.begun.Load())
	if err != nil {
		return err
	}
	return w.check(ctx, outage{what: "power cut", machine: d.machine.cutPower(0, 0), least: held, most: held})
}

func TestRecoveryFollowsTheBacklogAndNotTheData(t *testing.T) {
	t.Parallel()
	const budget, dataBytes = lattice.MinMemoryBudget, 32 * mib
	m := newMachine()
	disk := latticetest.NewDisk(m)
	opts := small(disk)
	db := open(t, opts)
	want := make(contents)
	for i := range uint64(dataBytes / (128 * kib)) {
		want.write(t, db, setMany("a", numbered(fmt.Sprintf("%04d/", i), 32, 4*kib, i)))
	}

	// With no tables being written, the backlog grows until writes are refused.
	opts.Admission.CallBudget = 300 * time.Millisecond
	db = reopen(t, db, opts)
	hangBackground(t, disk)
	for i := uint64(0); ; i++ {
		write := setMany("a", numbered(fmt.Sprintf("backlog%04d/", i), 8, 4*kib, i))
		err := write.run(t.Context(), db)
		if lattice.IsRefusal(err) {
			break
		}
		must(t, err)
		write.apply(want)
		if i*32*kib > 2*budget {
			t.Fatal("the backlog has passed twice the memory budget")
		}
	}

	restarted := m.cutPower(0, 0)
	logBytes := 0
	for _, data := range readFiles(t, restarted, storeDir+"/log") {
		logBytes += len(data)
	}
	if logBytes > dataBytes/4 {
		t.Errorf("the log holds %d bytes, for %d bytes of data", logBytes, dataBytes)
	}
	restarted.bytesRead.Store(0)
	db = open(t, small(restarted))
	if read := restarted.bytesRead.Load(); read > dataBytes/2 {
		t.Errorf("Open read %d bytes, for %d bytes of data", read, dataBytes)
	}
	if recent := db.Stats().RecentBytes; recent > budget {
		t.Errorf("Open left %d bytes of recent writes, on a budget of %d", recent, budget)
	}
	wantContents(t, db, want)
}
