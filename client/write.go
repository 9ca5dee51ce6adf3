package client

import (
	"context"

	"github.com/lattice-kv/lattice"
	pb "github.com/lattice-kv/lattice/api/lattice/v1"
	"github.com/lattice-kv/lattice/internal/wire"
)

// versioned makes a write whose result is a version, if anything.
func (s scope) versioned(ctx context.Context, method string, request writeRequest) (lattice.Version, error) {
	reply, err := do[pb.WriteResponse](ctx, s, writing(method, identified, request))
	return wire.FromVersion(reply.GetVersion()), err
}

// Set is [lattice.Tree.Set].
func (t *Tree) Set(ctx context.Context, key string, value []byte, opts ...lattice.WriteOption) error {
	if t.joinable(ctx, len(key)+len(value), opts) {
		return t.setTogether(ctx, key, value)
	}
	_, err := t.set(ctx, key, value, nil, opts)
	return err
}

// SetIfVersion is [lattice.Tree.SetIfVersion].
func (t *Tree) SetIfVersion(ctx context.Context, key string, value []byte, v lattice.Version, opts ...lattice.WriteOption) (lattice.Version, error) {
	return t.set(ctx, key, value, wire.Condition(v), opts)
}

func (t *Tree) set(ctx context.Context, key string, value []byte, condition *pb.Version, opts []lattice.WriteOption) (lattice.Version, error) {
	return t.versioned(ctx, pb.Data_Set_FullMethodName,
		&pb.SetRequest{Tree: t.id, Key: wire.Key(key), Value: value, IfVersion: condition, Options: wire.Options(opts)})
}

// GetOrSet is [lattice.Tree.GetOrSet].
func (t *Tree) GetOrSet(ctx context.Context, key string, value []byte, opts ...lattice.WriteOption) (actual []byte, found bool, err error) {
	reply, err := do[pb.GetOrSetResponse](ctx, t.scope, writing(pb.Data_GetOrSet_FullMethodName, identified,
		&pb.GetOrSetRequest{Tree: t.id, Key: wire.Key(key), Value: value, Options: wire.Options(opts)}))
	switch {
	case err != nil:
		return nil, false, err
	case reply.Found:
		return wire.FromValue(reply.Value), true, nil
	}
	return value, false, nil
}

// Delete is [lattice.Tree.Delete].
func (t *Tree) Delete(ctx context.Context, key string, opts ...lattice.WriteOption) error {
	return t.delete(ctx, key, nil, opts)
}

// DeleteIfVersion is [lattice.Tree.DeleteIfVersion].
func (t *Tree) DeleteIfVersion(ctx context.Context, key string, v lattice.Version, opts ...lattice.WriteOption) error {
	return t.delete(ctx, key, wire.Condition(v), opts)
}

func (t *Tree) delete(ctx context.Context, key string, condition *pb.Version, opts []lattice.WriteOption) error {
	_, err := t.versioned(ctx, pb.Data_Delete_FullMethodName,
		&pb.DeleteRequest{Tree: t.id, Key: wire.Key(key), IfVersion: condition, Options: wire.Options(opts)})
	return err
}

// SetMany is [lattice.Tree.SetMany].
func (t *Tree) SetMany(ctx context.Context, entries []lattice.Entry, opts ...lattice.WriteOption) error {
	_, err := t.setMany(ctx, &pb.SetManyRequest{}, entries, opts)
	return err
}

// SetManyWhere is [lattice.Tree.SetManyWhere], with a predicate in CEL. That is given key, exists,
// value (bytes), text (the value as a string) and json (the value parsed, or null):
//
//	!exists || json.attempts < 3
//
// One that does not compile, or fails for some key, ends the call with [lattice.ErrInvalid].
func (t *Tree) SetManyWhere(ctx context.Context, entries []lattice.Entry, where string, opts ...lattice.WriteOption) (written []string, err error) {
	return t.setMany(ctx, &pb.SetManyRequest{Where: &where}, entries, opts)
}

// SetManyAtomicWhere is [lattice.Tree.SetManyAtomicWhere], with a predicate as for [Tree.SetManyWhere].
func (t *Tree) SetManyAtomicWhere(ctx context.Context, entries []lattice.Entry, where string, opts ...lattice.WriteOption) error {
	_, err := t.setMany(ctx, &pb.SetManyRequest{Where: &where, All: true}, entries, opts)
	return err
}

func (t *Tree) setMany(ctx context.Context, r *pb.SetManyRequest, entries []lattice.Entry, opts []lattice.WriteOption) ([]string, error) {
	r.Tree, r.Options = t.id, wire.Options(opts)
	c := writing(pb.Data_SetMany_FullMethodName, identified, r)
	c.entries = entries
	reply, err := do[pb.SetManyResponse](ctx, t.scope, c)
	return wire.Each(reply.GetWritten(), wire.FromKey), err
}

// SetManyAtomic is [lattice.Tree.SetManyAtomic].
func (t *Tree) SetManyAtomic(ctx context.Context, ops []lattice.Op, opts ...lattice.WriteOption) (lattice.Version, error) {
	return t.versioned(ctx, pb.Data_SetManyAtomic_FullMethodName,
		&pb.SetManyAtomicRequest{Tree: t.id, Ops: wire.Each(ops, wire.Op), Options: wire.Options(opts)})
}

// DeleteRange is [lattice.Tree.DeleteRange].
func (t *Tree) DeleteRange(ctx context.Context, r lattice.Range, opts ...lattice.WriteOption) error {
	_, err := t.counted(ctx, writing(pb.Data_DeleteRange_FullMethodName, identified,
		&pb.DeleteRangeRequest{Tree: t.id, Range: wire.Range(r), Options: wire.Options(opts)}))
	return err
}
