package lattice_test

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/lattice-kv/lattice"
)

func wantTooLarge(t *testing.T, what string, err error, limit int) {
	t.Helper()
	if !errors.Is(err, lattice.ErrTooLarge) || !strings.Contains(err.Error(), fmt.Sprint(limit)) {
		t.Errorf("%s: got %v, want ErrTooLarge naming the limit of %d", what, err, limit)
	}
}

func TestLimitsHaveTheirDocumentedValues(t *testing.T) {
	t.Parallel()
	got := [...]int{lattice.MaxKeySize, lattice.MaxValueSize, lattice.MaxBatchSize, lattice.MaxBatchEntries, lattice.MaxNameSize}
	if want := [...]int{32 * kib, 16 * mib, 32 * mib, 1_000_000, 255}; got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

// fullBatch returns a batch of exactly MaxBatchSize whose first value is
// exactly MaxValueSize.
func fullBatch() []lattice.Entry {
	value := make([]byte, lattice.MaxValueSize)
	for i := 0; i < len(value); i += 1000 {
		value[i] = byte(i / 1000)
	}
	return []lattice.Entry{{Key: "a", Value: value}, {Key: "b", Value: value[2:]}}
}

func TestWritesAtEachLimitPassOnTheSmallestBudget(t *testing.T) {
	t.Parallel()
	for name, write := range map[string]func() mutation{
		"key":             func() mutation { return setOne("a", strings.Repeat("\xff", lattice.MaxKeySize), []byte("value")) },
		"name":            func() mutation { return setOne(strings.Repeat("n", lattice.MaxNameSize), "key", []byte("value")) },
		"value and batch": func() mutation { return setMany("a", fullBatch()) },
		"entries": func() mutation {
			entries := make([]lattice.Entry, lattice.MaxBatchEntries)
			entries[len(entries)-1] = lattice.Entry{Key: "last", Value: []byte("value")}
			return setMany("a", entries)
		},
	} {
		t.Run(name, func(t *testing.T) {
			dir, want := t.TempDir(), make(contents)
			opts := small(nil)
			opts.Admission = lattice.AdmissionOptions{DispatchTimeout: patience, CallBudget: lattice.Forever}
			db := openDir(t, dir, opts)
			want.write(t, db, write())
			wantContents(t, db, want)
			must(t, db.Close())
			wantContents(t, openDir(t, dir, opts), want)
		})
	}
}

func TestWritesPastALimitAreRefusedAtOnce(t *testing.T) {
	t.Parallel()
	disk := newDisk()
	db := open(t, small(disk))
	tree, ctx := treeOf(t, db, "a"), t.Context()
	hang := hangLog(t, disk) // None of these may wait for the log.

	key, value := strings.Repeat("k", lattice.MaxKeySize+1), make([]byte, lattice.MaxValueSize+1)
	wantTooLarge(t, "Set of a long key", tree.Set(ctx, key, nil), lattice.MaxKeySize)
	wantTooLarge(t, "Delete of a long key", tree.Delete(ctx, key), lattice.MaxKeySize)
	wantTooLarge(t, "DeleteRange with a long bound", tree.DeleteRange(ctx, lattice.Range{To: key}), lattice.MaxKeySize)
	wantTooLarge(t, "Set of a long value", tree.Set(ctx, "key", value), lattice.MaxValueSize)
	wantTooLarge(t, "SetMany with a long key", tree.SetMany(ctx, []lattice.Entry{{Key: "fine"}, {Key: key}}), lattice.MaxKeySize)
	wantTooLarge(t, "SetMany with a long value", tree.SetMany(ctx, []lattice.Entry{{Key: "fine"}, {Value: value}}), lattice.MaxValueSize)
	wantTooLarge(t, "one byte too many", tree.SetMany(ctx, append(fullBatch(), lattice.Entry{Key: "c"})), lattice.MaxBatchSize)
	wantTooLarge(t, "one entry too many", tree.SetMany(ctx, make([]lattice.Entry, lattice.MaxBatchEntries+1)), lattice.MaxBatchEntries)
	wantTooLarge(t, "a long name", errOf(db.Tree(strings.Repeat("n", lattice.MaxNameSize+1))), lattice.MaxNameSize)

	hang.Heal()
	wantContents(t, db, contents{})
}

func TestTreeNames(t *testing.T) {
	t.Parallel()
	db, want := open(t, small(newDisk())), make(contents)
	for _, name := range []string{"", "t/", "t/tenant/tree", "a\x00b", "line\n", "\x7f", "\u0085", "\xff", "caf\xc3"} {
		wantError(t, fmt.Sprintf("Tree(%q)", name), errOf(db.Tree(name)), lattice.ErrInvalid)
		wantError(t, fmt.Sprintf("DropTree(%q)", name), db.DropTree(t.Context(), name), lattice.ErrInvalid)
	}
	for _, name := range []string{"t", "T/a", "at/a", "a b", "../a", "日本語", "\ufffd"} {
		if got := treeOf(t, db, name).Name(); got != name {
			t.Errorf("Name = %q, want %q", got, name)
		}
		want.write(t, db, setOne(name, "key", []byte(name)))
	}
	wantContents(t, db, want)
}

func TestTreeExistsFromItsFirstSetUntilItIsDropped(t *testing.T) {
	t.Parallel()
	db := open(t, small(newDisk()))
	tree, want := treeOf(t, db, "a"), make(contents)
	wantAbsent(t, tree, "key")
	want.write(t, db, deleteOne("a", "key"), deleteRange("a", lattice.Range{}), dropTree("a"))
	wantContents(t, db, contents{})

	want.write(t, db, setOne("a", "key", nil), deleteOne("a", "key"))
	wantContents(t, db, contents{"a": nil})

	want.write(t, db, setOne("a", "old", nil), dropTree("a"), dropTree("a"))
	wantContents(t, db, contents{})

	set(t, tree, "new", "value") // through a handle from before the drop
	wantContents(t, db, contents{"a": {"new": {Key: "new", Value: []byte("value")}}})
}

func TestTenThousandTrees(t *testing.T) {
	t.Parallel()
	const trees, writers = 10_000, 16
	opts := small(newDisk())
	opts.MemoryBudget = 4 * mib
	db, want := open(t, opts), make(contents)
	var running sync.WaitGroup
	for writer := range writers {
		var writes []mutation
		for i := writer; i < trees; i += writers {
			name := fmt.Sprint("tree", i)
			writes = append(writes, setOne(name, "key", []byte(name)))
			writes[len(writes)-1].apply(want)
		}
		running.Go(func() {
			for _, write := range writes {
				if err := write.run(t.Context(), db); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	running.Wait()
	want.write(t, db, dropTree("tree1"), dropTree("tree5000"))
	wantContents(t, db, want)
	wantContents(t, reopen(t, db, opts), want)
}

// This test measures the heap, so it runs alone and keeps its files on a real disk.
func TestDataManyTimesTheBudget(t *testing.T) {
	const budget, batches, width = 2 * mib, 400, 100
	dir, opts := t.TempDir(), &lattice.Options{MemoryBudget: budget}
	// Every batch is spread over the whole key space, so all tables overlap.
	key := func(batch, i int) string { return fmt.Sprintf("%03d/%03d", i, batch) }
	value := func(batch, i int) []byte { return noise(uint64(batch*width+i), kib) }

	before := liveHeap()
	db := openDir(t, dir, opts)
	tree := treeOf(t, db, "a")
	for batch := range batches {
		entries := make([]lattice.Entry, width)
		for i := range entries {
			entries[i] = lattice.Entry{Key: key(batch, i), Value: value(batch, i)}
		}
		must(t, tree.SetMany(t.Context(), entries))
	}
	eventually(t, "the heap is far smaller than the data", func() bool { return liveHeap()-before < 5*budget })

	must(t, db.Close())
	tree = treeOf(t, openDir(t, dir, opts), "a")
	n := 0
	for e, err := range tree.Scan(t.Context(), lattice.Range{}) {
		must(t, err)
		batch, i := n%batches, n/batches
		must(t, diffEntry(e, lattice.Entry{Key: key(batch, i), Value: value(batch, i)}))
		if n++; n%97 == 0 {
			wantValue(t, tree, e.Key, string(e.Value))
		}
	}
	if n != batches*width {
		t.Errorf("scanned %d entries, want %d", n, batches*width)
	}
}
