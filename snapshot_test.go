package lattice_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/lattice-kv/lattice"
	"github.com/lattice-kv/lattice/latticetest"
)

const snapshotIdleTime = 5 * time.Minute

type snapshotter interface {
	Snapshot(context.Context) (*lattice.Snapshot, error)
}

func snapshotOf(t *testing.T, of snapshotter) *lattice.Snapshot {
	t.Helper()
	s, err := of.Snapshot(t.Context())
	must(t, err)
	return s
}

func treeAt(t *testing.T, s *lattice.Snapshot, name string) *lattice.ReadOnlyTree {
	t.Helper()
	tree, err := s.Tree(name)
	must(t, err)
	return tree
}

// wantAt requires that a tree of a snapshot holds just some entries, however it is read.
func wantAt(t *testing.T, s *lattice.Snapshot, name string, want ...lattice.Entry) {
	t.Helper()
	ctx, tree := t.Context(), treeAt(t, s, name)
	got, err := collect(tree.Scan(ctx, lattice.Range{}))
	must(t, errors.Join(err, diffEntries(got, want)))
	got, err = collectPages(ctx, tree, lattice.Range{Reverse: true}, 7)
	slices.Reverse(got)
	must(t, errors.Join(err, diffEntries(got, want)))
	for _, e := range want {
		got, err := tree.GetEntry(ctx, e.Key)
		must(t, errors.Join(err, diffEntry(got, e)))
	}
}

func collectPages(ctx context.Context, tree *lattice.ReadOnlyTree, r lattice.Range, size int) (entries []lattice.Entry, err error) {
	for page := (lattice.Page{More: true, Rest: r}); page.More && err == nil; {
		page, err = tree.Page(ctx, page.Rest, size)
		entries = append(entries, page.Entries...)
	}
	return entries, err
}

// retireArenas writes enough that the recent writes so far go to tables, and their readers are spilled.
func (s *stage) retireArenas() {
	s.Helper()
	for seed := range uint64(6) {
		must(s.T, treeOf(s.T, s.db, "filler").SetMany(s.Context(), numbered("", 128, kib, seed)))
	}
	s.pass(time.Second)
}

func (s *stage) spillFiles() int {
	s.Helper()
	names, err := s.disk.List(storeDir + "/scratch")
	must(s.T, err)
	return len(slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, "scan-") }))
}

func TestSnapshotOutlivesItsArenas(t *testing.T) {
	onStage(t, nil, func(s *stage) {
		ctx, tree := s.Context(), treeOf(s.T, s.db, "a")
		old, recent := numbered("k", 100, 50, 1), numbered("k", 40, 50, 2)
		must(s.T, tree.SetMany(ctx, old))
		s.retireArenas()
		must(s.T, tree.SetMany(ctx, recent))
		must(s.T, tree.DeleteRange(ctx, lattice.Range{From: old[30].Key, To: old[50].Key}))
		must(s.T, tree.Delete(ctx, old[99].Key))
		want := slices.Concat(recent[:30], old[50:99])

		snap, twin := snapshotOf(s.T, s.db), snapshotOf(s.T, s.db)
		frozen := treeAt(s.T, snap, "a")
		next, stop := iter.Pull2(frozen.Scan(ctx, lattice.Range{}))
		defer stop()
		must(s.T, tree.SetMany(ctx, numbered("k", 200, 50, 3)))
		for _, e := range want[:2] {
			wantAt(s.T, snap, "a", want...)
			for _, gone := range []int{30, 45, 99, 150} {
				wantError(s.T, "a deleted or later key", errOf(frozen.Get(ctx, fmt.Sprintf("k%05d", gone))), lattice.ErrNotFound)
			}
			got, err, _ := next()
			must(s.T, errors.Join(err, diffEntry(got, e)))
			s.retireArenas()
			wantEqual(s.T, "spill files", s.spillFiles(), 1)
		}

		snap.Close()
		_, err, _ := next()
		wantError(s.T, "a scan of a closed snapshot", err, lattice.ErrSnapshotExpired)
		wantAt(s.T, twin, "a", want...)
		twin.Close()
		wantEqual(s.T, "spill files", s.spillFiles(), 0)
	})
}

