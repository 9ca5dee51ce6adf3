package lattice

import (
	"cmp"
	"context"
	"time"

	"github.com/lattice-kv/lattice/internal/batch"
	"github.com/lattice-kv/lattice/internal/commit"
	"github.com/lattice-kv/lattice/internal/decide"
	"github.com/lattice-kv/lattice/internal/mergeable/edit"
	"github.com/lattice-kv/lattice/internal/valid"
)

// A WriteOption changes how one write is made.
type WriteOption struct {
	noWait    bool
	divisible bool
	ttl       time.Duration
	requestID string
}

// WriteSettings returns what some options come to. It is for code that passes writes on.
func WriteSettings(opts []WriteOption) (ttl time.Duration, noWait, divisible bool, requestID string) {
	o := merged(opts)
	return o.ttl, o.noWait, o.divisible, o.requestID
}

func merged(opts []WriteOption) (all WriteOption) {
	for _, o := range opts {
		all = WriteOption{all.noWait || o.noWait, all.divisible || o.divisible, cmp.Or(o.ttl, all.ttl), cmp.Or(o.requestID, all.requestID)}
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

// Divisible says that a batch is several callers' writes, which could be made apart. If it is more
// than its tenant may write in a second it then gets [ErrTooLarge], where another would pass on
// credit and leave later calls to wait.
func Divisible() WriteOption { return WriteOption{divisible: true} }

// Set stores a value under a key, and returns once that is durable. Like every
// write, it keeps no reference to its arguments after it returns. It replaces whatever
// the key holds, a CRDT too.
func (t *Tree) Set(ctx context.Context, key string, value []byte, opts ...WriteOption) error {
	return t.writeOne(ctx, batch.Op{Kind: batch.Set, Key: key, Value: value}, commit.Creates, opts)
}

// SetMany stores all the entries or none, and readers see them all at once. If a
// key is repeated, its last value wins.
func (t *Tree) SetMany(ctx context.Context, entries []Entry, opts ...WriteOption) error {
	w, err := checkBatch(entries)
	if err != nil {
		return err
	}
	if len(entries) == 0 {
		return t.db.usable(ctx)
	}
	return t.write(ctx, &w, opts)
}

// sets presents a caller's entries as a batch, without copying them.
type sets []Entry

func (s sets) Len() int { return len(s) }
func (s sets) Read(i int, op *batch.Op) {
	e := &s[i]
	op.Kind, op.Type, op.Key, op.Value, op.TTL = batch.Set, e.Type, e.Key, e.Value, e.TTL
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
	if err := valid.Entry(op.Key, op.Value); err != nil {
		return err
	}
	return t.write(ctx, &commit.Write{Op: op, Cost: op.Cost(), Effect: effect}, opts)
}

// write is submit for a caller who needs no outcome.
func (t *Tree) write(ctx context.Context, w *commit.Write, opts []WriteOption) error {
	_, err := t.submit(ctx, w, merged(opts))
	return err
}

// submit makes a write, unless its request's id says that it has been made.
func (t *Tree) submit(ctx context.Context, w *commit.Write, o WriteOption) (commit.Outcome, error) {
	if o.requestID == "" {
		return t.send(ctx, w, o, nil)
	}
	own := *w // Only this one escapes.
	return t.db.once(ctx, t.handle, o, func(f *fingerprint) { f.addWrite(&own) }, func(claim *commit.Claim) (commit.Outcome, error) {
		return t.send(ctx, &own, o, claim)
	})
}

// send is the way of every mutation of one tree into the pipeline.
func (t *Tree) send(ctx context.Context, w *commit.Write, o WriteOption, claim *commit.Claim) (commit.Outcome, error) {
	if err := o.apply(w, claim); err != nil {
		return commit.Outcome{}, err
	}
	receipt, err := t.db.pipeline.Submit(ctx, t.handle, w)
	return t.finish(ctx, &receipt, err)
}

func (o WriteOption) apply(w *commit.Write, claim *commit.Claim) error {
	w.Divisible = w.Divisible || o.divisible
	if w.NoWait, w.TTL, w.Claim = o.noWait, o.ttl, claim; w.HasTypes && w.Terms == nil {
		w.Terms = &decide.Terms{Editor: edit.Copies{}}
	}
	return valid.TTL(o.ttl)
}

func (t *Tree) finish(ctx context.Context, receipt *commit.Receipt, err error) (commit.Outcome, error) {
	if err != nil {
		return commit.Outcome{}, t.db.public(err)
	}
	if t.db.instruments != nil && receipt.Clock != 0 {
		t.record(ctx, *receipt)
	}
	return receipt.Outcome, nil
}
