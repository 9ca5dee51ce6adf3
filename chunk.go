package lattice

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"time"

	"github.com/lattice-kv/lattice/internal/batch"
	"github.com/lattice-kv/lattice/internal/commit"
	"github.com/lattice-kv/lattice/internal/decide"
	"github.com/lattice-kv/lattice/internal/mergeable/edit"
	"github.com/lattice-kv/lattice/internal/valid"
)

// LoadMemory is how long after its last chunk a tree remembers how far a load has got.
const LoadMemory = 7 * 24 * time.Hour

// BulkAppendChunk stores the next entries of a load that can be resumed, all or none, and returns
// how many the load has then had. The offset is the number of entries that come before these.
//
// The count is stored with each chunk, under the load's name, which must be new for each load. So
// entries that it has had already are left out, and any retry is safe. An offset past the count is
// an error. With no entries it only returns the count, from which to resume after a crash.
//
// A chunk yields to other writes, and is refused like any.
func (t *Tree) BulkAppendChunk(ctx context.Context, load string, offset int64, entries []Entry, opts ...WriteOption) (count int64, err error) {
	return t.BulkAppendChunkAsOf(ctx, load, offset, time.Time{}, entries, opts...)
}

// BulkAppendChunkAsOf is [Tree.BulkAppendChunk] for entries whose own TTLs are what was left at some
// time, such as a [TreeSnapshot.Time]. They expire when they would have, however long the write takes.
// The zero time is that of the write.
func (t *Tree) BulkAppendChunkAsOf(ctx context.Context, load string, offset int64, asOf time.Time, entries []Entry, opts ...WriteOption) (count int64, err error) {
	w, err := checkBatch(entries)
	if err = cmp.Or(err, valid.Name("load", load)); err != nil {
		return 0, err
	}
	if offset < 0 {
		return 0, fmt.Errorf("%w: an offset cannot be negative, as %d is", ErrInvalid, offset)
	}
	if len(entries) == 0 {
		w = commit.Write{Cost: batch.Cost(1, 0)}
	}
	c := &chunk{load: load, offset: offset, size: int64(len(entries))}
	if !asOf.IsZero() {
		now := t.db.store.Clock().Stamp()
		for _, e := range entries {
			c.deadlines = append(c.deadlines, now.Deadline(asOf, e.TTL))
		}
	}
	w.Bulk, w.HasTTLs, w.Terms = true, true, &decide.Terms{Editor: c}
	o := merged(opts)
	o.requestID = "" // The offset does its work.
	outcome, err := t.submit(ctx, &w, o)
	return number(outcome.Result), err
}

// A chunk is the editor of some entries of a load. The result is the load's count.
type chunk struct {
	load         string
	offset, size int64
	deadlines    []int64 // of each entry, if they were given
}

func (c *chunk) Edit(s *decide.Scene) error {
	key := commit.LoadKey(s.Tree, c.load)
	progress, _ := s.GetReserved(batch.Requests, key)
	had := number(progress.Value)
	if c.offset > had {
		return fmt.Errorf("%w: load %q has had %d entries, so a chunk at %d would leave a gap", ErrInvalid, c.load, had, c.offset)
	}
	for i, deadline := range c.deadlines {
		if deadline != 0 {
			s.Ops[i].TTL, s.Ops[i].Deadline = batch.KeepDeadline, deadline
		}
	}
	for i := range min(had-c.offset, c.size) {
		s.Ops[i] = batch.Op{Key: s.Ops[i].Key}
	}
	count := max(had, c.offset+c.size)
	if s.Result = binary.LittleEndian.AppendUint64(s.Result, uint64(count)); count > had {
		s.Ops = append(s.Ops, batch.Op{Kind: batch.Set, Tree: batch.Requests, Key: key, Value: s.Result, TTL: LoadMemory})
	}
	return edit.Copies{}.Edit(s)
}
