package lattice_test

import (
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lattice-kv/lattice"
	"github.com/lattice-kv/lattice/latticetest"
)

func wantCount(t *testing.T, got int64, err error, want int64) {
	t.Helper()
	if err != nil || got != want {
		t.Fatalf("got %d, %v; want %d", got, err, want)
	}
}

func (s *stage) add(id string, want int64) {
	s.Helper()
	got, err := s.tree.Counter("n").Add(s.Context(), 1, lattice.RequestID(id))
	wantCount(s.T, got, err, want)
}

func TestARequestIsRememberedThroughARestartForTenMinutes(t *testing.T) {
	t.Parallel()
	onStage(t, nil, func(s *stage) {
		s.add("first", 1)
		s.add("second", 2)
		s.pass(lattice.RequestMemory - time.Minute)
		s.db = reopen(s.T, s.db, small(s.disk))
		s.tree = treeOf(s.T, s.db, "events")
		s.add("first", 1)
		s.pass(time.Minute)
		s.add("first", 3)
	})
}

func TestARequestIsRememberedOnceItIsInTheTables(t *testing.T) {
	t.Parallel()
	onStage(t, nil, func(s *stage) {
		for range 2 {
			for i, id := range []string{"b", "a", "c"} {
				s.add(id, int64(i+1))
				must(s.T, s.tree.Set(s.Context(), "filler", make([]byte, mib)))
				s.pass(time.Second)
			}
		}
	})
}

func TestARetryWaitsForAnAttemptWhoseOutcomeIsUnknown(t *testing.T) {
	t.Parallel()
	onStage(t, nil, func(s *stage) {
		fault, n := s.disk.Fail(errDisk, latticetest.OpSync, "log/*"), s.tree.Counter("n")
		wantOutcomeUnknown(s.T, errOf(n.Add(s.Context(), 1, lattice.RequestID("id"))), errDisk)

		// A refusal would tell the caller that the request will never land.
		if _, err := n.Add(s.Context(), 1, lattice.RequestID("id")); !errors.Is(err, lattice.ErrOutcomeUnknown) {
			s.Fatalf("a retry while the log is failing got %v", err)
		}
		retry := start(func() error { s.add("id", 1); return nil })
		synctest.Wait()
		fault.Heal()
		must(s.T, await(s.T, "the retry", retry))
		got, err := n.Value(s.Context())
		wantCount(s.T, got, err, 1)
	})
}

func TestAnIDBelongsToOneCallToOneTree(t *testing.T) {
	t.Parallel()
	ctx, db, id := t.Context(), open(t, small(newDisk())), lattice.RequestID("id")
	a, b := treeOf(t, db, "a"), treeOf(t, db, "b")
	must(t, a.Set(ctx, "k", []byte("first"), id))
	must(t, a.Set(ctx, "k", []byte("encoded afresh"), id))
	wantValue(t, a, "k", "first")
	wantError(t, "another key", a.Set(ctx, "other", nil, id), lattice.ErrInvalid)
	wantError(t, "another call", a.Delete(ctx, "k", id), lattice.ErrInvalid)
	wantError(t, "a condition", errOf(a.SetIfVersion(ctx, "k", nil, lattice.Version{}, id)), lattice.ErrInvalid)
	wantError(t, "a long id", a.Set(ctx, "k", nil, lattice.RequestID(strings.Repeat("x", 256))), lattice.ErrTooLarge)
	must(t, b.Set(ctx, "k", []byte("its own"), id))
	wantValue(t, b, "k", "its own")

	must(t, a.DeleteRange(ctx, lattice.Range{From: "x", To: "y"}, lattice.RequestID("range")))
	wantError(t, "another range", a.DeleteRange(ctx, lattice.Range{From: "x", To: "z"}, lattice.RequestID("range")), lattice.ErrInvalid)

	must(t, db.DropTree(ctx, "a", lattice.RequestID("drop")))
	set(t, a, "k", "after the drop")
	must(t, db.DropTree(ctx, "a", lattice.RequestID("drop")))
	wantValue(t, a, "k", "after the drop")
}

func TestARetryPassesARateAndADroppedTenantLeavesNothing(t *testing.T) {
	t.Parallel()
	onStage(t, nil, func(s *stage) {
		var tenant *lattice.Tenant
		tenant, s.tree = s.limited(lattice.DimensionOpsPerSecond, 1)
		s.add("id", 1)
		s.add("id", 1)
		snapshot, err := tenant.Snapshot(s.Context())
		must(s.T, errors.Join(err, s.db.DropTenant(s.Context(), tenant.Name())))
		wantError(s.T, "its snapshot", errOf(tenant.SnapshotByID(s.Context(), snapshot.ID())), lattice.ErrSnapshotExpired)
		s.add("other", 1)
		s.add("id", 2)
	})
}

func TestARetryGetsTheVersionThatItWrote(t *testing.T) {
	t.Parallel()
	ctx, tree := t.Context(), treeOf(t, open(t, small(newDisk())), "a")
	first, err := tree.SetIfVersion(ctx, "k", nil, lattice.Version{}, lattice.RequestID("id"))
	must(t, err)
	second, err := tree.SetIfVersion(ctx, "k", nil, first)
	must(t, err)
	if again, err := tree.SetIfVersion(ctx, "k", nil, lattice.Version{}, lattice.RequestID("id")); err != nil || again != first {
		t.Errorf("got %v, %v; want %v", again, err, first)
	}
	_, err = tree.SetIfVersion(ctx, "k", nil, first)
	if got, _ := errors.AsType[*lattice.MismatchError](err); got == nil || *got != (lattice.MismatchError{Tree: "a", Key: "k", Current: second}) {
		t.Errorf("got %v, want a mismatch at %v", err, second)
	}
}
