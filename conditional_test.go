package lattice_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lattice-kv/lattice"
)

func TestAConditionIsJudgedAgainstAWriteInFlightAndWaitsForIt(t *testing.T) {
	t.Parallel()
	onStage(t, nil, func(s *stage) {
		hang, deleted := occupyLog(s.T, s.disk, func() error { return s.tree.Delete(s.Context(), "first") })
		var results []<-chan error
		for range 2 {
			results = append(results, start(func() error { return errOf(s.tree.SetIfVersion(s.Context(), "first", nil, lattice.Version{})) }))
			synctest.Wait()
		}
		if len(results[0])+len(results[1]) > 0 {
			s.Fatal("a condition was answered before the write that it rests on was durable")
		}
		hang.Heal()
		must(s.T, errors.Join(<-deleted, <-results[0]))
		wantError(s.T, "the second", <-results[1], lattice.ErrVersionMismatch)
	})
}

func TestAConditionThatFailsNeedsNoDiskAndCreatesNoTree(t *testing.T) {
	t.Parallel()
	onStage(t, nil, func(s *stage) {
		ctx, absent := s.Context(), treeOf(s.T, s.db, "absent")
		hangLog(s.T, s.disk)
		wantError(s.T, "SetIfVersion", errOf(s.tree.SetIfVersion(ctx, "first", nil, lattice.Version{})), lattice.ErrVersionMismatch)
		wantError(s.T, "in no tree", errOf(absent.SetIfVersion(ctx, "k", nil, lattice.Version{Clock: 1})), lattice.ErrVersionMismatch)
		must(s.T, absent.ORSet("k").Remove(ctx, "m"))
		if got, found, err := s.tree.GetOrSet(ctx, "first", nil); string(got) != "value" || !found || err != nil {
			s.Errorf("GetOrSet gave %q, %v, %v", got, found, err)
		}
		wantListed(s.T, s.db.Trees, "[events]")
	})
}

func TestConditionsThatFailAreChargedToTheRate(t *testing.T) {
	t.Parallel()
	onStage(t, nil, func(s *stage) {
		_, tree := s.limited(lattice.DimensionOpsPerSecond, 3)
		for _, want := range append(slices.Repeat([]error{lattice.ErrVersionMismatch}, 3), lattice.ErrQuotaExceeded) {
			wantError(s.T, "SetIfVersion", errOf(tree.SetIfVersion(s.Context(), "k", nil, lattice.Version{Clock: 1})), want)
		}
		_, err := tree.SetManyWhere(s.Context(), numbered("k", 1, 1, 0), func(string, []byte) bool { panic("asked") })
		wantError(s.T, "SetManyWhere", err, lattice.ErrQuotaExceeded)
	})
}

func TestAnExpiredKeyIsAbsentToAConditionAndAPredicate(t *testing.T) {
	t.Parallel()
	onStage(t, nil, func(s *stage) {
		lease, err := s.tree.SetIfVersion(s.Context(), "lease", []byte("a"), lattice.Version{}, lattice.TTL(time.Minute))
		must(s.T, err)
		s.pass(time.Minute)
		wantError(s.T, "renewal", errOf(s.tree.SetIfVersion(s.Context(), "lease", nil, lease)), lattice.ErrVersionMismatch)
		must(s.T, s.tree.SetManyAtomicWhere(s.Context(), []lattice.Entry{{Key: "lease", Value: []byte("b")}}, func(_ string, v []byte) bool { return v == nil }))
		wantValue(s.T, s.tree, "lease", "b")
	})
}

// predicateCalls are the calls that take one, each for the key "first".
var predicateCalls = map[string]func(context.Context, *lattice.Tree, lattice.Predicate) error{
	"SetManyWhere": func(ctx context.Context, t *lattice.Tree, p lattice.Predicate) error {
		return errOf(t.SetManyWhere(ctx, []lattice.Entry{{Key: "first"}}, p))
	},
	"SetManyAtomicWhere": func(ctx context.Context, t *lattice.Tree, p lattice.Predicate) error {
		return t.SetManyAtomicWhere(ctx, []lattice.Entry{{Key: "first"}}, p)
	},
	"DeleteRangeWhere": func(ctx context.Context, t *lattice.Tree, p lattice.Predicate) error {
		return errOf(t.DeleteRangeWhere(ctx, lattice.Range{}, p))
	},
}

