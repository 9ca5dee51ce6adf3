package lattice

import (
	"cmp"
	"context"
	"fmt"
	"sync"

	"github.com/lattice-kv/lattice/crdt"
	"github.com/lattice-kv/lattice/internal/batch"
	"github.com/lattice-kv/lattice/internal/commit"
	"github.com/lattice-kv/lattice/internal/decide"
	"github.com/lattice-kv/lattice/internal/mergeable/edit"
	"github.com/lattice-kv/lattice/internal/valid"
)

// A KeyDelta is a delta for the CRDT under a key.
type KeyDelta struct {
	Key   string
	Delta crdt.Delta
}

// ApplyDelta changes the CRDT under a key, and creates it if there is none. It never conflicts
// with another writer. If the key holds something else the error is [ErrWrongType].
//
// A CRDT is one entry. Its value is its encoded state, which is what limits count, and it is
// deleted and expires as a whole. A delta restarts its time if the write or the tree has a TTL, and
// otherwise leaves its deadline alone. So does one that only removes.
func (t *Tree) ApplyDelta(ctx context.Context, key string, d crdt.Delta, opts ...WriteOption) error {
	_, err := t.apply(ctx, []KeyDelta{{key, d}}, false, merged(opts))
	return err
}

// ApplyDeltaMany applies all the deltas, in order, or none.
func (t *Tree) ApplyDeltaMany(ctx context.Context, deltas []KeyDelta, opts ...WriteOption) error {
	_, err := t.apply(ctx, deltas, false, merged(opts))
	return err
}

// A deltaBatch is the ops and the terms of some deltas.
type deltaBatch struct {
	terms  decide.Terms
	editor edit.Deltas
	one    [1]edit.Change
}

var spareDeltaBatches = sync.Pool{New: func() any { return new(deltaBatch) }}

// apply applies some deltas and, if it counts, returns the sum of the last.
func (t *Tree) apply(ctx context.Context, deltas []KeyDelta, counts bool, o WriteOption) (int64, error) {
	w, err := checkDeltas(deltas)
	if err != nil || len(deltas) == 0 {
		return 0, cmp.Or(err, t.db.usable(ctx))
	}
	b := spareDeltaBatches.Get().(*deltaBatch)
	defer func() { *b = deltaBatch{}; spareDeltaBatches.Put(b) }()
	e := &b.editor
	e.Origin, e.Counts = t.db.dir.origin, counts
	e.Changes, b.terms.Editor, w.Ops, w.Terms = b.one[:0], e, e, &b.terms
	b.terms.Simple = len(deltas) == 1 && deltas[0].Delta.Type == crdt.Counter && deltas[0].Delta.State == nil
	for _, d := range deltas {
		e.Changes = append(e.Changes, edit.Change{Key: d.Key, Delta: d.Delta})
	}
	describe := func(f *fingerprint) {
		for _, d := range deltas {
			f.add(d.Key, d.Delta.Field, fmt.Sprint(d.Delta.Type, d.Delta.Remove, d.Delta.Amount, counts))
		}
	}
	outcome, err := t.db.once(ctx, t.handle, o, describe, func(claim *commit.Claim) (outcome commit.Outcome, err error) {
		err = t.contend(o, func() error {
			for i := range e.Changes {
				if c := &e.Changes[i]; edit.NeedsBasis(c.State) {
					if c.Basis, err = t.basis(ctx, c.Key, c.State); err != nil {
						return err
					}
				}
			}
			outcome, err = t.send(ctx, &w, o, claim)
			return err
		})
		return outcome, err
	})
	return number(outcome.Result), err
}

// checkDeltas returns their write, but for its ops and terms.
func checkDeltas(deltas []KeyDelta) (w commit.Write, _ error) {
	if len(deltas) > MaxBatchDeltas {
		return w, valid.TooLarge("a batch", len(deltas), "deltas", MaxBatchDeltas)
	}
	size := 0
	for i := range deltas {
		key, d := deltas[i].Key, &deltas[i].Delta
		err := cmp.Or(d.Check(), valid.Entry(key, d.Value), valid.Field(d.Field))
		if err == nil && d.State != nil {
			err = valid.Fields(d.State)
		}
		if err != nil && len(deltas) > 1 {
			err = fmt.Errorf("%w (delta %d)", err, i)
		}
		if err != nil {
			return w, err
		}
		if size += len(key) + d.Size(); !d.Remove {
			w.Effect = commit.Creates
		}
	}
	w.Cost = batch.Cost(len(deltas), int64(size))
	return w, valid.BatchSize(0, size)
}
