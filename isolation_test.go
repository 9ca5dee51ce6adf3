package lattice_test

import (
	"bytes"
	"context"
	"fmt"
	"iter"
	"maps"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lattice-kv/lattice"
	"github.com/lattice-kv/lattice/latticetest"
)

func TestWriteIsNeitherAcknowledgedNorReadBeforeItsSync(t *testing.T) {
	t.Parallel()
	disk, want := newDisk(), make(contents)
	db := open(t, small(disk))
	want.write(t, db, setOne("a", "key", []byte("old")))
	db = reopen(t, db, small(disk))

	for _, write := range []mutation{
		setOne("a", "key", []byte("new")),
		setMany("b", numbered("k", 10, 10, 1)),
		deleteRange("b", lattice.Range{From: "k00005"}),
		deleteOne("a", "key"),
		dropTree("b"),
	} {
		hang, result := occupyLog(t, disk, func() error { return write.run(t.Context(), db) })
		wantContents(t, db, want)
		if e, ok := want["a"]["key"]; ok {
			wantValue(t, treeOf(t, db, "a"), "key", string(e.Value))
		}
		if len(result) > 0 {
			t.Fatalf("%v returned %v during its sync", write, <-result)
		}
		hang.Heal()
		must(t, await(t, "the write", result))
		write.apply(want)
		wantContents(t, db, want)
		db = reopen(t, db, small(disk))
	}
}

func TestSmallWritePassesAHugeBatchOnItsWayToTheLog(t *testing.T) {
	t.Parallel()
	m := newMachine()
	opts := unhurried(m)
	opts.MemoryBudget = 64 * mib
	db, want := open(t, opts), make(contents)
	huge, quiet := setMany("huge", numbered("k", 64, 64*kib, 1)), setOne("quiet", "key", []byte("value"))

	// The log makes one sync for each turn that it is given.
	turns, syncing := make(chan struct{}), make(chan struct{}, 1)
	release := sync.OnceFunc(func() { close(turns) })
	defer release()
	m.before(func(c call) error {
		if c.verb == "sync" && syncKind(c) == "log" {
			select {
			case syncing <- struct{}{}:
			default:
			}
			<-turns
		}
		return nil
	})
	hugeResult := start(func() error { return huge.run(t.Context(), db) })
	await(t, "the huge batch to reach the log", syncing)
	quietResult := enqueue(t, db, func() error { return quiet.run(t.Context(), db) })
	turns <- struct{}{}
	await(t, "the log's second sync", syncing)
	turns <- struct{}{}

	must(t, await(t, "the small write", quietResult))
	quiet.apply(want)
	if len(hugeResult) > 0 {
		t.Fatalf("the huge batch returned first, with %v", <-hugeResult)
	}
	wantContents(t, db, want)
	wantContents(t, open(t, small(m.cutPower(100, 0))), want)

	release()
	must(t, await(t, "the huge batch", hugeResult))
	huge.apply(want)
	wantContents(t, db, want)
	wantContents(t, open(t, small(m.cutPower(0, 0))), want)
}