func TestSnapshotReportsASpillThatCannotBeRead(t *testing.T) {
	onStage(t, nil, func(s *stage) {
		snap := snapshotOf(s.T, s.db)
		tree := treeAt(s.T, snap, "events")
		s.retireArenas()
		fault := s.disk.Fail(errDisk, latticetest.OpRead, "scratch/scan-*")
		wantError(s.T, "Get", errOf(tree.Get(s.Context(), "first")), errDisk)
		wantError(s.T, "Page", errOf(tree.Page(s.Context(), lattice.Range{}, 0)), errDisk)
		fault.Heal()
		wantAt(s.T, snap, "events", lattice.Entry{Key: "first", Value: []byte("value")})
	})
}

func TestSnapshotResolvesNamesAsOfItsMoment(t *testing.T) {
	onStage(t, nil, func(s *stage) {
		ctx, acme := s.Context(), tenantNamed(s.T, s.db, "acme")
		blue := lattice.Entry{Key: "k", Value: []byte("blue")}
		set(s.T, treeIn(s.T, acme, "blue"), "k", "blue")
		must(s.T, acme.SetAlias(ctx, "live", "blue"))
		snap := snapshotOf(s.T, acme)
		short, err := treeIn(s.T, acme, "live").Snapshot(ctx)
		must(s.T, err)

		set(s.T, treeIn(s.T, acme, "green"), "k", "green")
		must(s.T, acme.SetAlias(ctx, "live", "green"))
		must(s.T, acme.DropTree(ctx, "blue"))
		set(s.T, treeIn(s.T, acme, "blue"), "other", "new")
		for range 2 {
			wantAt(s.T, snap, "live", blue)
			wantAt(s.T, snap, "blue", blue)
			wantAt(s.T, snap, "green")
			got, err := short.GetEntry(ctx, "k")
			must(s.T, errors.Join(err, diffEntry(got, blue)))
			must(s.T, acme.DropAlias(ctx, "live"))
			s.retireArenas()
		}
		short.Close()
		wantEqual(s.T, "open snapshots", s.db.Stats().Snapshots, 1)
	})
}

func TestSnapshotStaysWithinItsTenant(t *testing.T) {
	onStage(t, nil, func(s *stage) {
		ctx, acme, other := s.Context(), tenantNamed(s.T, s.db, "acme"), tenantNamed(s.T, s.db, "other")
		set(s.T, treeIn(s.T, other, "a"), "k", "secret")
		snap, ofDB := snapshotOf(s.T, acme), snapshotOf(s.T, s.db)
		for _, name := range []string{"a", "events", "t/other/a", "../other/a"} {
			wantAt(s.T, snap, name)
		}
		wantError(s.T, "a tenant's tree from the DB's snapshot", errOf(ofDB.Tree("t/other/a")), lattice.ErrInvalid)

		found, err := tenantNamed(s.T, s.db, "acme").SnapshotByID(ctx, snap.ID())
		must(s.T, err)
		wantEqual(s.T, "the snapshot found", found, snap)
		wantError(s.T, "another tenant's id", errOf(other.SnapshotByID(ctx, snap.ID())), lattice.ErrSnapshotExpired)
		wantError(s.T, "a tenant's id", errOf(s.db.SnapshotByID(ctx, snap.ID())), lattice.ErrSnapshotExpired)
		wantError(s.T, "the DB's id", errOf(acme.SnapshotByID(ctx, ofDB.ID())), lattice.ErrSnapshotExpired)
	})
}

func TestNothingExpiresWithinASnapshot(t *testing.T) {
	onStage(t, nil, func(s *stage) {
		ctx := s.Context()
		must(s.T, s.tree.Set(ctx, "gone", nil, lattice.TTL(time.Second)))
		must(s.T, s.tree.Set(ctx, "kept", nil, lattice.TTL(time.Minute)))
		s.pass(20 * time.Second)
		want, err := s.tree.GetEntry(ctx, "kept")
		must(s.T, err)
		tree := treeAt(s.T, snapshotOf(s.T, s.db), "events")
		s.pass(2 * time.Minute)
		s.retireArenas()
		wantAbsent(s.T, s.tree, "kept")
		got, err := tree.GetEntry(ctx, "kept")
		must(s.T, err)
		wantEqual(s.T, "the TTL", got.TTL, want.TTL)
		wantError(s.T, "an entry that had expired", errOf(tree.Get(ctx, "gone")), lattice.ErrNotFound)
	})
}

