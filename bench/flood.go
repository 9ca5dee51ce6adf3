package main

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/lattice-kv/lattice"
)

// writer is the part of a tree that the overload cases write to.
type writer interface {
	Set(ctx context.Context, key string, value []byte, opts ...lattice.WriteOption) error
	SetMany(ctx context.Context, entries []lattice.Entry, opts ...lattice.WriteOption) error
}

// pebbleWriter drops the context, since Pebble's writes take none.
type pebbleWriter struct{ store pebbleEngine }

func (w pebbleWriter) Set(_ context.Context, key string, value []byte, _ ...lattice.WriteOption) error {
	return w.store.Set(key, value)
}

func (w pebbleWriter) SetMany(_ context.Context, entries []lattice.Entry, _ ...lattice.WriteOption) error {
	return w.store.SetMany(entries)
}

// flood writes batches of small entries that were never written before. It
// shares the processor with the store, so it reuses their memory, and offers a
// refused batch again as it is.
type flood struct {
	claimed atomic.Int64 // entries handed out
	batches sync.Pool
}

type floodBatch struct {
	entries [batchKeys]lattice.Entry
	keys    [batchKeys][hashedKeyBytes]byte // the memory of the entries' keys
	fresh   bool
}

func newFlood() *flood {
	valuePool() // built before the clock starts
	return &flood{batches: sync.Pool{New: func() any { return new(floodBatch) }}}
}

func (f *flood) write(ctx context.Context, w writer) error {
	b := f.batches.Get().(*floodBatch)
	defer f.batches.Put(b)
	if !b.fresh {
		b.fill(f.claimed.Add(batchKeys) - batchKeys)
	}
	err := w.SetMany(ctx, b.entries[:])
	b.fresh = lattice.IsRefusal(err)
	return err
}

// fill rewrites the keys in place, which is safe because neither store keeps a
// write's arguments after it returns.
func (b *floodBatch) fill(first int64) {
	g := generator{shape: smallEntries}
	for k := range b.entries {
		i := first + int64(k)
		b.keys[k] = hashedKey(i)
		b.entries[k] = lattice.Entry{Key: asString(b.keys[k][:]), Value: g.value(i)}
	}
}

// writeQuietly makes the quiet tree's i'th write. In Pebble, the prefix is all
// that sets it apart from the flood.
func writeQuietly(ctx context.Context, w writer, i int64) error {
	g, key := generator{shape: smallEntries}, hashedKey(i)
	return w.Set(ctx, "quiet/"+string(key[:]), g.value(i))
}
