package lattice

import (
	"cmp"
	"context"
	"time"

	"github.com/lattice-kv/lattice/internal/batch"
	"github.com/lattice-kv/lattice/internal/commit"
)

// A WriteOption changes how one write is made.
type WriteOption struct {
	noWait bool
	ttl    time.Duration
}

func merged(opts []WriteOption) (all WriteOption) {
	for _, o := range opts {
		all = WriteOption{all.noWait || o.noWait, cmp.Or(o.ttl, all.ttl)}
	}
	return all
}

// TTL has what is set expire after some time. From that instant no read sees it and no
// limit counts it. Zero leaves it to the tree's default, and [Forever] means never.
func TTL(d time.Duration) WriteOption { return WriteOption{ttl: d} }

// NoWait has a write refused at once if it meets a shut gate or a backlog.
// A write that is let in is not paced. It still waits for its sync, and is refused
// if its turn does not come in a second.
func NoWait() WriteOption { return WriteOption{noWait: true} }

// Set stores a value under a key, and returns once that is durable. Like every
// write, it keeps no reference to its arguments after it returns.
func (t *Tree) Set(ctx context.Context, key string, value []byte, opts ...WriteOption) error {
	return t.writeOne(ctx, batch.Op{Kind: batch.Set, Key: key, Value: value}, commit.Creates, opts)
}

// SetMany stores all the entries or none, and readers see them all at once. If a
// key is repeated, its last value wins.
func (t *Tree) SetMany(ctx context.Context, entries []Entry, opts ...WriteOption) error {
	cost, hasTTLs, err := checkBatch(entries)
	if err != nil {
		return err
	}
	if len(entries) == 0 {
		return t.db.usable(ctx)
	}
	w := commit.Write{Ops: sets(entries), Cost: cost, HasTTLs: hasTTLs, Effect: commit.Creates}
	return t.write(ctx, &w, opts)
}

// sets presents a caller's entries as a batch, without copying them.
type sets []Entry

func (s sets) Len() int { return len(s) }
func (s sets) At(i int) batch.Op {
	return batch.Op{Kind: batch.Set, Key: s[i].Key, Value: s[i].Value, TTL: s[i].TTL}
}

// Delete removes a key. It is not an error if the key has no value.
func (t *Tree) Delete(ctx context.Context, key string, opts ...WriteOption) error {
	return t.writeOne(ctx, batch.Op{Kind: batch.Delete, Key: key}, commit.Keeps, opts)
}

// DeleteRange removes every key in a range at once, at the cost of one small
// write however many there are.
func (t *Tree) DeleteRange(ctx context.Context, r Range, opts ...WriteOption) error {
	if err := r.check(); err != nil {
		return err
	}
	from, to, ok := r.bounds()
	if !ok {
		return t.db.usable(ctx)
	}
	return t.writeOne(ctx, batch.Op{Kind: batch.DeleteRange, Key: from, Value: []byte(to)}, commit.Keeps, opts)
}

func (t *Tree) writeOne(ctx context.Context, op batch.Op, effect commit.Effect, opts []WriteOption) error {
	if err := checkEntry(op.Key, op.Value); err != nil {
		return err
	}
	w := commit.Write{Op: op, Cost: op.Cost(), Effect: effect}
	return t.write(ctx, &w, opts)
}

// write is the way of every mutation into the pipeline.
func (t *Tree) write(ctx context.Context, w *commit.Write, opts []WriteOption) error {
	o := merged(opts)
	if err := checkTTL(o.ttl); err != nil {
		return err
	}
	w.NoWait, w.TTL = o.noWait, o.ttl
	receipt, err := t.db.pipeline.Submit(ctx, t.handle, w)
	if err != nil {
		return public(err)
	}
	if t.db.instruments != nil {
		t.record(ctx, receipt)
	}
	return nil
}
