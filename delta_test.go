package lattice_test

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lattice-kv/lattice"
	"github.com/lattice-kv/lattice/crdt"
)

func TestAKeyUsedAsTheWrongTypeIsAnErrorThatSaysBoth(t *testing.T) {
	t.Parallel()
	ctx, tree := t.Context(), treeOf(t, open(t, small(newDisk())), "a")
	uses := map[crdt.Type][]func(key string) error{
		crdt.Bytes: {
			func(k string) error { _, _, err := tree.GetOrSet(ctx, k, []byte("1")); return err },
			func(k string) error { return errOf(tree.Get(ctx, k)) },
			func(k string) error { return errOf(tree.GetMany(ctx, []string{k})) },
			func(k string) error { return errOf(lattice.NewView[int](tree, nil).Get(ctx, k)) },
		},
		crdt.Counter: {
			func(k string) error { return errOf(tree.Counter(k).Add(ctx, 1)) },
			func(k string) error { return errOf(tree.Counter(k).Value(ctx)) },
		},
		crdt.Set: {
			func(k string) error { return tree.ORSet(k).Add(ctx, "m") },
			func(k string) error { return tree.ORSet(k).Remove(ctx, "other") },
			func(k string) error { return errOf(tree.ORSet(k).Contains(ctx, "m")) },
			func(k string) error { return errOf(tree.ORSet(k).Len(ctx)) },
			func(k string) error { return errOf(tree.ORSet(k).Members(ctx)) },
		},
		crdt.Map: {
			func(k string) error { return tree.Map(k).Put(ctx, "f", nil) },
			func(k string) error { return errOf(tree.Map(k).Get(ctx, "f")) },
			func(k string) error { return errOf(tree.Map(k).All(ctx)) },
		},
		crdt.Register: {
			func(k string) error { return tree.Register(k).Set(ctx, nil) },
			func(k string) error { return errOf(tree.Register(k).Get(ctx)) },
		},
		crdt.MultiRegister: {
			func(k string) error { return tree.MultiRegister(k).Set(ctx, nil) },
			func(k string) error { return errOf(tree.MultiRegister(k).Values(ctx)) },
		},
	}
	for held, own := range uses {
		must(t, own[0]("key"))
		for used, calls := range uses {
			for i, call := range calls {
				err, want := call("key"), fmt.Sprintf(`it holds a %v, not a %v (key "key")`, held, used)
				if used == held && err != nil || used != held && (!errors.Is(err, lattice.ErrWrongType) || !strings.HasSuffix(err.Error(), want)) {
					t.Errorf("call %d for a %v, on a %v: %v", i, used, held, err)
				}
			}
		}
		must(t, tree.Delete(ctx, "key"))
	}
}

func TestADeltaRestartsATTLOnlyIfItHasOne(t *testing.T) {
	t.Parallel()
	onStage(t, nil, func(s *stage) {
		ctx, tags := s.Context(), s.tree.ORSet("tags")
		wantTTL := func(write error, want time.Duration) {
			s.Helper()
			e, err := s.tree.GetEntry(ctx, "tags")
			if must(s.T, errors.Join(write, err)); e.TTL.Round(time.Second) != want {
				s.Fatalf("the TTL is %v, want %v", e.TTL, want)
			}
			s.pass(10 * time.Second)
		}
		wantTTL(tags.Add(ctx, "a", lattice.TTL(time.Minute)), time.Minute)
		wantTTL(tags.Add(ctx, "b"), 50*time.Second)
		must(s.T, s.tree.SetDefaultTTL(ctx, time.Hour))
		wantTTL(tags.Remove(ctx, "b"), 40*time.Second)
		wantTTL(tags.Add(ctx, "b"), time.Hour)
		wantTTL(tags.Add(ctx, "c", lattice.TTL(lattice.Forever)), 0)
		wantTTL(tags.Add(ctx, "d", lattice.TTL(time.Second)), time.Second)

		must(s.T, tags.Add(ctx, "new"))
		if members, err := tags.Members(ctx); err != nil || fmt.Sprint(members) != "[new]" {
			s.Errorf("after it expired the set has %q, %v", members, err)
		}
	})
}

