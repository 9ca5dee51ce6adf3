package lattice_test

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"maps"
	"math/rand/v2"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"github.com/lattice-kv/lattice"
	"github.com/lattice-kv/lattice/internal/batch"
	"github.com/lattice-kv/lattice/internal/space"
	"github.com/lattice-kv/lattice/internal/store"
	"github.com/lattice-kv/lattice/internal/token"
	"github.com/lattice-kv/lattice/wal"
)

const segments = "*-*-*.log"

func flip(t *testing.T, m *machine, name string, offset, bit int) {
	t.Helper()
	writeAt(t, m, name, offset, []byte{readFiles(t, m, name)[name][offset] ^ 1<<bit})
}

// unchangedBy runs a call, and checks that it leaves every file as it was.
func unchangedBy(t *testing.T, m *machine, call func()) {
	t.Helper()
	before := readFiles(t, m, storeDir)
	call()
	if after := readFiles(t, m, storeDir); !maps.EqualFunc(before, after, bytes.Equal) {
		t.Errorf("the files changed from %q\nto %q", slices.Sorted(maps.Keys(before)), slices.Sorted(maps.Keys(after)))
	}
}

// damagedFiles returns the names that Verify gives.
func damagedFiles(t *testing.T, m *machine) (names []string) {
	t.Helper()
	unchangedBy(t, m, func() {
		v, err := lattice.Verify(t.Context(), storeDir, small(m))
		if len(v.Damage) == 0 && err != nil || len(v.Damage) > 0 && !namesDamage(err, v.Damage[0].File) {
			t.Errorf("Verify: %v, with %v", err, v.Damage)
		}
		for _, d := range v.Damage {
			names = append(names, d.File)
		}
	})
	return slices.Compact(names)
}

func wantDamage(t *testing.T, m *machine, want ...string) {
	t.Helper()
	if got := damagedFiles(t, m); !slices.Equal(got, want) {
		t.Errorf("Verify names %q, want %q", got, want)
	}
}

// settledStore returns a stopped machine on which each table and segment is needed, and has no bytes to spare.
func settledStore(t *testing.T) (*machine, contents) {
	t.Helper()
	m, want := newMachine(), make(contents)
	db := open(t, small(m))
	want.write(t, db, setMany("a", numbered("small", 100, 50, 0)), setMany("b", numbered("large", 4, 16*kib, 0)))
	must(t, db.Compact(t.Context()))
	for i := range uint64(8) {
		want.write(t, db, setMany("a", numbered("logged", 3, 30, i)))
	}
	db = reopen(t, db, small(m))
	must(t, db.Close())
	tokens, err := token.Open(m, storeDir)
	must(t, err)
	_, _, err = tokens.Create(token.Read, "acme", "")
	must(t, err)
	return m.cutPower(100, 0), want
}

func currentManifest(t *testing.T, m *machine) string {
	t.Helper()
	found, err := pebble.Peek(storeDir+"/tables", m)
	must(t, err)
	return found.ManifestFilename
}

func TestVerifyNamesTheFileOfAnyFlippedBit(t *testing.T) {
	t.Parallel()
	stopped, want := settledStore(t)
	wantDamage(t, stopped)
	files := readFiles(t, stopped, storeDir)
	// Pebble's note of its options, and its empty log, have no checksum and nothing that is used.
	unchecked := []string{"OPTIONS-*", "??????.log"}
	for _, pattern := range []string{segments, "*.sst", "*.blob", path.Base(currentManifest(t, stopped)), "FORMAT", "TOKENS", unchecked[0], unchecked[1]} {
		t.Run(pattern, func(t *testing.T) {
			t.Parallel()
			names, rng := filesMatching(t, files, pattern), rand.New(rand.NewPCG(1, 0))
			for i := range *flipsPerKind / 2 {
				name := names[i%len(names)]
				size := len(bytes.TrimRight(files[name], "\x00"))
				offset, bit := rng.IntN(size), rng.IntN(8)
				if i%3 == 0 {
					offset = size - 1 - rng.IntN(min(size, 400))
				}
				m := stopped.cutPower(0, 0)
				flip(t, m, name, offset, bit)

				// A segment's last record is a marker, which the next segment has too.
				const markerSize = 28
				unread := slices.Contains(unchecked, pattern) || pattern == segments && size > markerSize && offset >= size-markerSize
				if _, err := lattice.Verify(t.Context(), storeDir, small(m)); errors.Is(err, lattice.ErrNewerFormat) && pattern == "FORMAT" {
					continue
				}
				if got := damagedFiles(t, m); got == nil && unread {
					must(t, readBack(t.Context(), m, want))
				} else if !slices.Equal(got, []string{name}) {
					t.Errorf("bit %d of byte %d of %d in %s: Verify names %q", bit, offset, size, name, got)
				}
			}
		})
	}
}

func TestVerifyNamesEveryDamagedOrMissingFileAtOnce(t *testing.T) {
	t.Parallel()
	m, _ := settledStore(t)
	files := readFiles(t, m, storeDir)
	damaged := filesMatching(t, files, "FORMAT", "TOKENS", "*.sst", segments)
	for _, name := range damaged {
		flip(t, m, name, 0, 0)
	}
	for _, name := range filesMatching(t, files, "*.blob") {
		must(t, m.Remove(name))
		damaged = append(damaged, name)
	}
	if got := slices.Sorted(slices.Values(damagedFiles(t, m))); !slices.Equal(got, slices.Sorted(slices.Values(damaged))) {
		t.Errorf("Verify names %q, want %q", got, damaged)
	}
}