func TestAPredicateHarmsOnlyItsOwnCall(t *testing.T) {
	t.Parallel()
	for name, call := range predicateCalls {
		onStage(t, nil, func(s *stage) {
			wantError(s.T, name, call(s.Context(), s.tree, nil), lattice.ErrInvalid)
			wantError(s.T, name, call(s.Context(), s.tree, func(string, []byte) bool { panic("oh") }), lattice.ErrPanicked)

			// While it is stuck its key changes, and then it is asked again.
			asked, answer := make(chan string), make(chan bool)
			result := start(func() error {
				return call(s.Context(), s.tree, func(_ string, current []byte) bool { asked <- string(current); return <-answer })
			})
			<-asked
			set(s.T, s.tree, "first", "changed")
			answer <- true
			if got := <-asked; got != "changed" {
				s.Errorf("%s asked again about %q", name, got)
			}
			answer <- false
			if err := <-result; err != nil && name != "SetManyAtomicWhere" {
				s.Errorf("%s: %v", name, err)
			}
			wantValue(s.T, s.tree, "first", "changed")

			// One that always loses gives up with its budget.
			wantError(s.T, name, call(s.Context(), s.tree, func(string, []byte) bool {
				time.Sleep(time.Second)
				return s.tree.Set(s.Context(), "first", []byte("again")) == nil
			}), lattice.ErrVersionMismatch)
			wantValue(s.T, s.tree, "first", "again")
		})
	}
}

func TestDeleteRangeWhereSaysWhatIsLeft(t *testing.T) {
	t.Parallel()
	for _, r := range []lattice.Range{{Prefix: "k"}, {Prefix: "k", Reverse: true}} {
		ctx, tree := t.Context(), treeOf(t, open(t, small(newDisk())), "a")
		must(t, tree.SetMany(ctx, numbered("k", 10_000, 1, 0)))
		asked := 0
		deleted, err := tree.DeleteRangeWhere(ctx, r, func(string, []byte) bool {
			if asked++; asked == 9000 {
				panic("enough")
			}
			return true
		})
		partial, _ := errors.AsType[*lattice.PartialError](err)
		if partial == nil || partial.Done != deleted || !errors.Is(err, lattice.ErrPanicked) || recount(t, tree) != 10_000-int(deleted) {
			t.Fatalf("got %d, %v", deleted, err)
		}
		more, err := tree.DeleteRangeWhere(ctx, partial.Rest, func(string, []byte) bool { return true })
		wantCount(t, deleted+more, err, 10_000)
	}
}

func TestABadAtomicBatchWritesNothing(t *testing.T) {
	t.Parallel()
	ctx, db := t.Context(), open(t, small(newDisk()))
	must(t, db.SetAlias(ctx, "alias", "a"))
	good, many := lattice.SetOp("k", nil).In("a"), []lattice.Op{}
	for i := range lattice.MaxBatchTrees + 1 {
		many = append(many, good.In(fmt.Sprint(i)))
	}
	for name, c := range map[string]struct {
		ops  []lattice.Op
		want error
	}{
		"no tree":             {[]lattice.Op{good, good.In("")}, lattice.ErrInvalid},
		"a tenant's tree":     {[]lattice.Op{good, good.In("t/x/a")}, lattice.ErrInvalid},
		"two names of a tree": {[]lattice.Op{good, good.In("alias")}, lattice.ErrInvalid},
		"no kind":             {[]lattice.Op{good, {Kind: 9, Tree: "a"}}, lattice.ErrInvalid},
		"a version alone":     {[]lattice.Op{{Tree: "a", Version: lattice.Version{Clock: 1}}}, lattice.ErrInvalid},
		"a long value":        {[]lattice.Op{good, lattice.SetOp("k", make([]byte, lattice.MaxValueSize+1)).In("b")}, lattice.ErrTooLarge},
		"too many trees":      {many, lattice.ErrTooLarge},
	} {
		wantError(t, name, errOf(db.SetManyAtomic(ctx, c.ops)), c.want)
	}
	wantError(t, "a tree's batch that names one", errOf(treeOf(t, db, "b").SetManyAtomic(ctx, []lattice.Op{good})), lattice.ErrInvalid)
	wantListed(t, db.Trees, "[]")
}