func wantEnded(t *testing.T, snap *lattice.Snapshot, tree *lattice.ReadOnlyTree, want error) {
	t.Helper()
	ctx := t.Context()
	wantError(t, "Tree", errOf(snap.Tree("events")), want)
	wantError(t, "Get", errOf(tree.Get(ctx, "first")), want)
	wantError(t, "GetMany", errOf(tree.GetMany(ctx, nil)), want)
	wantError(t, "Scan", errOf(collect(tree.Scan(ctx, lattice.Range{}))), want)
	wantError(t, "Page", errOf(tree.Page(ctx, lattice.Range{}, 0)), want)
	snap.Close()
}

func TestAbandonedSnapshotIsReleased(t *testing.T) {
	onStage(t, nil, func(s *stage) {
		ctx, snap := s.Context(), snapshotOf(s.T, s.db)
		tree, absent := treeAt(s.T, snap, "events"), treeAt(s.T, snap, "absent")
		s.retireArenas()
		for _, use := range []func() error{
			func() error { return errOf(tree.Get(ctx, "first")) },
			func() error { return errOf(absent.Page(ctx, lattice.Range{}, 0)) },
			func() error { return errOf(s.db.SnapshotByID(ctx, snap.ID())) },
		} {
			must(s.T, use())
			s.pass(snapshotIdleTime - time.Second)
		}
		for _, err := range tree.Scan(ctx, lattice.Range{}) {
			must(s.T, err)
			s.pass(3 * snapshotIdleTime)
		}
		s.pass(snapshotIdleTime - time.Second)
		wantEqual(s.T, "open snapshots", s.db.Stats().Snapshots, 1)
		s.pass(time.Second)
		wantEqual(s.T, "open snapshots", s.db.Stats().Snapshots, 0)
		wantEqual(s.T, "spill files", s.spillFiles(), 0)
		wantError(s.T, "SnapshotByID", errOf(s.db.SnapshotByID(ctx, snap.ID())), lattice.ErrSnapshotExpired)
		wantEnded(s.T, snap, tree, lattice.ErrSnapshotExpired)
		wantEnded(s.T, snap, absent, lattice.ErrSnapshotExpired)
	})
}

func TestSnapshotThatNeverExpiresEndsWithItsStore(t *testing.T) {
	onStage(t, func(o *lattice.Options) { o.SnapshotIdleTime = lattice.Forever }, func(s *stage) {
		snap := snapshotOf(s.T, s.db)
		s.retireArenas()
		s.pass(2 * snapshotIdleTime)
		tree := treeAt(s.T, snap, "events")
		must(s.T, s.db.Close())
		wantEqual(s.T, "spill files", s.spillFiles(), 0)
		wantError(s.T, "Snapshot", errOf(s.db.Snapshot(s.Context())), lattice.ErrClosed)
		wantEnded(s.T, snap, tree, lattice.ErrClosed)
	})
}

func TestSpaceComesBackAfterASnapshot(t *testing.T) {
	withHoard(t, kib, func(h *hoard) {
		h.settle()
		snap := snapshotOf(h.T, tenantNamed(h.T, h.db, "acme"))
		must(h.T, h.tree.DeleteRange(h.Context(), lattice.Range{}))
		h.pass(restTime)
		wantAt(h.T, snap, "hoard", h.entries...)
		h.pass(snapshotIdleTime + restTime)
		h.wantOnly(noKey)
	})
}

func TestOpenSnapshotsAreBounded(t *testing.T) {
	t.Parallel()
	db := open(t, small(vfs.NewMem()))
	wantLimit := func(of snapshotter, limit string) {
		t.Helper()
		if err := errOf(of.Snapshot(t.Context())); !errors.Is(err, lattice.ErrTooLarge) || !strings.Contains(err.Error(), limit) {
			t.Fatalf("got %v, want ErrTooLarge for %s", err, limit)
		}
	}
	var (
		of   snapshotter = db
		last *lattice.Snapshot
	)
	for i := range lattice.MaxSnapshotsInAll / lattice.MaxSnapshots {
		for range lattice.MaxSnapshots {
			last = snapshotOf(t, of)
		}
		wantLimit(of, "(MaxSnapshots)")
		of = tenantNamed(t, db, fmt.Sprint(i))
	}
	wantLimit(of, "(MaxSnapshotsInAll)")
	last.Close()
	last.Close()
	snapshotOf(t, of)
	wantEqual(t, "open snapshots", db.Stats().Snapshots, lattice.MaxSnapshotsInAll)
}