func TestReadersSeeWholeBatchesAndEveryAcknowledgedOne(t *testing.T) {
	t.Parallel()
	const rounds, width = 200, 40
	tree := treeOf(t, open(t, small(newDisk())), "a")
	keys := make([]string, width)
	for i := range keys {
		keys[i] = fmt.Sprintf("k%02d", i)
	}
	// Each batch fills every key with the number of its round.
	var acknowledged atomic.Int64
	write := func(round int) error {
		size := 200
		if round%10 == 9 {
			size = 10 * kib // in fragments
		}
		entries := make([]lattice.Entry, width)
		for i, key := range keys {
			entries[i] = lattice.Entry{Key: key, Value: bytes.Repeat([]byte{byte(round)}, size)}
		}
		return tree.SetMany(t.Context(), entries)
	}
	must(t, write(0))

	scan := func(r lattice.Range) (values [][]byte, err error) {
		entries, err := collect(tree.Scan(t.Context(), r))
		for _, e := range entries {
			values = append(values, e.Value)
		}
		return values, err
	}
	writing, stop := context.WithCancel(t.Context())
	var readers sync.WaitGroup
	defer readers.Wait()
	defer stop()
	for name, read := range map[string]func() ([][]byte, error){
		"Scan":         func() ([][]byte, error) { return scan(lattice.Range{}) },
		"reverse Scan": func() ([][]byte, error) { return scan(lattice.Range{Reverse: true}) },
		"GetMany": func() ([][]byte, error) {
			found, err := tree.GetMany(t.Context(), keys)
			return slices.Collect(maps.Values(found)), err
		},
	} {
		readers.Go(func() {
			var seen int64
			for more := true; more; runtime.Gosched() {
				more = writing.Err() == nil
				least := max(seen, acknowledged.Load())
				values, err := read()
				if err != nil || len(values) != width {
					t.Errorf("%s gave %d values and %v", name, len(values), err)
					return
				}
				if slices.ContainsFunc(values, func(v []byte) bool { return !bytes.Equal(v, values[0]) }) {
					t.Errorf("%s mixed two batches", name)
					return
				}
				if seen = int64(values[0][0]); seen < least {
					t.Errorf("%s gave round %d after round %d", name, seen, least)
					return
				}
			}
		})
	}
	for round := 1; round < rounds; round++ {
		must(t, write(round))
		acknowledged.Store(int64(round))
	}
}

func liveHeap() int64 {
	runtime.GC()
	runtime.GC() // The first only moves what pools hold to their victim caches.
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// This test measures the heap, so it runs alone and keeps its files on a real disk.
func TestStalledScansHoldNeitherWritersNorMemory(t *testing.T) {
	const budget, scans, width, valueBytes = 4 * mib, 40, 800, kib
	tree := treeOf(t, openDir(t, t.TempDir(), &lattice.Options{MemoryBudget: budget}), "a")
	round := func(i int) []lattice.Entry { return numbered("k", width, valueBytes, uint64(i)) }
	for i := range 8 {
		must(t, tree.SetMany(t.Context(), round(scans+i)))
	}
	before := liveHeap()

	// Each scan stalls on its first entry, with a different round still in memory.
	resume := make([]func() (lattice.Entry, error, bool), scans)
	for i := range resume {
		entries := round(i)
		must(t, tree.SetMany(t.Context(), entries))
		next, stop := iter.Pull2(tree.Scan(t.Context(), lattice.Range{Reverse: i%2 == 1}))
		defer stop()
		_, err, _ := next()
		must(t, err)
		resume[i] = next
	}
	must(t, tree.DeleteRange(t.Context(), lattice.Range{}))

	// Holding on to each scan's round would take about eight budgets.
	eventually(t, "the heap is within three budgets of where it began", func() bool { return liveHeap()-before < 3*budget })

	for i, next := range resume {
		want := round(i)
		if i%2 == 1 {
			slices.Reverse(want)
		}
		var got []lattice.Entry
		for e, err, ok := next(); ok; e, err, ok = next() {
			must(t, err)
			got = append(got, e)
		}
		if err := diffEntries(got, want[1:]); err != nil {
			t.Errorf("scan %d: %v", i, err)
		}
	}
}

func TestSpillThatFailsIsTriedAgain(t *testing.T) {
	onStage(t, nil, func(s *stage) {
		fault := s.disk.Fail(nil, latticetest.OpCreate, "scan-*")
		must(s.T, s.tree.SetMany(s.Context(), numbered("k", 100, 100, 0)))
		step := stallScan(s.T, s.tree)
		fillLog(s.T, s.tree, mib)
		<-fault.Hit()
		fault.Heal()
		s.pass(2 * time.Second)
		filesMatching(s.T, readFiles(s.T, s.disk, storeDir), "scan-*")
		must(s.T, step())
	})
}
