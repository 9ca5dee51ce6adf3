package lattice

import (
	"cmp"
	"context"
	"iter"

	"github.com/lattice-kv/lattice/internal/batch"
	"github.com/lattice-kv/lattice/internal/store"
)

// Get returns the value of a key, or [ErrNotFound]. Like every read, it sees all
// acknowledged writes and none that is not yet durable, and what it returns is
// the caller's to keep or change.
func (t *Tree) Get(ctx context.Context, key string) ([]byte, error) {
	e, err := t.GetEntry(ctx, key)
	return e.Value, err
}

// GetEntry is like Get, and also returns the version.
func (t *Tree) GetEntry(ctx context.Context, key string) (Entry, error) {
	if err := t.db.usable(ctx); err != nil {
		return Entry{}, err
	}
	if err := checkEntry(key, nil); err != nil {
		return Entry{}, err
	}
	id, ok := t.db.pipeline.ID(&t.handle)
	if !ok {
		return Entry{}, ErrNotFound
	}
	e, err := t.db.store.Get(id, key)
	if err != nil {
		return Entry{}, err
	}
	return t.db.entry(&e), nil
}

// GetMany returns the values of those keys that have one, all as of one moment.
func (t *Tree) GetMany(ctx context.Context, keys []string) (map[string][]byte, error) {
	if err := t.db.usable(ctx); err != nil {
		return nil, err
	}
	if len(keys) > MaxBatchEntries {
		return nil, tooLarge("a batch", len(keys), "entries", MaxBatchEntries)
	}
	for _, key := range keys {
		if err := checkEntry(key, nil); err != nil {
			return nil, err
		}
	}
	values := make(map[string][]byte, len(keys))
	if id, ok := t.db.pipeline.ID(&t.handle); ok {
		if err := t.db.store.GetMany(ctx, id, keys, func(e store.Entry) { values[e.Key] = e.Value }); err != nil {
			return nil, err
		}
	}
	return values, nil
}

// Scan yields the entries of a range in key order, as they were when the loop
// began. If it yields an error, that is the last thing it yields.
//
// The loop may write to the store, and may take as long as it likes: a slow scan
// holds up no writer, and keeps little but disk space from being freed.
//
// A scan steps over each recently deleted key in its range. To consume a tree as
// a queue, start From the last key taken, or remove keys with [Tree.DeleteRange].
func (t *Tree) Scan(ctx context.Context, r Range) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		if id, ok := t.db.pipeline.ID(&t.handle); ok {
			t.db.scan(ctx, id, r, yield)
		} else if err := cmp.Or(t.db.usable(ctx), r.check()); err != nil {
			yield(Entry{}, err)
		}
	}
}

func (db *DB) scan(ctx context.Context, id batch.TreeID, r Range, yield func(Entry, error) bool) {
	if err := db.each(ctx, id, r, yield); err != nil {
		yield(Entry{}, err)
	}
}

// each yields entries until the range ends, yield declines or there is an error.
func (db *DB) each(ctx context.Context, id batch.TreeID, r Range, yield func(Entry, error) bool) error {
	from, to, ok := r.bounds()
	if err := cmp.Or(db.usable(ctx), r.check()); err != nil || !ok {
		return err
	}
	scan, err := db.store.Scan(id, from, to, r.Reverse)
	if err != nil {
		return err
	}
	defer scan.Close()
	var e store.Entry
	for {
		if ok, err := scan.Next(&e); !ok || !yield(db.entry(&e), nil) {
			return err
		}
		if err := db.usable(ctx); err != nil {
			return err
		}
	}
}

func (db *DB) entry(e *store.Entry) Entry {
	return Entry{Key: e.Key, Value: e.Value, Version: Version{Clock: e.Clock, Origin: db.dir.origin}}
}

// usable returns the error of a call that cannot go on.
func (db *DB) usable(ctx context.Context) error {
	if db.closed.Load() {
		return ErrClosed
	}
	return ctx.Err()
}
