package lattice

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"

	"github.com/lattice-kv/lattice/internal/batch"
	"github.com/lattice-kv/lattice/internal/commit"
	"github.com/lattice-kv/lattice/internal/decide"
	"github.com/lattice-kv/lattice/internal/store"
)

// The committer looks up each op of a job's chunk, which others wait for.
const jobChunkOps, jobChunkBytes = 4096, 1 << 20

// A job scans a range of one tree, and writes chunks to that or another as it goes.
type job struct {
	tree, source *Tree
	options      WriteOption
	// pick returns the op for an entry, which may be a skip. write writes some, with send.
	pick  func(e *store.Entry) (batch.Op, error)
	write func(ops []batch.Op) error

	rest          Range
	done, unknown int64
	underWay      bool
}

// run returns how many ops were made. A request's id is stored once they all have been.
func (j *job) run(ctx context.Context, verb string) (int64, error) {
	t := j.tree
	describe := func(f *fingerprint) { f.add(verb, j.source.Name(), j.rest.Prefix, j.rest.From, j.rest.To) }
	outcome, err := t.db.once(ctx, t.handle, j.options, describe, func(claim *commit.Claim) (commit.Outcome, error) {
		err := j.scan(ctx)
		result := binary.LittleEndian.AppendUint64(nil, uint64(j.done))
		if claim != nil && err == nil {
			claim.Result = result
			err = t.persist(ctx, j.underWay, func() error {
				_, err := t.send(ctx, &commit.Write{Cost: batch.Cost(1, 0), Terms: &decide.Terms{}}, j.options, claim)
				return err
			})
		}
		return commit.Outcome{Result: result}, err
	})
	if err != nil && j.done+j.unknown > 0 {
		err = &PartialError{Done: j.done, Unknown: j.unknown, Rest: j.rest, Err: err}
	}
	return number(outcome.Result), err
}

func (j *job) scan(ctx context.Context) (err error) {
	var (
		ops  []batch.Op
		cost int64
	)
	unread := j.source.each(ctx, j.rest, PageEntries, func(e *store.Entry) bool {
		var op batch.Op
		if op, err = j.pick(e); op.Kind != batch.Skip {
			ops, cost = append(ops, op), cost+op.Cost()
		}
		if err == nil && (len(ops) == jobChunkOps || cost >= jobChunkBytes) {
			err = j.flush(ops)
			clear(ops)
			ops, cost = ops[:0], 0
		}
		return err == nil
	})
	if err == nil && unread == nil && len(ops) > 0 {
		err = j.flush(ops)
	}
	return cmp.Or(err, unread)
}

// flush writes a chunk or, if a limit refuses it, as much as may be.
func (j *job) flush(ops []batch.Op) error {
	if !j.rest.Reverse {
		j.rest.From = ops[0].Key
	}
	err := j.write(ops)
	if last := ops[len(ops)-1].Key; err == nil && j.rest.Reverse && last != "" {
		j.rest.To = last
	}
	if half := len(ops) / 2; half > 0 && lessMayPass(err) {
		if err = j.flush(ops[:half]); err == nil {
			err = j.flush(ops[half:])
		}
	}
	return err
}

// send submits some ops, whose editor's result begins with how many it let through. It
// returns the rest of that.
func (j *job) send(ctx context.Context, ops batch.List, effect commit.Effect, editor decide.Editor) (result []byte, _ error) {
	w := commit.Write{Ops: ops, Effect: effect, Terms: &decide.Terms{Editor: editor}, Bulk: true, Divisible: len(ops) > 1}
	for _, op := range ops {
		w.Cost, w.HasTTLs = w.Cost+op.Cost(), w.HasTTLs || op.Deadline != 0
	}
	err := j.tree.persist(ctx, j.underWay, func() error {
		outcome, err := j.tree.send(ctx, &w, j.options, nil)
		result = outcome.Result
		return err
	})
	if errors.Is(err, ErrOutcomeUnknown) {
		j.unknown = int64(len(ops))
	}
	if err != nil {
		return nil, err
	}
	j.done, j.underWay = j.done+number(result), true
	return result[8:], nil
}
