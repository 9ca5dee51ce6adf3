package lattice_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/lattice-kv/lattice"
	"github.com/lattice-kv/lattice/crdt"
)

func TestCRDTsAreReadAsOfAScanOrASnapshot(t *testing.T) {
	onStage(t, nil, func(s *stage) {
		ctx, tree := s.Context(), treeOf(s.T, s.db, "a")
		// A round removes what the one before the last added.
		round := func(n int) {
			now, old := fmt.Sprint(n), fmt.Sprint(n-2)
			must(s.T, tree.ApplyDeltaMany(ctx, []lattice.KeyDelta{
				{Key: "counter", Delta: crdt.Increment(1)},
				{Key: "map", Delta: crdt.Put(now, noise(uint64(n), 5*kib))},
				{Key: "map", Delta: crdt.Delete(old)},
				{Key: "set", Delta: crdt.Add(now)},
				{Key: "set", Delta: crdt.Remove(old)},
			}))
		}
		round(0)
		round(1)
		s.retireArenas()
		round(2)
		want, err := collect(tree.Scan(ctx, lattice.Range{}))
		must(s.T, err)
		for _, e := range want[1:] {
			state, err := crdt.Decode(e.Value)
			must(s.T, err)
			if names := slices.Sorted(maps.Keys(maps.Collect(state.All()))); e.Type != state.Type || !slices.Equal(names, []string{"1", "2"}) {
				s.Fatalf("%s is a %v of %q", e.Key, e.Type, names)
			}
		}

		snap := snapshotOf(s.T, s.db)
		next, stop := iter.Pull2(tree.Scan(ctx, lattice.Range{}))
		defer stop()
		for i, e := range want {
			got, err, _ := next()
			must(s.T, errors.Join(err, diffEntry(got, e)))
			wantAt(s.T, snap, "a", want...)
			round(3 + i)
			must(s.T, tree.Delete(ctx, "set"))
			s.retireArenas()
			s.pass(restTime)
		}
		frozen := treeAt(s.T, snap, "a")
		for _, err := range []error{errOf(frozen.Get(ctx, "set")), errOf(frozen.GetMany(ctx, []string{"absent", "set"}))} {
			if !errors.Is(err, lattice.ErrWrongType) || !strings.Contains(err.Error(), `"set"`) {
				s.Errorf("got %v, want ErrWrongType for the key", err)
			}
		}
	})
}

// moveOne takes one from a tree's balance and adds it to another's, unless either changes meanwhile.
func moveOne(ctx context.Context, db *lattice.DB, from, to *lattice.Tree, padding []byte) error {
	ops := []lattice.Op{lattice.SetOp("padding", padding).In(from.Name())}
	for tree, change := range map[*lattice.Tree]int{from: -1, to: 1} {
		e, err := tree.GetEntry(ctx, "balance")
		if err != nil {
			return err
		}
		n, _ := strconv.Atoi(string(e.Value)) // The sum would show it.
		ops = append(ops, lattice.SetOp("balance", []byte(strconv.Itoa(n+change))).In(tree.Name()).If(e.Version))
	}
	if _, err := db.SetManyAtomic(ctx, ops); !errors.Is(err, lattice.ErrVersionMismatch) {
		return err
	}
	return nil
}

func TestTransfersKeepTheirSumInEverySnapshot(t *testing.T) {
	t.Parallel()
	opts := small(vfs.NewMem())
	opts.Admission = lattice.AdmissionOptions{CallBudget: lattice.Forever, WaitBudget: lattice.Forever, ThrottledPace: lattice.Off}
	ctx, db := t.Context(), open(t, opts)
	var trees []*lattice.Tree
	for i := range 5 {
		trees = append(trees, treeOf(t, db, fmt.Sprint(i)))
		set(t, trees[i], "balance", "100")
	}
	sumIn := func(snap *lattice.Snapshot) (sum int, _ error) {
		for _, live := range trees {
			tree, err := snap.Tree(live.Name())
			if err != nil {
				return 0, err
			}
			value, err := tree.Get(ctx, "balance")
			if err != nil {
				return 0, err
			}
			n, _ := strconv.Atoi(string(value)) // The sum would show it.
			sum += n
		}
		return sum, nil
	}

	var movers sync.WaitGroup
	for seed := range uint64(4) {
		movers.Go(func() {
			rng, held := rand.New(rand.NewPCG(seed, 0)), make([]*lattice.Snapshot, 16)
			for range effort(400, 100) {
				pair := rng.Perm(len(trees))
				snap, err := db.Snapshot(ctx)
				if err := errors.Join(err, moveOne(ctx, db, trees[pair[0]], trees[pair[1]], noise(seed, 3*kib))); err != nil {
					t.Error(err)
					return
				}
				// Each is read at once, and again when its turn comes to be replaced.
				i := rng.IntN(len(held))
				for _, snap := range []*lattice.Snapshot{snap, cmp.Or(held[i], snap)} {
					if sum, err := sumIn(snap); err != nil || sum != 100*len(trees) {
						t.Errorf("the sum is %d (%v)", sum, err)
						return
					}
				}
				if held[i] != nil {
					held[i].Close()
				}
				held[i] = snap
			}
		})
	}
	movers.Wait()
}
