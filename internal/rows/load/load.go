// Package load writes a stream of rows to a tree, parsing each batch while
// the one before it is being written.
package load

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/lattice-kv/lattice"
	"github.com/lattice-kv/lattice/internal/rows"
)

// Tree is the part of a lattice.Tree that a load needs.
type Tree interface {
	SetMany(ctx context.Context, entries []lattice.Entry, opts ...lattice.WriteOption) error
}

// Progress is how far a load has come. It counts only what is durable.
type Progress struct {
	Rows    int64 // rows written, repeats included
	BadRows int64
	Line    int64 // every good row up to this line is written

	// Repeats counts rows whose key an earlier row had. It is a lower bound
	// unless RepeatsExact.
	Repeats      int64
	RepeatsExact bool
}

// Run writes the rows of r to tree in order, and calls report after each
// batch with the bad rows that it passed. A batch that is refused is retried
// for as long as the store says that waiting can help.
//
// When ctx ends, a write in flight is allowed to finish, so that the returned
// Progress is exact. Run does not wait for a read in flight, which on a pipe
// may never return: r must not be used again.
func Run(ctx context.Context, tree Tree, r *rows.Reader, report func(Progress, []*rows.BadRowError)) (Progress, error) {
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

	progress := Progress{RepeatsExact: true}
	seen := newKeySet(keySetSlots)
	for {
		var b *batch
		select {
		case b = <-parsed:
		case <-ctx.Done():
			return progress, ctx.Err()
		}
		if err := write(ctx, tree, b.entries); err != nil {
			return progress, err
		}
		progress.Rows += int64(len(b.entries))
		progress.BadRows += int64(len(b.bad))
		progress.Line = b.line
		progress.Repeats += seen.add(b.entries)
		progress.RepeatsExact = !seen.overflowed
		report(progress, b.bad)

		if errors.Is(b.err, io.EOF) {
			return progress, nil
		} else if b.err != nil {
			return progress, b.err
		}
		free <- b
	}
}

// parse fills batches until r or ctx ends.
func parse(ctx context.Context, r *rows.Reader, free <-chan *batch, parsed chan<- *batch) {
	for more := true; more; {
		select {
		case b := <-free:
			b.fill(r)
			more = b.err == nil
			parsed <- b
		case <-ctx.Done():
			return
		}
	}
}

func write(ctx context.Context, tree Tree, entries []lattice.Entry) error {
	if len(entries) == 0 {
		return nil
	}
	for ctx.Err() == nil {
		err := tree.SetMany(context.WithoutCancel(ctx), entries)
		wait, retry := lattice.RetryAfter(err)
		// Pressure passes by itself. A disk that has stayed full for as long as a
		// write waits needs someone to be told.
		if refusal, ok := errors.AsType[*lattice.SaturatedError](err); !retry || ok && refusal.Cause == lattice.CauseDiskSpace {
			return err
		}
		select {
		case <-time.After(wait):
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}
