package client

import (
	"context"
	"errors"
	"fmt"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/lattice-kv/lattice"
	pb "github.com/lattice-kv/lattice/api/lattice/v1"
	"github.com/lattice-kv/lattice/internal/wire"
)

// counted makes a write whose result is a number. If it stops part of the way, that is how far it got.
func (t *Tree) counted(ctx context.Context, c call) (int64, error) {
	reply, err := do[pb.CountResponse](ctx, t.scope, c)
	if partial, ok := errors.AsType[*lattice.PartialError](err); ok {
		return partial.Done, err
	}
	return reply.GetCount(), err
}

// job returns the call for a write of many chunks. A repeat would not count those of the first
// attempt. The server paces it, and it could keep a place in the window for any time.
func job(method string, request writeRequest) call {
	return call{method: method, request: request, effect: unrepeatable, options: request.GetOptions()}
}

// DeleteRangeWhere is [lattice.Tree.DeleteRangeWhere], with a predicate as for [Tree.SetManyWhere]. It
// is not retried after an unknown outcome, which here means that any number may have been deleted.
func (t *Tree) DeleteRangeWhere(ctx context.Context, r lattice.Range, where string, opts ...lattice.WriteOption) (deleted int64, err error) {
	return t.counted(ctx, job(pb.Data_DeleteRange_FullMethodName,
		&pb.DeleteRangeRequest{Tree: t.id, Range: wire.Range(r), Where: &where, Options: wire.Options(opts)}))
}

// Merge is [lattice.Tree.Merge]. Like [Tree.DeleteRangeWhere], it is not retried after an unknown outcome.
func (t *Tree) Merge(ctx context.Context, source *Tree, opts ...lattice.WriteOption) (changed int64, err error) {
	return t.MergeRange(ctx, source, lattice.Range{}, opts...)
}

// MergeRange is [Tree.Merge] for a range of keys.
func (t *Tree) MergeRange(ctx context.Context, source *Tree, r lattice.Range, opts ...lattice.WriteOption) (changed int64, err error) {
	if source == nil || source.db != t.db {
		return 0, fmt.Errorf("%w: the source of a merge must be a tree of the same DB", lattice.ErrInvalid)
	}
	return t.counted(ctx, job(pb.Data_Merge_FullMethodName,
		&pb.MergeRequest{Tree: t.id, Source: source.id, Range: wire.Range(r), Options: wire.Options(opts)}))
}

// BulkAppendChunk is [lattice.Tree.BulkAppendChunk].
func (t *Tree) BulkAppendChunk(ctx context.Context, load string, offset int64, entries []lattice.Entry, opts ...lattice.WriteOption) (count int64, err error) {
	return t.BulkAppendChunkAsOf(ctx, load, offset, time.Time{}, entries, opts...)
}

// BulkAppendChunkAsOf is [lattice.Tree.BulkAppendChunkAsOf].
func (t *Tree) BulkAppendChunkAsOf(ctx context.Context, load string, offset int64, asOf time.Time, entries []lattice.Entry, opts ...lattice.WriteOption) (count int64, err error) {
	request := &pb.BulkAppendChunkRequest{Tree: t.id, Load: load, Offset: offset, Entries: wire.Entries(entries), Options: wire.Options(opts)}
	if !asOf.IsZero() {
		request.AsOf = timestamppb.New(asOf)
	}
	return t.counted(ctx, writing(pb.Data_BulkAppendChunk_FullMethodName, repeatable, request))
}
