package lattice_test

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/lattice-kv/lattice"
)

func TestCallersMayOverwriteWhatTheyPassedOrWereGiven(t *testing.T) {
	t.Parallel()
	disk, want := newDisk(), make(contents)
	db := open(t, small(disk))
	for i, size := range []int{10, 4 * kib, 200 * kib} {
		prefix := strings.Repeat("k", i+1)
		setMany("a", numbered(prefix, 3, size, 1)).apply(want)
		entries := numbered(prefix, 3, size, 1)
		tree := treeOf(t, db, "a")
		must(t, tree.Set(t.Context(), entries[0].Key, entries[0].Value))
		must(t, tree.SetMany(t.Context(), entries[1:]))
		scribble(entries)
	}

	for range 2 { // from recent writes, then from tables
		tree := treeOf(t, db, "a")
		given, err := collect(tree.Scan(t.Context(), lattice.Range{}))
		must(t, err)
		for key := range want["a"] {
			value, err := tree.Get(t.Context(), key)
			must(t, err)
			entry, err := tree.GetEntry(t.Context(), key)
			must(t, err)
			found, err := tree.GetMany(t.Context(), []string{key})
			must(t, err)
			given = append(given, entry, lattice.Entry{Value: value}, lattice.Entry{Value: found[key]})
		}
		scribble(given)
		wantContents(t, db, want)
		db = reopen(t, db, small(disk))
	}
}

func scribble(entries []lattice.Entry) {
	for _, e := range entries {
		clear(e.Value)
	}
	clear(entries)
}

func TestAppendingToOneResultLeavesTheOthersAlone(t *testing.T) {
	t.Parallel()
	tree, want := treeOf(t, open(t, small(newDisk())), "a"), numbered("k", 20, 10, 1)
	must(t, tree.SetMany(t.Context(), want))
	scanned, err := collect(tree.Scan(t.Context(), lattice.Range{}))
	must(t, err)
	found, err := tree.GetMany(t.Context(), []string{want[0].Key, want[1].Key, want[2].Key})
	must(t, err)

	for _, e := range scanned {
		clear(e.Value[len(e.Value):cap(e.Value)])
	}
	for _, value := range found {
		clear(value[len(value):cap(value)])
	}
	must(t, diffEntries(scanned, want))
	for _, e := range want[:3] {
		must(t, diffEntry(lattice.Entry{Key: e.Key, Value: found[e.Key]}, e))
	}
}

func TestCancelledCallerMayOverwriteWhatItPassed(t *testing.T) {
	t.Parallel()
	for name, size := range map[string]int{"one record": 10, "fragments": 64 * kib} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			disk, want := newDisk(), make(contents)
			db := open(t, small(disk))
			tree := treeOf(t, db, "a")
			entries := numbered("k", 32, size, 1)
			ctx, cancel := context.WithCancel(t.Context())
			hang, result := occupyLog(t, disk, func() error { return tree.SetMany(ctx, entries) })
			cancel()
			err := await(t, "the cancelled write", result)
			scribble(entries)
			hang.Heal()

			// A batch in fragments is not sequenced until its last one.
			wantError(t, "the cancelled write", err, context.Canceled)
			if errors.Is(err, lattice.ErrOutcomeUnknown) {
				setMany("a", numbered("k", 32, size, 1)).apply(want)
			}
			want.write(t, db, setOne("a", "later", nil))
			wantContents(t, db, want)
			wantContents(t, reopen(t, db, small(disk)), want)
		})
	}
}

// The tests run here meet failures that Pebble, left to itself, prints or exits on.
func TestNothingIsPrinted(t *testing.T) {
	t.Parallel()
	tests := []string{
		"TestFailingLogSaturatesEveryTreeUntilItWorksAgain",
		"TestWritesResumeWhenTablesCanBeWrittenAgain",
		"TestFlippedBitIsReportedWithItsFileOrHarmless",
	}
	self, err := os.Executable()
	must(t, err)
	cmd := exec.CommandContext(t.Context(), self, "-test.run=^("+strings.Join(tests, "|")+")$", "-damage.flips=15")
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	for line := range strings.Lines(string(output)) {
		if line != "PASS\n" && !strings.HasPrefix(line, "coverage:") {
			t.Errorf("printed %q", line)
		}
	}
}
