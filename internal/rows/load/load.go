// Package load writes a stream of rows to a tree, parsing each batch while
// the one before it is being written.
package load

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"time"

	"github.com/lattice-kv/lattice"
	"github.com/lattice-kv/lattice/internal/rows"
)

// Tree is the part of a lattice.Tree that a load needs.
type Tree interface {
	BulkAppendChunkAsOf(ctx context.Context, load string, offset int64, asOf time.Time, entries []lattice.Entry, opts ...lattice.WriteOption) (int64, error)
}

// Progress is how far a load has come. It counts only what is durable.
type Progress struct {
	Rows    int64 // rows written, repeats included
	BadRows int64
	Expired int64 // rows of an export that were left out, since their time had passed
	Line    int64 // every good row up to this line is written

	// LastKey is that of the last row written, if the stream is an export.
	LastKey string

	// RefusedLine is where the first unwritten row starts, if a refusal ended the load.
	RefusedLine int64

	// Repeats counts rows whose key an earlier row had. It is a lower bound
	// unless RepeatsExact.
	Repeats      int64
	RepeatsExact bool
}

// Options says how to write. The zero value will do.
type Options struct {
	// TTL is given to every row, as by [lattice.TTL].
	TTL time.Duration
	// MaxRows and MaxBytes bound one write, unless zero. Under a rate they should be
	// a second's allowance: a larger write passes on credit, and a long wait follows.
	MaxRows, MaxBytes int64
	// Report is called as the load advances, with the bad rows that it has passed.
	Report func(Progress, []*rows.BadRowError)
	// Waiting is called with each refusal that is about to be waited out.
	Waiting func(refusal error)
}

// Run writes the rows of r to tree in order, in chunks that yield to other writes. One that
// is refused is retried for as long as the store says that waiting can help. At a cap on keys or bytes,
// every row before the first that does not fit is written.
//
// When ctx ends, a write in flight is allowed to finish, so that the returned
// Progress is exact. Run does not wait for a read in flight, which on a pipe
// may never return: r must not be used again.
func Run(ctx context.Context, tree Tree, r *rows.Reader, opts Options) (Progress, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	// One batch is being written, one is being parsed, and one evens out
	// the difference between them.
	const batches = 3
	free, parsed := make(chan *batch, batches), make(chan *batch, batches)
	for range batches {
		free <- new(batch)
	}
	go parse(ctx, r, free, parsed)

	w := writer{Options: opts, tree: tree, name: "import-" + rand.Text(), seen: newKeySet(keySetSlots), progress: Progress{RepeatsExact: true}}
	for {
		var b *batch
		select {
		case b = <-parsed:
		case <-ctx.Done():
			return w.progress, ctx.Err()
		}
		if err := w.writeBatch(ctx, b); err != nil {
			return w.progress, err
		}
		if errors.Is(b.err, io.EOF) {
			return w.progress, nil
		} else if b.err != nil {
			return w.progress, b.err
		}
		free <- b
	}
}

// parse fills batches until r or ctx ends.
func parse(ctx context.Context, r *rows.Reader, free <-chan *batch, parsed chan<- *batch) {
	for more := true; more; {
		select {
		case b := <-free:
			b.fill(r, time.Now())
			more = b.err == nil
			parsed <- b
		case <-ctx.Done():
			return
		}
	}
}
