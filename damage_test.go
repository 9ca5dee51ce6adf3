package lattice_test

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/lattice-kv/lattice"
)

var flipsPerKind = flag.Int("damage.flips", effort(80, 20), "how many bits to flip, one at a time, in each kind of file")

// storeToDamage returns a stopped machine with a store whose data is partly in
// tables and partly in the log alone.
func storeToDamage(t *testing.T) (*machine, contents) {
	t.Helper()
	m, want := newMachine(), make(contents)
	db := open(t, small(m))
	for i := range uint64(3) {
		want.write(t, db,
			setMany("a", numbered(fmt.Sprint("small", i), 100, 50, i)),
			setMany("b", numbered(fmt.Sprint("large", i), 2, 16*kib, i)),
			deleteRange("a", lattice.Range{From: "small000010", To: "small000020"}))
		db = reopen(t, db, small(m))
	}
	for i := range uint64(8) {
		want.write(t, db, setMany("a", numbered(fmt.Sprint("logged", i), 3, 30, i)))
	}
	// Damage to the very last record looks like a torn write. This one changes
	// nothing, so its loss cannot be seen.
	want.write(t, db, deleteOne("a", "never written"))
	stopped := m.cutPower(0, 0)
	must(t, db.Close())
	return stopped, want
}

// errWrongData marks damage that was served as if it were data.
var errWrongData = errors.New("wrong data and no error")

// readBack opens a store, reads it by scan and by key, and returns the first error.
func readBack(ctx context.Context, m *machine, want contents) error {
	db, err := lattice.Open(storeDir, small(m))
	if err != nil {
		return err
	}
	defer func() { _ = db.Close() }() // It may meet the damage as well.
	got, err := dump(ctx, db)
	if err != nil {
		return err
	}
	if diff := want.diff(got); diff != nil {
		return fmt.Errorf("%w: %w", errWrongData, diff)
	}
	for name, entries := range want {
		tree, err := db.Tree(name)
		if err != nil {
			return err
		}
		for key, e := range entries {
			got, err := tree.GetEntry(ctx, key)
			if err != nil {
				return err
			}
			if diff := diffEntry(got, e); diff != nil {
				return fmt.Errorf("%w: %w", errWrongData, diff)
			}
		}
	}
	return nil
}

func namesDamage(err error, file string) bool {
	return errors.Is(err, lattice.ErrCorrupt) && strings.Contains(err.Error(), path.Base(file))
}

func filesMatching(t *testing.T, files map[string][]byte, patterns ...string) []string {
	t.Helper()
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(files)), func(name string) bool {
		return len(files[name]) == 0 || !slices.ContainsFunc(patterns, func(pattern string) bool {
			ok, err := path.Match(pattern, path.Base(name))
			return ok && err == nil
		})
	})
	if len(names) == 0 {
		t.Fatalf("no file matches %q", patterns)
	}
	return names
}

func TestFlippedBitIsReportedWithItsFileOrHarmless(t *testing.T) {
	t.Parallel()
	stopped, want := storeToDamage(t)
	files := readFiles(t, stopped, storeDir)
	for kind, patterns := range map[string][]string{
		"log":      {"*.log"},
		"table":    {"*.sst", "*.blob"},
		"manifest": {"MANIFEST-*"},
	} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			names := filesMatching(t, files, patterns...)
			rng := rand.New(rand.NewPCG(1, 0))
			reported := 0
			for i := range *flipsPerKind {
				name := names[i%len(names)]
				// Zeros written ahead of the log's end hold nothing, and the
				// small structures that hold a file together are at its end.
				size := max(1, len(bytes.TrimRight(files[name], "\x00")))
				offset := rng.IntN(size)
				if rng.IntN(3) == 0 {
					offset = size - 1 - rng.IntN(min(size, 200))
				}
				bit := rng.IntN(8)

				m := stopped.cutPower(0, 0)
				writeAt(t, m, name, offset, []byte{files[name][offset] ^ 1<<bit})
				switch err := readBack(t.Context(), m, want); {
				case namesDamage(err, name):
					reported++
				case err != nil:
					t.Errorf("bit %d of byte %d of %d in %s: %v", bit, offset, len(files[name]), name, err)
				}
			}
			if reported == 0 {
				t.Error("no flip was reported")
			}
		})
	}
}

func TestMissingFileIsReportedOrHarmless(t *testing.T) {
	t.Parallel()
	stopped, want := storeToDamage(t)
	for _, name := range filesMatching(t, readFiles(t, stopped, storeDir), "*.sst", "*.blob", "MANIFEST-*") {
		m := stopped.cutPower(0, 0)
		must(t, m.Remove(name))
		if err := readBack(t.Context(), m, want); err != nil && !namesDamage(err, name) {
			t.Errorf("without %s: %v", name, err)
		}
	}
	for _, dir := range []string{"log", "tables"} {
		m := stopped.cutPower(0, 0)
		must(t, m.RemoveAll(path.Join(storeDir, dir)))
		if err := readBack(t.Context(), m, want); err != nil && !errors.Is(err, lattice.ErrCorrupt) {
			t.Errorf("without %s: %v", dir, err)
		}
	}
}

func TestDamageToTheLastWriteIsReportedOnceTheStoreIsIdle(t *testing.T) {
	t.Parallel()
	m, want := newMachine(), make(contents)
	value := noise(1, 64)
	want.write(t, open(t, small(m)), setOne("a", "first", nil), setOne("a", "last", value))

	eventually(t, "the damage is told from a torn write", func() bool {
		stopped := m.cutPower(0, 0)
		files := readFiles(t, stopped, storeDir)
		for _, name := range filesMatching(t, files, "*.log") {
			if offset := bytes.Index(files[name], value); offset >= 0 {
				writeAt(t, stopped, name, offset, []byte{value[0] ^ 1})
				return namesDamage(readBack(t.Context(), stopped, want), name)
			}
		}
		t.Fatal("the value is not in the log")
		return false
	})
}

func TestDamagedTableDoesNotStopWrites(t *testing.T) {
	t.Parallel()
	m := newMachine()
	db := open(t, small(m))
	must(t, treeOf(t, db, "damaged").SetMany(t.Context(), numbered("key", 1000, 100, 0)))
	must(t, db.Close())
	files := readFiles(t, m, storeDir)
	name := slices.MaxFunc(filesMatching(t, files, "*.sst"), func(a, b string) int { return len(files[a]) - len(files[b]) })
	writeAt(t, m, name, 100, []byte{files[name][100] ^ 1})

	// An ingest reads the damaged block to see if it overlaps this key.
	db = open(t, small(m))
	set(t, treeOf(t, db, "damaged"), "key00005", "repaired")
	for i := range uint64(8) {
		must(t, treeOf(t, db, "other").SetMany(t.Context(), numbered("key", 2000, 100, i)))
	}

	// Far more tables pile up over the damaged one than a load would wait behind.
	for i := range uint64(80) {
		must(t, treeOf(t, db, "damaged").SetMany(t.Context(), numbered("key", 2000, 100, i)))
	}
	set(t, treeOf(t, db, "other"), "key", "value")
}
