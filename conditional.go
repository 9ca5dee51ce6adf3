package lattice

import (
	"cmp"
	"context"
	"errors"
	"math"

	"github.com/lattice-kv/lattice/internal/batch"
	"github.com/lattice-kv/lattice/internal/commit"
	"github.com/lattice-kv/lattice/internal/decide"
	"github.com/lattice-kv/lattice/internal/valid"
)

// SetIfVersion is [Tree.Set] on condition that the key is at a version or, given the zero
// Version, has no value. It returns the new version, or else a [MismatchError].
//
// Like every condition, it is judged against all the writes before it, and the answer
// comes once those are durable.
func (t *Tree) SetIfVersion(ctx context.Context, key string, value []byte, v Version, opts ...WriteOption) (Version, error) {
	w, err := t.db.writeIf(batch.Op{Kind: batch.Set, Key: key, Value: value}, commit.Creates, v)
	if err != nil {
		return Version{}, err
	}
	outcome, err := t.submit(ctx, &w, merged(opts))
	return t.db.version(outcome.Clock), err
}

// DeleteIfVersion is [Tree.Delete] on the same condition.
func (t *Tree) DeleteIfVersion(ctx context.Context, key string, v Version, opts ...WriteOption) error {
	w, err := t.db.writeIf(batch.Op{Kind: batch.Delete, Key: key}, commit.Keeps, v)
	if err != nil {
		return err
	}
	return t.write(ctx, &w, opts)
}

// GetOrSet returns a key's value if it has one, and otherwise sets it and returns the value
// given. Of callers who race, all get the same value, and only one gets false for found.
func (t *Tree) GetOrSet(ctx context.Context, key string, value []byte, opts ...WriteOption) (actual []byte, found bool, err error) {
	w, err := t.db.writeIf(batch.Op{Kind: batch.Set, Key: key, Value: value}, commit.Creates, Version{})
	if err != nil {
		return nil, false, err
	}
	o, actual := merged(opts), value
	// A retry is told that it stored this value, so it must have the same.
	describe := func(f *fingerprint) { f.add("get or set", key, string(value)) }
	_, err = t.db.once(ctx, t.handle, o, describe, func(claim *commit.Claim) (commit.Outcome, error) {
		for {
			outcome, err := t.send(ctx, &w, o, claim)
			if !errors.Is(err, ErrVersionMismatch) {
				return outcome, err
			}
			if e, err := t.current(key); err != nil || e.Clock() != 0 {
				actual, found = e.Value, true
				return outcome, cmp.Or(err, wantPlain(&e))
			}
		}
	})
	if err != nil {
		return nil, false, err
	}
	return actual, found, nil
}

func (db *DB) writeIf(op batch.Op, effect commit.Effect, v Version) (commit.Write, error) {
	both := &struct {
		decide.Terms
		guards [1]decide.Guard
	}{guards: [1]decide.Guard{db.guard(op.Key, v)}}
	both.Guards = both.guards[:]
	return commit.Write{Op: op, Cost: op.Cost(), Effect: effect, Terms: &both.Terms}, valid.Entry(op.Key, op.Value)
}

func (db *DB) guard(key string, v Version) decide.Guard {
	if v != db.version(v.Clock) {
		v.Clock = math.MaxUint64 // It is another store's, and no key has this one.
	}
	return decide.Guard{Key: key, Clock: v.Clock}
}

// version returns the one that has a clock, which may be zero.
func (db *DB) version(clock uint64) Version {
	if clock == 0 {
		return Version{}
	}
	return Version{Clock: clock, Origin: db.dir.origin}
}
