package lattice

import (
	"context"
	"errors"
	"fmt"

	"github.com/lattice-kv/lattice/crdt"
	"github.com/lattice-kv/lattice/internal/batch"
	"github.com/lattice-kv/lattice/internal/commit"
	"github.com/lattice-kv/lattice/internal/mergeable"
	"github.com/lattice-kv/lattice/internal/mergeable/edit"
	"github.com/lattice-kv/lattice/internal/store"
)

// Merge merges another tree of the same store into this one, as that is when the call begins, and
// returns how many entries it changed. Two CRDTs of one type are joined, and last as long as either
// would have. Otherwise the entry with the newer version wins, and keeps its deadline and its
// version, unless it shares that with other trees' entries: then it gets one of its own, just after.
// So merges may be repeated, and made in any order. Nothing is deleted, and what has been deleted
// here comes back if the other tree still has it.
//
// It writes in chunks, which yield to other writes and meet pressure and caps as those of
// [Tree.BulkLoad] do. If it stops after some, the error is a [PartialError].
func (t *Tree) Merge(ctx context.Context, source *Tree, opts ...WriteOption) (changed int64, err error) {
	return t.MergeRange(ctx, source, Range{}, opts...)
}

// MergeRange is [Tree.Merge] for a range of keys.
func (t *Tree) MergeRange(ctx context.Context, source *Tree, r Range, opts ...WriteOption) (changed int64, err error) {
	o := merged(opts)
	switch {
	case source == nil || source.db != t.db:
		return 0, fmt.Errorf("%w: only a tree of the same store can be merged", ErrInvalid)
	case o.ttl != 0:
		return 0, fmt.Errorf("%w: a merge takes no TTL, since entries keep their own", ErrInvalid)
	}
	t = t.pinned()
	j := &job{tree: t, source: source, rest: r, options: o}
	j.pick = func(e *store.Entry) (batch.Op, error) {
		return batch.Op{Kind: batch.Set, Type: e.Type, Key: e.Key, Value: e.Value, TTL: batch.KeepDeadline, Deadline: e.Deadline, Clock: e.Stamp.Travelling()}, nil
	}
	j.write = func(ops []batch.Op) error {
		return t.contend(o, func() error {
			bases, err := t.bases(ctx, ops)
			if err == nil {
				_, err = j.send(ctx, ops, commit.Creates, &edit.Merge{Bases: bases, Origin: t.db.dir.origin})
			}
			return err
		})
	}
	return j.run(ctx, "merge")
}

func (t *Tree) bases(ctx context.Context, ops []batch.Op) (map[string]*edit.Basis, error) {
	bases := map[string]*edit.Basis{}
	for _, op := range ops {
		if !op.Type.Keyed() {
			continue
		}
		theirs, err := crdt.Decode(op.Value)
		if err != nil {
			return nil, mergeable.Damaged(op.Key, err)
		}
		if bases[op.Key], err = t.basis(ctx, op.Key, &theirs); err != nil {
			return nil, err
		}
	}
	return bases, nil
}

// basis returns that for joining a whole set or map to a key, or nil if the key holds none.
func (t *Tree) basis(ctx context.Context, key string, theirs *crdt.State) (*edit.Basis, error) {
	id := t.db.pipeline.ID(t.handle)
	if err := t.db.usable(ctx); err != nil || id == 0 {
		return nil, err
	}
	e, err := t.db.store.Get(id, key)
	var head mergeable.Head
	if e.Type == theirs.Type {
		head = mergeable.ParseHead(e.Value)
		err = store.Whole(t.db.store, id, &e)
	}
	if errors.Is(err, ErrNotFound) || err == nil && e.Type != theirs.Type {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	ours, err := crdt.Decode(e.Value)
	if err != nil {
		return nil, mergeable.Damaged(key, err)
	}
	return edit.NewBasis(head.ID, ours, *theirs), nil
}
