package lattice_test

import (
	"bytes"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/lattice-kv/lattice"
)

func TestAMergeKeepsVersionsAndDeadlines(t *testing.T) {
	t.Parallel()
	onStage(t, nil, func(s *stage) {
		ctx, from, to := s.Context(), treeOf(s.T, s.db, "from"), treeOf(s.T, s.db, "to")
		must(s.T, errors.Join(errOf(to.Counter("n").Add(ctx, 1, lattice.TTL(time.Minute))), to.SetDefaultTTL(ctx, time.Second)))
		must(s.T, errOf(from.Counter("n").Add(ctx, 2, lattice.TTL(time.Hour))))
		must(s.T, from.SetMany(ctx, []lattice.Entry{{Key: "brief", TTL: time.Minute}, {Key: "lasting"}}))
		c := cursorOf(s.T, to, "c")
		for _, want := range []int64{3, 0} {
			changed, err := to.Merge(ctx, from)
			wantCount(s.T, changed, err, want)
		}
		s.db = reopen(s.T, s.db, small(s.disk))
		from, to, c = treeOf(s.T, s.db, "from"), treeOf(s.T, s.db, "to"), cursorOf(s.T, treeOf(s.T, s.db, "to"), c.Name())
		batches, err := readFeed(s.T, c)
		must(s.T, err)
		for i, key := range []string{"brief", "lasting", "n"} {
			theirs, _ := from.GetEntry(ctx, key)
			ours, err := to.GetEntry(ctx, key)
			if err != nil || ours.TTL != theirs.TTL || (ours.Version == theirs.Version) == (key == "n") || batches[0].Mutations[i].Version != ours.Version {
				s.Errorf("got %+v, %v, from %+v", ours, err, theirs)
			}
		}
	})
}

func TestAVersionNeverNamesTwoValuesOfAKey(t *testing.T) {
	t.Parallel()
	for _, size := range []int{1, 3 << 20} { // The larger batch is logged in fragments.
		ctx, disk := t.Context(), newDisk()
		db := open(t, small(disk))
		names := []string{"a", "b", "c"}
		var ops []lattice.Op
		for _, name := range names {
			ops = append(ops, lattice.SetOp("k", bytes.Repeat([]byte(name), size)).In(name))
		}
		shared, err := db.SetManyAtomic(ctx, ops)
		must(t, err)
		db = reopen(t, db, small(disk))
		a, seen := treeOf(t, db, "a"), []lattice.Version{shared}
		for _, name := range names {
			if e, err := treeOf(t, db, name).GetEntry(ctx, "k"); err != nil || e.Version != shared {
				t.Fatalf("%s has version %v, not %v: %v", name, e.Version, shared, err)
			}
		}
		// In either order, the same one wins.
		for tree, order := range map[string][]string{"x": {"a", "b", "c"}, "y": {"c", "b", "a"}} {
			for _, name := range order {
				must(t, errOf(treeOf(t, db, tree).Merge(ctx, treeOf(t, db, name))))
			}
			if value, err := treeOf(t, db, tree).Get(ctx, "k"); err != nil || value[0] != 'a' {
				t.Errorf("merging %v gave %.1q, %v", order, value, err)
			}
		}
		must(t, db.DropTree(ctx, "x"))
		both, err := db.SetManyAtomic(ctx, []lattice.Op{lattice.SetOp("k", []byte("w")).In("w"), lattice.SetOp("k", nil).In("x")})
		must(t, errors.Join(err, errOf(treeOf(t, db, "x").Merge(ctx, treeOf(t, db, "w")))))
		if e, err := treeOf(t, db, "x").GetEntry(ctx, "k"); err != nil || string(e.Value) != "w" || e.Version.Compare(both) <= 0 {
			t.Errorf("a merge took version %v to %+v, %v", both, e, err)
		}
		for _, name := range names[1:] {
			must(t, a.Delete(ctx, "k"))
			must(t, errOf(a.Merge(ctx, treeOf(t, db, name))))
			for _, version := range seen {
				wantError(t, "a condition on an earlier value", errOf(a.SetIfVersion(ctx, "k", nil, version)), lattice.ErrVersionMismatch)
			}
			e, err := a.GetEntry(ctx, "k")
			must(t, err)
			seen = append(seen, e.Version)
		}
	}
}