func TestPagesAreBoundedAndRepeatable(t *testing.T) {
	t.Parallel()
	ctx, db := t.Context(), open(t, &lattice.Options{FS: vfs.NewMem()})
	long := strings.Repeat("k", lattice.MaxKeySize-1)
	for name, c := range map[string]struct {
		entries []lattice.Entry
		size    int
		pages   []int
	}{
		"none":    {nil, 0, []int{0}},
		"exact":   {numbered("", 6, 1, 0), 3, []int{3, 3}},
		"default": {numbered("", 1001, 1, 0), 0, []int{1000, 1}},
		"clamped": {numbered("", 1001, 1, 0), 5000, []int{1000, 1}},
		"bytes":   {numbered("", 5, 400*kib, 0), 0, []int{2, 2, 1}},
		"large":   {numbered("", 2, 2*mib, 0), 0, []int{1, 1}},
		"edges":   {[]lattice.Entry{{Key: ""}, {Key: "\x00"}, {Key: long + "a"}, {Key: long + "b"}}, 1, []int{1, 1, 1, 1}},
	} {
		live := treeOf(t, db, name)
		must(t, live.SetMany(ctx, c.entries))
		tree, err := live.Snapshot(ctx)
		must(t, err)
		for _, reverse := range []bool{false, true} {
			var (
				got   []lattice.Entry
				pages []int
			)
			for page := (lattice.Page{More: true, Rest: lattice.Range{Reverse: reverse}}); page.More; {
				r := page.Rest
				page, err = tree.Page(ctx, r, c.size)
				must(t, errors.Join(err, live.DeleteRange(ctx, r)))
				if again, err := tree.Page(ctx, r, c.size); err != nil || !reflect.DeepEqual(again, page) {
					t.Fatalf("%s: a page differs when it is asked for again (%v)", name, err)
				}
				got, pages = append(got, page.Entries...), append(pages, len(page.Entries))
			}
			if err := diffEntries(got, c.entries); err != nil || !slices.Equal(pages, c.pages) {
				t.Errorf("%s, reverse %v: pages of %v, want %v (%v)", name, reverse, pages, c.pages, err)
			}
			slices.Reverse(c.entries)
		}
	}
	wantError(t, "a negative size", errOf(treeOf(t, db, "none").Page(ctx, lattice.Range{}, -1)), lattice.ErrInvalid)
}

func TestSnapshotReadsPayOps(t *testing.T) {
	onStage(t, nil, func(s *stage) {
		ctx := s.Context()
		acme, live := s.limited(opsRate, lattice.Unlimited)
		must(s.T, live.SetMany(ctx, numbered("k", lattice.PageEntries+1, 1, 0)))
		s.limited(opsRate, 6)
		tree := treeAt(s.T, snapshotOf(s.T, acme), "a")
		must(s.T, errOf(tree.Get(ctx, "k00000")))
		must(s.T, errOf(tree.GetMany(ctx, []string{"k00000", "absent"})))
		must(s.T, errOf(tree.Page(ctx, lattice.Range{}, 0)))
		must(s.T, errOf(collect(tree.Scan(ctx, lattice.Range{}))))
		wantEqual(s.T, "ops", usageOf(s.T, acme).Quotas[opsRate].Used, 6)
		wantError(s.T, "a page over the rate", errOf(tree.Page(ctx, lattice.Range{}, 0)), lattice.ErrQuotaExceeded)
	})
}

func TestSnapshotIsSharedWhileItIsSpilledAndClosed(t *testing.T) {
	t.Parallel()
	disk := newDisk()
	s := &stage{T: t, disk: disk, db: open(t, small(disk))}
	want := numbered("k", 50, 10, 0)
	must(t, treeOf(t, s.db, "a").SetMany(t.Context(), want))
	snap := snapshotOf(t, s.db)
	tree := treeAt(t, snap, "a")
	var readers sync.WaitGroup
	defer readers.Wait()
	defer snap.Close()
	for size := range 3 {
		readers.Go(func() {
			for {
				got, err := collectPages(t.Context(), tree, lattice.Range{}, 20*size)
				if err == nil {
					got[size], err = tree.GetEntry(t.Context(), want[size].Key)
				}
				if errors.Is(err, lattice.ErrSnapshotExpired) {
					return
				}
				if err := errors.Join(err, diffEntries(got, want)); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	eventually(t, "the snapshot is spilled", func() bool {
		must(t, treeOf(t, s.db, "a").SetMany(t.Context(), numbered("k", 64, kib, 1)))
		return s.spillFiles() > 0
	})
	wantAt(t, snap, "a", want...)
}