func TestVerifyNamesWhatIsMissing(t *testing.T) {
	t.Parallel()
	stopped, _ := settledStore(t)
	files := readFiles(t, stopped, storeDir)
	for _, name := range append(filesMatching(t, files, "*.sst", "*.blob"), currentManifest(t, stopped), storeDir+"/log", storeDir+"/tables") {
		m := stopped.cutPower(0, 0)
		must(t, m.RemoveAll(name))
		_, err := lattice.Verify(t.Context(), storeDir, small(m))
		if !namesDamage(err, name) || strings.Contains(err.Error(), " more") {
			t.Errorf("without %s: %v", name, err)
		}
	}
}

func TestVerifyRecountsUsage(t *testing.T) {
	t.Parallel()
	m := newMachine()
	db := open(t, small(m))
	tree := treeOf(t, db, "capped")
	must(t, tree.SetLimit(t.Context(), lattice.DimensionKeys, 1000))
	set(t, tree, "lasting", "1")
	must(t, tree.Set(t.Context(), "expiring", []byte("1"), lattice.TTL(time.Hour)))
	must(t, errOf(tree.Usage(t.Context())))
	must(t, db.Compact(t.Context()))
	must(t, db.Close())
	v, err := lattice.Verify(t.Context(), storeDir, small(m))
	must(t, err)
	wantEqual(t, "Recounted", v.Recounted, 1)

	// No flipped bit gets past the checksums, so the tables are given entries behind the account's back.
	for want, op := range map[string]batch.Op{
		`tree "capped": it has 3 keys and 23 bytes, but its stored usage is 2 keys and 17 bytes`: {Key: "extra"},
		`tree "capped": its entries do not expire when its stored usage says`:                    {Key: "expiring"},
	} {
		wrong := m.cutPower(0, 0)
		op.Kind, op.Tree, op.Value = batch.Set, 1, []byte("1")
		smuggle(t, wrong, &op)
		if _, err := lattice.Verify(t.Context(), storeDir, small(wrong)); !namesDamage(err, "tables") || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func smuggle(t *testing.T, m *machine, op *batch.Op) {
	t.Helper()
	s, pin, err := store.Open(store.Config{
		FS: m, Dir: storeDir, CacheBytes: mib, ArenaBytes: mib, Space: space.NewKeeper(space.Config{Reserve: lattice.Off}),
		Logger: slog.New(slog.DiscardHandler),
	})
	must(t, err)
	s.Start()
	s.Apply(op, pin.Clock)
	s.Publish()
	s.Seal(pin)
	must(t, errOf(s.Materialise(store.Meta{}, func(float64) {})))
	must(t, s.Close())
}

func TestVerifyChecksTheLogThatACursorNeeds(t *testing.T) {
	t.Parallel()
	m, segment := storeWithHistory(t)
	wantDamage(t, m)
	flip(t, m, segment, 100, 0)
	wantDamage(t, m, segment)
}

func TestVerifyAcceptsARestoredStoreAndOneWithItsOwnLog(t *testing.T) {
	t.Parallel()
	source, _ := settledStore(t)
	var file bytes.Buffer
	must(t, open(t, small(source)).Backup(t.Context(), &file))
	restored := newMachine()
	must(t, errOf(lattice.Restore(t.Context(), &file, storeDir, small(restored))))
	wantDamage(t, restored)

	opts := small(newMachine())
	log, err := wal.OpenFile("elsewhere", wal.FileOptions{FS: opts.FS})
	must(t, err)
	opts.Log = log
	db := open(t, opts)
	set(t, treeOf(t, db, "a"), "key", "value")
	must(t, errors.Join(db.Compact(t.Context()), db.Close()))
	must(t, errOf(lattice.Verify(t.Context(), storeDir, opts)))
	wantError(t, "Salvage", errOf(lattice.Salvage(t.Context(), storeDir, opts)), lattice.ErrInvalid)
}

func TestVerifyAndSalvageLeaveAloneWhatIsNotAClosedStore(t *testing.T) {
	t.Parallel()
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	for name, call := range map[string]func(context.Context, string, *lattice.Options) error{
		"Verify": func(ctx context.Context, dir string, o *lattice.Options) error {
			return errOf(lattice.Verify(ctx, dir, o))
		},
		"Salvage": func(ctx context.Context, dir string, o *lattice.Options) error {
			return errOf(lattice.Salvage(ctx, dir, o))
		},
	} {
		m := newMachine()
		wantError(t, name, call(t.Context(), "", small(m)), lattice.ErrInvalid)
		wantError(t, name, call(t.Context(), storeDir, small(m)), fs.ErrNotExist)
		must(t, m.MkdirAll(storeDir, 0o700))
		unchangedBy(t, m, func() { wantError(t, name, call(t.Context(), storeDir, small(m)), fs.ErrNotExist) })
		writeAt(t, m, storeDir+"/FORMAT", 0, []byte("somebody else's"))
		unchangedBy(t, m, func() { wantError(t, name, call(t.Context(), storeDir, small(m)), lattice.ErrCorrupt) })

		m = newMachine()
		open(t, small(m))
		wantError(t, name, call(t.Context(), storeDir, small(m)), lattice.ErrLocked)
		wantError(t, name, call(ended, storeDir, small(m)), context.Canceled)
	}
}
