package lattice_test

import (
	"testing"

	"github.com/lattice-kv/lattice"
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
