package lattice

import (
	"context"
	"encoding/binary"

	"github.com/lattice-kv/lattice/internal/batch"
	"github.com/lattice-kv/lattice/internal/commit"
	"github.com/lattice-kv/lattice/internal/decide"
	"github.com/lattice-kv/lattice/internal/store"
)

// DeleteRangeWhere deletes the keys in a range that the predicate approves of, and returns how
// many. It scans the range as it is when the call begins, so it leaves keys that are added later.
//
// It deletes in chunks, which yield to other writes and meet pressure as those of
// [Tree.BulkLoad] do. If it stops after some, the error is a [PartialError].
func (t *Tree) DeleteRangeWhere(ctx context.Context, r Range, p Predicate, opts ...WriteOption) (deleted int64, err error) {
	return t.deleteWhere(ctx, r, p.test(), merged(opts))
}

func (t *Tree) deleteWhere(ctx context.Context, r Range, p test, o WriteOption) (int64, error) {
	if p == nil {
		return 0, errNoPredicate
	}
	t = t.pinned()
	j := &job{tree: t, source: t, rest: r, options: o}
	j.pick = func(e *store.Entry) (batch.Op, error) {
		if yes, err := t.ask(ctx, p, e); !yes {
			return batch.Op{}, err
		}
		return batch.Op{Kind: batch.Delete, Key: e.Key, Clock: e.Clock()}, nil
	}
	j.write = func(ops []batch.Op) error {
		return t.contend(o, func() (err error) {
			ops, err = j.deleteUnchanged(ctx, ops)
			return err
		})
	}
	return j.run(ctx, "delete where")
}

// deleteUnchanged makes some deletes. With a mismatch it returns those that are still wanted.
func (j *job) deleteUnchanged(ctx context.Context, ops []batch.Op) (again []batch.Op, _ error) {
	result, err := j.send(ctx, ops, commit.Keeps, unchanged{})
	for ; len(result) > 0 && err == nil; result = result[8:] {
		var (
			e  store.Entry
			op batch.Op
		)
		if e, err = j.tree.current(ops[number(result)].Key); err == nil && e.Clock() != 0 {
			op, err = j.pick(&e)
		}
		if op.Kind != batch.Skip {
			again = append(again, op)
		}
	}
	if err == nil && len(again) > 0 {
		err = &MismatchError{j.tree.Name(), again[0].Key, j.tree.db.version(again[0].Clock)}
	}
	return again, err
}

// unchanged is the editor of deletes that each have the clock of what they are for. The result
// is how many were made, and then the places of those whose keys have other values.
type unchanged struct{}

func (unchanged) Edit(s *decide.Scene) error {
	var made uint64
	s.Result = binary.LittleEndian.AppendUint64(s.Result, 0)
	for i := range s.Ops {
		op := &s.Ops[i]
		switch e, found := s.Get(op.Key); {
		case e.Clock() == op.Clock:
			made++
		case found:
			s.Result = binary.LittleEndian.AppendUint64(s.Result, uint64(i))
			fallthrough
		default:
			op.Kind = batch.Skip
		}
		op.Clock = 0
	}
	binary.LittleEndian.PutUint64(s.Result, made)
	return nil
}
