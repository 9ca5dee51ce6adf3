package service

import (
	"context"
	"fmt"
	"time"

	"github.com/lattice-kv/lattice"
	pb "github.com/lattice-kv/lattice/api/lattice/v1"
	"github.com/lattice-kv/lattice/internal/wire"
)

func set(ctx context.Context, tree *lattice.Tree, r *pb.SetRequest) (_ *pb.WriteResponse, err error) {
	var version lattice.Version
	if key, opts := wire.FromKey(r.Key), wire.FromOptions(r.Options); r.IfVersion == nil {
		err = tree.Set(ctx, key, r.Value, opts...)
	} else {
		version, err = tree.SetIfVersion(ctx, key, r.Value, wire.FromVersion(r.IfVersion), opts...)
	}
	return &pb.WriteResponse{State: stateOf(tree), Version: wire.Version(version)}, err
}

func getOrSet(ctx context.Context, tree *lattice.Tree, r *pb.GetOrSetRequest) (*pb.GetOrSetResponse, error) {
	actual, found, err := tree.GetOrSet(ctx, wire.FromKey(r.Key), r.Value, wire.FromOptions(r.Options)...)
	if !found {
		actual = nil
	}
	return &pb.GetOrSetResponse{State: stateOf(tree), Found: found, Value: actual}, err
}

func deleteKey(ctx context.Context, tree *lattice.Tree, r *pb.DeleteRequest) (_ *pb.WriteResponse, err error) {
	if key, opts := wire.FromKey(r.Key), wire.FromOptions(r.Options); r.IfVersion == nil {
		err = tree.Delete(ctx, key, opts...)
	} else {
		err = tree.DeleteIfVersion(ctx, key, wire.FromVersion(r.IfVersion), opts...)
	}
	return &pb.WriteResponse{State: stateOf(tree)}, err
}

func setMany(ctx context.Context, c *Caller, r *pb.SetManyRequest) (*pb.SetManyResponse, error) {
	tree, err := c.tree(r.Tree)
	if err != nil {
		return nil, err
	}
	var written []string
	entries, opts := wire.Each(r.Entries, wire.FromEntry), wire.FromOptions(r.Options)
	if r.Where == nil {
		err = tree.SetMany(ctx, entries, opts...)
	} else {
		err = c.service.where(ctx, *r.Where, func(ctx context.Context, p lattice.Predicate) (err error) {
			if r.All {
				return tree.SetManyAtomicWhere(ctx, entries, p, opts...)
			}
			written, err = tree.SetManyWhere(ctx, entries, p, opts...)
			return err
		})
	}
	return &pb.SetManyResponse{State: stateOf(tree), Written: wire.Each(written, wire.Key)}, err
}

func deleteRange(ctx context.Context, c *Caller, r *pb.DeleteRangeRequest) (*pb.CountResponse, error) {
	tree, err := c.tree(r.Tree)
	if err != nil {
		return nil, err
	}
	var deleted int64
	keys, opts := wire.FromRange(r.Range), wire.FromOptions(r.Options)
	if r.Where == nil {
		err = tree.DeleteRange(ctx, keys, opts...)
	} else {
		ctx, stop := c.job(ctx)
		defer stop()
		err = c.service.where(ctx, *r.Where, func(ctx context.Context, p lattice.Predicate) (err error) {
			deleted, err = tree.DeleteRangeWhere(ctx, keys, p, opts...)
			return err
		})
	}
	return counted(tree, deleted), err
}

// job returns the context of a unary call that may take any time. It ends in good order at a
// drain, or if the token is revoked.
func (c *Caller) job(ctx context.Context) (_ context.Context, stop func()) {
	ctx, drained := c.service.untilDrained(ctx)
	ctx, revoked := c.WhileValid(ctx)
	return ctx, func() { revoked(); drained() }
}

func counted(tree *lattice.Tree, n int64) *pb.CountResponse {
	return &pb.CountResponse{State: stateOf(tree), Count: n}
}

func setManyAtomic(ctx context.Context, c *Caller, r *pb.SetManyAtomicRequest) (*pb.WriteResponse, error) {
	ops, opts := wire.Each(r.Ops, wire.FromOp), wire.FromOptions(r.Options)
	if r.Tree != "" && r.Tenant != "" {
		return nil, fmt.Errorf("%w: a batch names either a tree or a tenant", lattice.ErrInvalid)
	} else if r.Tree != "" {
		tree, err := c.tree(r.Tree)
		if err != nil {
			return nil, err
		}
		version, err := tree.SetManyAtomic(ctx, ops, opts...)
		return &pb.WriteResponse{State: stateOf(tree), Version: wire.Version(version)}, err
	}
	names, err := c.namespace(r.Tenant)
	if err != nil {
		return nil, err
	}
	version, err := names.SetManyAtomic(ctx, ops, opts...)
	reply := &pb.WriteResponse{Version: wire.Version(version)}
	for i, seen := 0, map[string]bool{}; i < len(ops) && err == nil; i++ {
		if name := ops[i].Tree; !seen[name] {
			if tree, err := names.Tree(name); err == nil {
				reply.State, seen[name] = max(reply.State, stateOf(tree)), true
			}
		}
	}
	return reply, err
}

func applyDeltas(ctx context.Context, tree *lattice.Tree, r *pb.ApplyDeltasRequest) (_ *pb.WriteResponse, err error) {
	deltas := make([]lattice.KeyDelta, len(r.Deltas))
	for i, d := range r.Deltas {
		if deltas[i], err = wire.FromDelta(d); err != nil {
			return nil, err
		}
	}
	err = tree.ApplyDeltaMany(ctx, deltas, wire.FromOptions(r.Options)...)
	return &pb.WriteResponse{State: stateOf(tree)}, err
}

func increment(ctx context.Context, tree *lattice.Tree, r *pb.IncrementRequest) (*pb.CountResponse, error) {
	sum, err := tree.Counter(wire.FromKey(r.Key)).Add(ctx, r.Amount, wire.FromOptions(r.Options)...)
	return counted(tree, sum), err
}

func bulkAppendChunk(ctx context.Context, tree *lattice.Tree, r *pb.BulkAppendChunkRequest) (*pb.CountResponse, error) {
	var asOf time.Time
	if r.AsOf != nil {
		asOf = r.AsOf.AsTime()
	}
	count, err := tree.BulkAppendChunkAsOf(ctx, r.Load, r.Offset, asOf, wire.Each(r.Entries, wire.FromEntry), wire.FromOptions(r.Options)...)
	return counted(tree, count), err
}

func merge(ctx context.Context, c *Caller, r *pb.MergeRequest) (*pb.CountResponse, error) {
	tree, err := c.tree(r.Tree)
	if err != nil {
		return nil, err
	}
	source, err := c.tree(r.Source)
	if err != nil {
		return nil, err
	}
	ctx, stop := c.job(ctx)
	defer stop()
	changed, err := tree.MergeRange(ctx, source, wire.FromRange(r.Range), wire.FromOptions(r.Options)...)
	return counted(tree, changed), cause(ctx, err)
}
