package lattice_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/iotest"
	"testing/synctest"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/lattice-kv/lattice"
	"github.com/lattice-kv/lattice/crdt"
)

func restoreOn(ctx context.Context, disk vfs.FS, r io.Reader) error {
	return errOf(lattice.Restore(ctx, r, storeDir, small(disk)))
}

func wantNoFiles(t *testing.T, disk vfs.FS) {
	t.Helper()
	if names, err := disk.List(""); len(names) > 0 || err != nil {
		t.Fatalf("left behind: %q, %v", slices.Sorted(maps.Keys(readFiles(t, disk, names[0]))), err)
	}
}

// severalTables returns a backup that a small budget restores in three runs, and its inventory.
func severalTables(t *testing.T) (file []byte, want []string) {
	t.Helper()
	db := open(t, patient(small(vfs.NewMem())))
	must(t, treeOf(t, db, "a").SetMany(t.Context(), numbered("k", 2500, lattice.MinMemoryBudget/16/1000, 0)))
	return backupOf(t, db), inventory(t, db)
}

func TestRestoredStoreRejectsWhatCameFromTheAbandonedFuture(t *testing.T) {
	t.Parallel()
	ctx, source := t.Context(), open(t, small(vfs.NewMem()))
	tree := treeOf(t, source, "a")
	behind := cursorOf(t, tree, "behind")
	set(t, tree, "key", "past")
	must(t, errOf(tree.Counter("count").Add(ctx, 1)))
	level := cursorOf(t, tree, "level")
	file := backupOf(t, source)

	set(t, tree, "key", "future")
	future, err := tree.GetEntry(ctx, "key")
	must(t, err)
	batch := wantFeed(t, level, "set key future")[0]
	must(t, behind.Commit(ctx, batch))
	must(t, errOf(tree.Counter("count").Add(ctx, 10)))
	futureCount, err := tree.Counter("count").State(ctx)
	must(t, err)

	tree = treeOf(t, restored(t, file), "a")
	behind, level = cursorOf(t, tree, "behind"), cursorOf(t, tree, "level")
	set(t, tree, "key", "present")
	present, err := tree.GetEntry(ctx, "key")
	must(t, err)
	future.Version.Clock = present.Version.Clock // The two clocks may meet.
	wantError(t, "SetIfVersion", errOf(tree.SetIfVersion(ctx, "key", nil, future.Version)), lattice.ErrVersionMismatch)
	must(t, errOf(tree.SetIfVersion(ctx, "key", []byte("again"), present.Version)))

	wantError(t, "Commit", level.Commit(ctx, batch), lattice.ErrInvalid)
	wantFeed(t, level, "set key present; set key again")
	wantError(t, "Commit across a gap", behind.Commit(ctx, batch), lattice.ErrInvalid)
	wantError(t, "a cursor that was behind", errOf(readFeed(t, behind)), lattice.ErrCursorGap)
	must(t, behind.Reset(ctx))
	set(t, tree, "key", "reset")
	wantFeed(t, behind, "set key reset")

	// Each line of history is a replica of its own, so neither hides the other.
	must(t, errOf(tree.Counter("count").Add(ctx, 100)))
	must(t, tree.ApplyDelta(ctx, "count", crdt.Merge(futureCount)))
	count, err := tree.Counter("count").Value(ctx)
	must(t, err)
	wantEqual(t, "the merged count", count, 111)
}

func TestRestoredStoreCarriesOnWhereItsSourceWas(t *testing.T) {
	t.Parallel()
	file := backupOf(t, furnished(t))
	synctest.Test(t, func(t *testing.T) { // where the wall clock is decades behind the versions
		ctx, opts := t.Context(), small(vfs.NewMem())
		must(t, restoreOn(ctx, opts.FS, bytes.NewReader(file)))
		db := open(t, opts)
		acme := tenantNamed(t, db, "acme")
		plain, typed := treeIn(t, acme, "ours-alias"), treeIn(t, acme, "ours-typed")

		old, err := plain.GetEntry(ctx, "ours-")
		must(t, err)
		version, err := plain.SetIfVersion(ctx, "ours-", nil, old.Version)
		must(t, err)
		wantEqual(t, "the order of versions", version.Compare(old.Version), 1)

		count, err := typed.Counter("ours-counter").Add(ctx, 7, lattice.RequestID("ours-request"))
		must(t, err)
		wantEqual(t, "a repeated request's count", count, 7)
		count, err = plain.BulkAppendChunk(ctx, "ours-load", 0, nil)
		must(t, err)
		wantEqual(t, "a load's count", count, 3)

		must(t, acme.SetLimit(ctx, lattice.DimensionKeys, usageOf(t, acme).Keys+1))
		set(t, treeIn(t, acme, "new"), "last", "")
		wantError(t, "a Set past the cap", plain.Set(ctx, "more", nil), lattice.ErrQuotaExceeded)
		wantError(t, "a Set while paused", treeIn(t, tenantNamed(t, db, "acme2"), "a").Set(ctx, "key", nil), lattice.ErrPaused)

		want := inventory(t, db)
		wantInventory(t, reopen(t, db, opts), want)
	})
}

