package lattice_test

import (
	"iter"
	"maps"
	"testing"
	"time"

	"github.com/lattice-kv/lattice"
	"github.com/lattice-kv/lattice/crdt"
)

func TestALoadOfChunksResumesAfterAPowerCutAndWritesNothingTwice(t *testing.T) {
	t.Parallel()
	ctx, m, entries := t.Context(), newMachine(), numbered("k", 30, 20*kib, 0)
	tree := treeOf(t, open(t, small(m)), "a")
	appendChunk := func(load string, from, to int, want int64) {
		t.Helper()
		count, err := tree.BulkAppendChunk(ctx, load, int64(from), entries[from:to])
		wantCount(t, count, err, want)
	}
	appendChunk("load", 0, 0, 0)
	appendChunk("load", 0, 10, 10)
	appendChunk("load", 10, 20, 20)
	set(t, tree, entries[15].Key, "live")

	db := open(t, small(m.cutPower(0, 0)))
	tree = treeOf(t, db, "a")
	c := cursorOf(t, tree, "c")
	appendChunk("load", 0, 0, 20)
	appendChunk("load", 10, 20, 20)
	wantError(t, "a gap", errOf(tree.BulkAppendChunk(ctx, "load", 21, entries[21:])), lattice.ErrInvalid)
	appendChunk("load", 12, 30, 30)
	wantValue(t, tree, entries[15].Key, "live")
	if batches, err := readFeed(t, c); err != nil || len(batches) != 1 || len(batches[0].Mutations) != 10 || recount(t, tree) != 30 {
		t.Errorf("the feed has %d batches, %v", len(batches), err)
	}

	appendChunk("another", 0, 0, 0)
	must(t, db.DropTree(ctx, "a"))
	appendChunk("load", 0, 5, 5)
}

func TestACopyAsOfASnapshotExpiresWithItsSource(t *testing.T) {
	t.Parallel()
	onStage(t, nil, func(s *stage) {
		t, ctx := s.T, s.Context()
		must(t, s.tree.Set(ctx, "gone", nil, lattice.TTL(2*time.Second)))
		must(t, s.tree.Set(ctx, "plain", nil, lattice.TTL(time.Hour)))
		must(t, s.tree.ApplyDelta(ctx, "set", crdt.Add("a"), lattice.TTL(time.Minute)))
		s.pass(time.Second)
		snapshot, err := s.tree.Snapshot(ctx)
		must(t, err)
		defer snapshot.Close()
		ttls := func(entries iter.Seq2[lattice.Entry, error]) (all []lattice.Entry, byKey map[string]time.Duration) {
			byKey = map[string]time.Duration{}
			for e, err := range entries {
				must(t, err)
				all, byKey[e.Key] = append(all, e), e.TTL
			}
			return all, byKey
		}
		entries, _ := ttls(snapshot.Scan(ctx, lattice.Range{}))
		s.pass(2 * time.Second)

		copied := treeOf(t, s.db, "copy")
		count, err := copied.BulkAppendChunkAsOf(ctx, "load", 0, snapshot.Time(), entries)
		wantCount(t, count, err, 4)
		s.pass(time.Nanosecond)
		_, want := ttls(s.tree.Scan(ctx, lattice.Range{}))
		if _, got := ttls(copied.Scan(ctx, lattice.Range{})); len(want) != 3 || !maps.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	})
}
