package lattice

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/lattice-kv/lattice/internal/batch"
	"github.com/lattice-kv/lattice/internal/commit"
	"github.com/lattice-kv/lattice/internal/decide"
	"github.com/lattice-kv/lattice/internal/valid"
)

// An Op is one step of an atomic batch. [SetOp], [DeleteOp] and [CheckOp] make them.
type Op struct {
	Kind OpKind
	// Tree names the tree, in a batch for several.
	Tree, Key string
	// Value and TTL are for a set, as in an [Entry].
	Value []byte
	TTL   time.Duration
	// Conditional says that the key must be at Version or, if that is zero, have no value.
	Conditional bool
	Version     Version
}

// OpKind says what an Op does.
type OpKind uint8

// The kinds of op.
const (
	OpSet OpKind = iota
	OpDelete
	// OpCheck writes nothing, and is always conditional.
	OpCheck
)

// SetOp returns an op that sets a key.
func SetOp(key string, value []byte) Op { return Op{Kind: OpSet, Key: key, Value: value} }

// DeleteOp returns an op that deletes a key.
func DeleteOp(key string) Op { return Op{Kind: OpDelete, Key: key} }

// CheckOp returns an op that is only a condition.
func CheckOp(key string, v Version) Op { return Op{Kind: OpCheck, Key: key}.If(v) }

// If returns the op with a condition.
func (op Op) If(v Version) Op {
	op.Conditional, op.Version = true, v
	return op
}

// In returns the op for a tree.
func (op Op) In(tree string) Op {
	op.Tree = tree
	return op
}

// steps presents a caller's ops as a batch, without copying them.
type steps []Op

func (s steps) Len() int { return len(s) }
func (s steps) Read(i int, op *batch.Op) {
	switch op.Key = s[i].Key; s[i].Kind {
	case OpSet:
		op.Kind, op.Value, op.TTL = batch.Set, s[i].Value, s[i].TTL
	case OpDelete:
		op.Kind = batch.Delete
	}
}

// SetManyAtomic applies all the ops, in order, or none, and readers see them all at once. Every
// condition is judged as things are before the batch; if one does not hold the error is a
// [MismatchError]. Caps judge the net change. It returns the version that the keys it sets
// then have, which is zero if there were only checks.
func (t *Tree) SetManyAtomic(ctx context.Context, ops []Op, opts ...WriteOption) (Version, error) {
	if err := checkOps(ops, false); err != nil || len(ops) == 0 {
		return Version{}, cmp.Or(err, t.db.usable(ctx))
	}
	w := t.db.writeOf(ops)
	outcome, err := t.submit(ctx, &w, merged(opts))
	return t.db.version(outcome.Clock), err
}

// SetManyAtomic is [Tree.SetManyAtomic] for ops that each name a tree, up to [MaxBatchTrees] of
// them. The batch meets the gate and the caps of each, and its tenant's limits judge it as a
// whole. A [Snapshot] has all of it or none. Each tree's change feed has that tree's share.
func (n *namespace) SetManyAtomic(ctx context.Context, ops []Op, opts ...WriteOption) (Version, error) {
	if err := checkOps(ops, true); err != nil || len(ops) == 0 {
		return Version{}, cmp.Or(err, n.db.usable(ctx))
	}
	first, all, err := n.slice(ops)
	if err != nil {
		return Version{}, err
	}
	describe := func(f *fingerprint) {
		for i := range all {
			f.add(all[i].Handle.Name)
			f.addWrite(&all[i].Write)
		}
	}
	o := merged(opts)
	outcome, err := n.db.once(ctx, first.handle, o, describe, func(claim *commit.Claim) (commit.Outcome, error) {
		for i := range all {
			if err := o.apply(&all[i].Write, claim); err != nil {
				return commit.Outcome{}, err
			}
		}
		receipt, err := n.db.pipeline.SubmitAll(ctx, all)
		return first.finish(ctx, &receipt, err)
	})
	return n.db.version(outcome.Clock), err
}

// slice divides ops by tree, in order of name.
func (n *namespace) slice(ops []Op) (first *Tree, all []commit.Slice, err error) {
	if byTree := func(a, b Op) int { return strings.Compare(a.Tree, b.Tree) }; !slices.IsSortedFunc(ops, byTree) {
		ops = grouped(ops)
	}
	for len(ops) > 0 {
		t, err := n.Tree(ops[0].Tree)
		if err != nil {
			return nil, nil, err
		}
		if len(all) == MaxBatchTrees {
			return nil, nil, fmt.Errorf("%w: a batch is for more than %d trees, which is the limit", ErrTooLarge, MaxBatchTrees)
		}
		end := 1
		for end < len(ops) && ops[end].Tree == ops[0].Tree {
			end++
		}
		first, all, ops = cmp.Or(first, t), append(all, commit.Slice{Handle: t.handle, Write: n.db.writeOf(ops[:end])}), ops[end:]
	}
	return first, all, nil
}

// grouped returns ops in order of tree, and otherwise as they were.
func grouped(ops []Op) []Op {
	order := make([]int32, len(ops))
	for i := range order {
		order[i] = int32(i)
	}
	slices.SortFunc(order, func(a, b int32) int { return cmp.Or(strings.Compare(ops[a].Tree, ops[b].Tree), cmp.Compare(a, b)) })
	sorted := make([]Op, len(ops))
	for i, from := range order {
		sorted[i] = ops[from]
	}
	return sorted
}

// writeOf returns the write of some ops that have been checked.
func (db *DB) writeOf(ops steps) commit.Write {
	var guards []decide.Guard
	w := commit.Write{Ops: ops}
	for i := range ops {
		op := &ops[i]
		if w.Cost += batch.Cost(1, int64(len(op.Key))); op.Kind == OpSet {
			w.Cost += int64(len(op.Value))
			w.Effect, w.HasTTLs = commit.Creates, w.HasTTLs || op.TTL != 0
		}
		if op.Conditional || op.Kind == OpCheck {
			guards = append(slices.Grow(guards, min(len(ops)-i, 4)), db.guard(op.Key, op.Version))
		}
	}
	if guards != nil {
		w.Terms = &decide.Terms{Guards: guards}
	}
	return w
}

func checkOps(ops []Op, named bool) error {
	if err := valid.BatchSize(len(ops), 0); err != nil {
		return err
	}
	size := 0
	for i := range ops {
		op := &ops[i]
		err := cmp.Or(valid.Entry(op.Key, op.Value), valid.TTL(op.TTL))
		switch size += len(op.Key) + len(op.Value); {
		case op.Kind > OpCheck:
			err = fmt.Errorf("%w: %d is no kind of op", ErrInvalid, op.Kind)
		case !op.Version.IsZero() && !op.Conditional && op.Kind != OpCheck:
			err = fmt.Errorf("%w: an op has a Version, and is not Conditional", ErrInvalid)
		case named && op.Tree == "":
			err = fmt.Errorf("%w: in a batch for several trees, each op must name its own", ErrInvalid)
		case !named && op.Tree != "":
			err = fmt.Errorf("%w: an op names tree %q; give such a batch to the DB or the Tenant", ErrInvalid, op.Tree)
		}
		if err != nil {
			return fmt.Errorf("%w (op %d)", err, i)
		}
	}
	return valid.BatchSize(0, size)
}