func TestADeltaPastALimitChangesNothing(t *testing.T) {
	t.Parallel()
	ctx, tree := t.Context(), treeOf(t, open(t, &lattice.Options{FS: newDisk()}), "a")
	n, m, half := tree.Counter("n"), tree.Map("m"), make([]byte, lattice.MaxValueSize/2)
	must(t, errors.Join(errOf(n.Add(ctx, math.MaxInt64)), m.Put(ctx, "a", half)))
	wantError(t, "overflow", errOf(n.Add(ctx, 1)), lattice.ErrInvalid)
	wantError(t, "a large map", m.Put(ctx, "b", half), lattice.ErrTooLarge)
	wantError(t, "a long field", m.Put(ctx, strings.Repeat("f", lattice.MaxKeySize+1), nil), lattice.ErrTooLarge)
	wantError(t, "too many", tree.ApplyDeltaMany(ctx, make([]lattice.KeyDelta, lattice.MaxBatchDeltas+1)), lattice.ErrTooLarge)
	var slow []lattice.KeyDelta
	for i := range effort(1500, 0) {
		slow = append(slow, lattice.KeyDelta{Key: "s", Delta: crdt.Add(fmt.Sprint(i))}, lattice.KeyDelta{Key: "s", Delta: crdt.Merge(crdt.State{Type: crdt.Set})})
	}
	wantError(t, "too much work", tree.ApplyDeltaMany(ctx, slow), effort(lattice.ErrTooLarge, nil))
	wantError(t, "no delta", tree.ApplyDelta(ctx, "n", crdt.Delta{}), lattice.ErrInvalid)
	wantError(t, "no state", tree.SetMany(ctx, []lattice.Entry{{Key: "n", Type: crdt.Set, Value: []byte("text")}}), lattice.ErrInvalid)
	wantError(t, "a patch of nothing", tree.ApplyDelta(ctx, "none", crdt.Merge(crdt.State{Type: crdt.Set, Patch: true})), lattice.ErrNotFound)
	wantError(t, "half of a batch", tree.ApplyDeltaMany(ctx, []lattice.KeyDelta{{Key: "m", Delta: crdt.Delete("a")}, {Key: "n", Delta: crdt.Increment(1)}}), lattice.ErrInvalid)

	must(t, m.Put(ctx, strings.Repeat("f", lattice.MaxKeySize), nil))
	fields, err := m.Len(ctx)
	wantCount(t, int64(fields), err, 2)
	sum, err := n.Value(ctx)
	wantCount(t, sum, err, math.MaxInt64)
	recount(t, tree)
}

func TestAddingToASetLogsTheSameAtAnySize(t *testing.T) {
	t.Parallel()
	ctx, disk := t.Context(), newDisk()
	db := open(t, &lattice.Options{FS: disk})
	tree, logged := treeOf(t, db, "a"), map[int]int64{}
	for _, size := range []int{10, effort(100_000, 5000)} {
		deltas := make([]lattice.KeyDelta, size)
		for i := range deltas {
			deltas[i] = lattice.KeyDelta{Key: "set", Delta: crdt.Add(fmt.Sprint(i))}
		}
		must(t, tree.ApplyDeltaMany(ctx, deltas))
		c := cursorOf(t, tree, fmt.Sprint(size))
		must(t, tree.ORSet("set").Add(ctx, "one more"))
		batches, err := readFeed(t, c)
		must(t, err)
		logged[len(batches[0].Mutations[0].Value)]++
		n, err := tree.ORSet("set").Len(ctx)
		wantCount(t, int64(n), err, int64(size+1))
	}
	if len(logged) != 1 {
		t.Errorf("the patches had sizes %v", logged)
	}
}

func TestRemovalsPassACapWhileOthersShrinkTheSameSet(t *testing.T) {
	t.Parallel()
	const writers, each = 8, 60
	ctx, tree := t.Context(), treeOf(t, open(t, small(newDisk())), "a")
	var all []lattice.KeyDelta
	for i := range writers * each {
		all = append(all, lattice.KeyDelta{Key: "set", Delta: crdt.Add(fmt.Sprint(i))})
	}
	must(t, errors.Join(tree.ApplyDeltaMany(ctx, all), tree.SetLimit(ctx, lattice.DimensionBytes, 1)))
	var running sync.WaitGroup
	for w := range writers {
		running.Go(func() {
			for i := w * each; i < (w+1)*each; i++ {
				// The new member is shorter than the old, and the rest make it slow to rehearse.
				deltas := []lattice.KeyDelta{{Key: "set", Delta: crdt.Remove(fmt.Sprint(i))}, {Key: "set", Delta: crdt.Add("")}}
				for j := range 20 * w {
					deltas = append(deltas, lattice.KeyDelta{Key: "set", Delta: crdt.Remove(fmt.Sprint("absent", j))})
				}
				if err := tree.ApplyDeltaMany(ctx, deltas); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	running.Wait()
}

func TestQueuedDeltasDoNotEachHoldALargeValue(t *testing.T) {
	onStage(t, nil, func(s *stage) {
		const writers, size = 40, 2 * mib
		must(s.T, s.tree.Register("r").Set(s.Context(), noise(1, size)))
		s.pass(time.Minute)
		hang, first := occupyLog(s.T, s.disk, setter(s.Context(), s.tree, "k", "v"))
		before, results := liveHeap(), []<-chan error{first}
		for range writers {
			results = append(results, start(func() error { return s.tree.Register("r").Set(s.Context(), nil) }))
			synctest.Wait()
		}
		if grown := liveHeap() - before; grown > 4*size {
			s.Errorf("the heap grew by %d MiB", grown/mib)
		}
		hang.Heal()
		for _, result := range results {
			must(s.T, <-result)
		}
	})
}
