package lattice

import (
	"context"
	"fmt"
	"iter"
)

// SetIfVersion is [Tree.SetIfVersion].
func (v *View[V]) SetIfVersion(ctx context.Context, key string, value V, version Version, opts ...WriteOption) (Version, error) {
	e, err := v.encode(Item[V]{Key: key, Value: value})
	if err != nil {
		return Version{}, err
	}
	return v.tree.SetIfVersion(ctx, key, e.Value, version, opts...)
}

// GetOrSet is [Tree.GetOrSet].
func (v *View[V]) GetOrSet(ctx context.Context, key string, value V, opts ...WriteOption) (actual V, found bool, err error) {
	e, err := v.encode(Item[V]{Key: key, Value: value})
	if err != nil {
		return actual, false, err
	}
	if e.Value, found, err = v.tree.GetOrSet(ctx, key, e.Value, opts...); err != nil {
		return actual, false, err
	} else if !found {
		return value, false, nil
	}
	item, err := v.decode(e)
	return item.Value, true, err
}

// SetOp is [SetOp], for an atomic batch.
func (v *View[V]) SetOp(key string, value V) (Op, error) {
	e, err := v.encode(Item[V]{Key: key, Value: value})
	return SetOp(key, e.Value), err
}

// A ViewPredicate is a [Predicate] of a [View]. The value is nil if the key has none. One that
// cannot be decoded ends the call. Over a client's tree, a call that takes one is [ErrInvalid].
type ViewPredicate[V any] func(key string, current *V) bool

var errRemotePredicate = fmt.Errorf("%w: a server cannot run a Go predicate; give the client's tree one in CEL", ErrInvalid)

func (v *View[V]) test(p ViewPredicate[V]) test {
	if p == nil {
		return nil
	}
	return func(e Entry) (bool, error) {
		if e.Version.IsZero() {
			return p(e.Key, nil), nil
		}
		item, err := v.decode(e)
		return err == nil && p(e.Key, &item.Value), err
	}
}

// SetManyWhere is [Tree.SetManyWhere].
func (v *View[V]) SetManyWhere(ctx context.Context, items []Item[V], p ViewPredicate[V], opts ...WriteOption) (written []string, err error) {
	tree, local := v.tree.(*Tree)
	if !local {
		return nil, errRemotePredicate
	}
	entries, err := v.encodeAll(items)
	if err != nil {
		return nil, err
	}
	return tree.setWhere(ctx, entries, v.test(p), merged(opts))
}

// SetManyAtomicWhere is [Tree.SetManyAtomicWhere].
func (v *View[V]) SetManyAtomicWhere(ctx context.Context, items []Item[V], p ViewPredicate[V], opts ...WriteOption) error {
	tree, local := v.tree.(*Tree)
	if !local {
		return errRemotePredicate
	}
	entries, err := v.encodeAll(items)
	if err != nil {
		return err
	}
	return tree.setAllWhere(ctx, entries, v.test(p), merged(opts))
}

// DeleteRangeWhere is [Tree.DeleteRangeWhere].
func (v *View[V]) DeleteRangeWhere(ctx context.Context, r Range, p ViewPredicate[V], opts ...WriteOption) (deleted int64, err error) {
	tree, local := v.tree.(*Tree)
	if !local {
		return 0, errRemotePredicate
	}
	return tree.deleteWhere(ctx, r, v.test(p), merged(opts))
}

// BulkLoad is [Tree.BulkLoad]. An item that cannot be encoded ends it, after those before.
func (v *View[V]) BulkLoad(ctx context.Context, items iter.Seq2[Item[V], error]) (loaded int64, err error) {
	return v.tree.BulkLoad(ctx, func(yield func(Entry, error) bool) {
		for item, err := range items {
			var e Entry
			if err == nil {
				e, err = v.encode(item)
			}
			if !yield(e, err) {
				return
			}
		}
	})
}

// BulkAppendChunk is [Tree.BulkAppendChunk].
func (v *View[V]) BulkAppendChunk(ctx context.Context, load string, offset int64, items []Item[V], opts ...WriteOption) (count int64, err error) {
	entries, err := v.encodeAll(items)
	if err != nil {
		return 0, err
	}
	return v.tree.BulkAppendChunk(ctx, load, offset, entries, opts...)
}