func TestRestoreTakesOnlyAnEmptyDirectory(t *testing.T) {
	t.Parallel()
	file := backupOf(t, open(t, small(vfs.NewMem())))
	restore := func(dir string) error { return errOf(lattice.Restore(t.Context(), bytes.NewReader(file), dir, nil)) }
	refuse := func(dir string) {
		t.Helper()
		before := readFiles(t, vfs.Default, dir)
		wantError(t, "Restore", restore(dir), fs.ErrExist)
		if !maps.EqualFunc(before, readFiles(t, vfs.Default, dir), bytes.Equal) {
			t.Error("the directory was changed")
		}
	}
	for _, name := range []string{".hidden", "log", "tables"} {
		dir := t.TempDir()
		must(t, os.WriteFile(filepath.Join(dir, name), []byte("mine"), 0o600))
		refuse(dir)
	}
	mount := t.TempDir()
	must(t, os.Mkdir(filepath.Join(mount, "lost+found"), 0o700))
	must(t, restore(mount))
	refuse(mount)
	wantError(t, "Restore with no directory", restore(""), lattice.ErrInvalid)
}

// A pause is a reader that has nothing, and runs some code when it is asked.
type pause func()

func (p pause) Read([]byte) (int, error) {
	p()
	return 0, io.EOF
}

func withMiddle(file []byte, middle io.Reader) io.Reader {
	return io.MultiReader(bytes.NewReader(file[:len(file)/2]), middle, bytes.NewReader(file[len(file)/2:]))
}

func TestStoppedRestoreLeavesNothing(t *testing.T) {
	t.Parallel()
	file, _ := severalTables(t)
	ctx, cancel := context.WithCancel(t.Context())
	disk := newDisk()
	wantError(t, "a cancelled Restore", restoreOn(ctx, disk, withMiddle(file, pause(cancel))), context.Canceled)
	wantNoFiles(t, disk)
	wantError(t, "a Restore that cannot read", restoreOn(t.Context(), disk, withMiddle(file, iotest.ErrReader(errDisk))), errDisk)
	wantNoFiles(t, disk)
	disk.SetCapacity(100 * kib)
	wantError(t, "a Restore onto a small disk", restoreOn(t.Context(), disk, bytes.NewReader(file)), syscall.ENOSPC)
	wantNoFiles(t, disk)
}

func TestDirectoryIsNobodyElsesDuringARestore(t *testing.T) {
	t.Parallel()
	file, want := severalTables(t)
	disk := vfs.NewMem()
	must(t, restoreOn(t.Context(), disk, withMiddle(file, pause(func() {
		wantError(t, "Open", errOf(lattice.Open(storeDir, small(disk))), lattice.ErrCorrupt)
		wantError(t, "a second Restore", restoreOn(t.Context(), disk, bytes.NewReader(file)), lattice.ErrLocked)
	}))))
	wantInventory(t, open(t, small(disk)), want)
}

// wantWholeOrRestorable requires of a disk that it has all of a store, or else none and room for one.
func wantWholeOrRestorable(t *testing.T, disk vfs.FS, file []byte, want []string) (whole bool) {
	t.Helper()
	opts := small(disk)
	opts.MustExist = true
	db, err := lattice.Open(storeDir, opts)
	if whole = err == nil; !whole {
		must(t, restoreOn(t.Context(), disk, bytes.NewReader(file)))
		db = open(t, opts)
	}
	wantInventory(t, db, want)
	must(t, db.Close())
	return whole
}

func oneKey(t *testing.T) (file []byte, want []string) {
	t.Helper()
	db := open(t, small(vfs.NewMem()))
	set(t, treeOf(t, db, "a"), "key", "value")
	return backupOf(t, db), inventory(t, db)
}

func TestPowerCutAtAnyCallOfARestoreLeavesAllOrNothing(t *testing.T) {
	t.Parallel()
	file, want := oneKey(t)
	m, seed := newMachine(), uint64(0)
	for c := range eachCall(t, m, func() error { return restoreOn(t.Context(), m, bytes.NewReader(file)) }) {
		seed++
		// A kill is a cut that loses nothing.
		for _, percent := range effort([]int{0, 50, 100}, []int{50}) {
			t.Run(fmt.Sprint(c, " ", percent), func(t *testing.T) { wantWholeOrRestorable(t, m.cutPower(percent, seed), file, want) })
		}
	}
	wantEqual(t, "durable once Restore has returned", wantWholeOrRestorable(t, m.cutPower(0, 0), file, want), true)
}

func TestFailureOfAnyCallOfARestoreLeavesAllOrNothing(t *testing.T) {
	t.Parallel()
	file, want := oneKey(t)
	for n, reached := int64(1), true; reached; n++ {
		m := newMachine()
		var calls atomic.Int64
		m.before(func(c call) error {
			if calls.Add(1) == n {
				t.Log("failing", c)
				return &fs.PathError{Op: c.verb, Path: c.path, Err: errDisk}
			}
			return nil
		})
		err := restoreOn(t.Context(), m, bytes.NewReader(file))
		reached = calls.Swap(n) >= n
		if err != nil && !errors.Is(err, errDisk) {
			t.Errorf("the error is %v", err)
		}
		if err != nil {
			wantNoFiles(t, m)
		} else {
			wantEqual(t, "whole", wantWholeOrRestorable(t, m.cutPower(0, 0), file, want), true)
		}
	}
}
