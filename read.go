package lattice

import (
	"cmp"
	"context"
	"iter"
	"time"

	"github.com/lattice-kv/lattice/crdt"
	"github.com/lattice-kv/lattice/internal/batch"
	"github.com/lattice-kv/lattice/internal/commit"
	"github.com/lattice-kv/lattice/internal/store"
	"github.com/lattice-kv/lattice/internal/valid"
)

// A reader is the reads of a tree, as it is or as a snapshot has it.
type reader struct {
	db     *DB
	handle *commit.Handle
	// If there is a snapshot, id is what the name led to in it.
	snapshot *Snapshot
	id       batch.TreeID
}

// Get returns the value of a key, or [ErrNotFound]. Like every read, it sees all
// acknowledged writes and none that is not yet durable, as of the call or of its
// snapshot, and what it returns is the caller's to keep or change.
//
// A key that holds a CRDT gives [ErrWrongType].
func (t *reader) Get(ctx context.Context, key string) ([]byte, error) {
	e, err := t.get(ctx, key, false)
	return e.Value, err
}

// GetEntry is like Get, and also returns the version. It gives a CRDT as its type and
// its whole encoded state.
func (t *reader) GetEntry(ctx context.Context, key string) (Entry, error) {
	return t.get(ctx, key, true)
}

func (t *reader) get(ctx context.Context, key string, anyType bool) (Entry, error) {
	if err := t.usable(ctx); err != nil {
		return Entry{}, err
	}
	if err := valid.Entry(key, nil); err != nil {
		return Entry{}, err
	}
	var e store.Entry
	err := t.read(1, func(id batch.TreeID) (err error) {
		if id == 0 {
			return ErrNotFound
		}
		switch e, err = t.source().Get(id, key); {
		case e.Type == crdt.Bytes:
			return err
		case anyType:
			return store.Whole(t.source(), id, &e)
		}
		return wantPlain(&e)
	})
	if err != nil {
		return Entry{}, err
	}
	return t.entry(&e), nil
}

func wantPlain(e *store.Entry) error { return wantType(e.Key, e.Type, crdt.Bytes) }

// read charges for a read of some ops, and makes it under the tree's id, which is zero if it
// has none. It does so again if the name has turned to another tree meanwhile.
func (t *reader) read(ops int, from func(batch.TreeID) error) error {
	p := t.db.pipeline
	if err := p.ChargeRead(t.handle, ops); err != nil {
		return public(err)
	}
	if s := t.snapshot; s != nil {
		s.enter()
		defer s.leave()
		return from(t.id)
	}
	for {
		id := p.ID(t.handle)
		if err := from(id); p.ID(t.handle) == id {
			return err
		}
	}
}

func (t *reader) source() store.Source {
	if t.snapshot != nil {
		return t.snapshot.data
	}
	return t.db.store
}

// GetMany returns the values of those keys that have one, all as of one moment. If
// any holds a CRDT it fails with [ErrWrongType], and past [MaxBatchSize] with [ErrTooLarge].
func (t *reader) GetMany(ctx context.Context, keys []string) (map[string][]byte, error) {
	if err := t.usable(ctx); err != nil {
		return nil, err
	}
	if len(keys) > MaxBatchEntries {
		return nil, valid.TooLarge("a batch", len(keys), "entries", MaxBatchEntries)
	}
	for _, key := range keys {
		if err := valid.Entry(key, nil); err != nil {
			return nil, err
		}
	}
	values := make(map[string][]byte, len(keys))
	err := t.read(len(keys), func(id batch.TreeID) error {
		if clear(values); id == 0 {
			return nil
		}
		size := 0
		return t.source().GetMany(ctx, id, keys, func(e store.Entry) error {
			values[e.Key], size = e.Value, size+len(e.Key)+len(e.Value)
			return cmp.Or(wantPlain(&e), valid.BatchSize(0, size))
		})
	})
	if err != nil {
		return nil, err
	}
	return values, nil
}

// Scan yields the entries of a range in key order, as they were when the loop
// began or in its snapshot. If it yields an error, that is the last thing it yields.
// A CRDT is yielded as [Tree.GetEntry] gives it.
//
// The loop may write to the store, and may take as long as it likes: a slow scan
// holds up no writer, and keeps little but disk space from being freed.
//
// Under its tenant's limit on ops, a scan can be refused at its start. Later it waits.
//
// A scan steps over each recently deleted key in its range. To consume a tree as
// a queue, start From the last key taken, or remove keys with [Tree.DeleteRange].
func (t *reader) Scan(ctx context.Context, r Range) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		if err := t.each(ctx, r, PageEntries, func(e *store.Entry) bool { return yield(t.entry(e), nil) }); err != nil {
			yield(Entry{}, err)
		}
	}
}

// PageEntries is how many entries of a scan count as one op of a tenant's rate.
const PageEntries = 1000

// each yields entries until the range ends, yield declines or there is an error. It charges
// one op for every so many.
func (t *reader) each(ctx context.Context, r Range, perOp int, yield func(*store.Entry) bool) error {
	if s := t.snapshot; s != nil {
		s.enter()
		defer s.leave()
	}
	from, to, ok := r.bounds()
	if err := cmp.Or(t.usable(ctx), r.check()); err != nil || !ok {
		return err
	}
	var scan *store.Scan
	end := func() {
		if scan != nil {
			scan.Close()
			scan = nil
		}
	}
	defer end()
	err := t.read(1, func(id batch.TreeID) (err error) {
		if end(); id != 0 {
			scan, err = t.source().Scan(id, from, to, r.Reverse)
		}
		return err
	})
	if scan == nil {
		return err
	}
	var e store.Entry
	for paid := perOp; ; paid-- {
		if ok, err := scan.Next(&e); !ok {
			return err
		}
		if paid == 0 {
			if err := t.db.pipeline.ChargePage(ctx, t.handle); err != nil {
				return public(err)
			}
			paid = perOp
		}
		if !yield(&e) {
			return nil
		}
		if err := t.usable(ctx); err != nil {
			return err
		}
	}
}

func (t *reader) entry(e *store.Entry) Entry {
	return Entry{Key: e.Key, Value: e.Value, TTL: t.ttl(e), Type: e.Type, Version: Version{e.Clock(), t.db.dir.origin}}
}

func (t *reader) ttl(e *store.Entry) time.Duration {
	switch {
	case e.Deadline == 0:
		return 0
	case t.snapshot != nil:
		return time.Duration(e.Deadline - t.snapshot.data.Time())
	}
	return t.db.timeLeft(e.Deadline)
}

// timeLeft is never zero, which would mean that there is no deadline.
func (db *DB) timeLeft(deadline int64) time.Duration {
	return time.Duration(max(deadline-db.store.Clock().Now(), 1))
}

// usable returns the error of a call that cannot go on.
func (db *DB) usable(ctx context.Context) error {
	if db.closed.Load() {
		return ErrClosed
	}
	return ctx.Err()
}

func (t *reader) usable(ctx context.Context) error {
	if t.snapshot != nil {
		return cmp.Or(t.db.usable(ctx), t.snapshot.err())
	}
	return t.db.usable(ctx)
}