func TestAMergeStopsAtACapAndCanBeResumed(t *testing.T) {
	t.Parallel()
	ctx, db := t.Context(), open(t, small(newDisk()))
	from, to := treeOf(t, db, "from"), treeOf(t, db, "to")
	must(t, from.SetMany(ctx, numbered("k", 6000, 10, 0)))
	must(t, to.SetLimit(ctx, lattice.DimensionKeys, 5000))
	changed, err := to.Merge(ctx, from)
	partial, _ := errors.AsType[*lattice.PartialError](err)
	if partial == nil || changed != 5000 || partial.Done != 5000 || partial.Rest.From != "k05000" || !errors.Is(err, lattice.ErrQuotaExceeded) || lattice.IsRefusal(err) {
		t.Fatalf("got %d, %v", changed, err)
	}
	must(t, to.ClearLimit(ctx, lattice.DimensionKeys))
	changed, err = to.MergeRange(ctx, from, partial.Rest)
	wantCount(t, changed, err, 1000)
	wantError(t, "another store's tree", errOf(to.Merge(ctx, treeOf(t, open(t, small(newDisk())), "from"))), lattice.ErrInvalid)
}

// Each tree's writer adds members and removes every other one, while all merge into one another.
func TestSetsThatAreWrittenAndMergedAtOnceConverge(t *testing.T) {
	t.Parallel()
	const adds = 120
	ctx, db := t.Context(), open(t, small(newDisk()))
	trees := []*lattice.Tree{treeOf(t, db, "a"), treeOf(t, db, "b"), treeOf(t, db, "c")}
	var running sync.WaitGroup
	for _, tree := range trees {
		running.Go(func() {
			for i := range adds {
				err := errors.Join(tree.ORSet("set").Add(ctx, fmt.Sprint(tree.Name(), i)), errOf(tree.Counter("n").Add(ctx, 1)))
				if i%2 == 1 {
					err = errors.Join(err, tree.ORSet("set").Remove(ctx, fmt.Sprint(tree.Name(), i-1)))
				}
				if err != nil {
					t.Error(err)
				}
			}
		})
		for _, other := range trees {
			running.Go(func() {
				for range adds / 4 {
					if _, err := tree.Merge(ctx, other); err != nil {
						t.Error(err)
					}
				}
			})
		}
	}
	running.Wait()
	for i := range 2 * len(trees) {
		must(t, errOf(trees[(i+1)%3].Merge(ctx, trees[i%3])))
	}
	for _, tree := range trees {
		members, err := tree.ORSet("set").Members(ctx)
		wantCount(t, int64(len(members)), err, 3*adds/2)
		sum, err := tree.Counter("n").Value(ctx)
		wantCount(t, sum, err, 3*adds)
		recount(t, tree)
	}
}

func TestALongJobStopsIfItsAliasIsSwapped(t *testing.T) {
	t.Parallel()
	ctx, db := t.Context(), open(t, small(newDisk()))
	must(t, db.SetAlias(ctx, "live", "old"))
	live := treeOf(t, db, "live")
	loaded, err := live.BulkLoad(ctx, func(yield func(lattice.Entry, error) bool) {
		yield(lattice.Entry{Key: "a"}, nil)
		eventually(t, "the first entry lands", func() bool { return errOf(live.Get(ctx, "a")) == nil })
		must(t, db.SetAlias(ctx, "live", "new"))
		yield(lattice.Entry{Key: "b"}, nil)
	})
	if loaded != 1 || !errors.Is(err, lattice.ErrInvalid) || recount(t, live) != 0 {
		t.Errorf("got %d, %v", loaded, err)
	}
}
