package load

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/lattice-kv/lattice"
)

// writer writes batches to a tree, and keeps count.
type writer struct {
	Options
	tree     Tree
	name     string // of the load
	seen     *keySet
	progress Progress
}

// writeBatch writes b in as few pieces as the limits allow. A piece that is too
// much is halved, which closes in on the first row that does not fit.
func (w *writer) writeBatch(ctx context.Context, b *batch) error {
	done, reported, most, expired := 0, 0, len(b.entries), w.progress.Expired
	advance := func(written []lattice.Entry) {
		done += len(written)
		line, bad := b.before(done)
		p := &w.progress
		p.Rows += int64(len(written))
		p.BadRows += int64(bad - reported)
		n, _ := slices.BinarySearch(b.expired, line+1)
		p.Line, p.Expired = line, expired+int64(n)
		p.Repeats += w.seen.add(written)
		p.RepeatsExact = w.seen.exact()
		if len(written) > 0 && !b.asOf.IsZero() {
			p.LastKey = written[len(written)-1].Key
		}
		if w.Report != nil {
			w.Report(*p, b.bad[reported:bad])
		}
		reported = bad
	}
	for {
		piece := w.bounded(b.entries[done:min(done+most, len(b.entries))])
		switch err := w.write(ctx, b.asOf, piece); {
		case err == nil:
			if advance(piece); done == len(b.entries) {
				return nil
			}
		case len(piece) > 1 && lessMayFit(err):
			most = len(piece) / 2
		case lattice.IsRefusal(err):
			w.progress.RefusedLine = b.starts[done]
			advance(nil)
			return err
		default:
			return err
		}
	}
}

// bounded returns as many of the first entries as one write may have, and at least one.
func (w *writer) bounded(entries []lattice.Entry) []lattice.Entry {
	var size int64
	for i := range entries {
		size += int64(len(entries[i].Key) + len(entries[i].Value))
		if i > 0 && (int64(i) == w.MaxRows || w.MaxBytes > 0 && size > w.MaxBytes) {
			return entries[:i]
		}
	}
	return entries
}

// lessMayFit reports whether a write was refused for how much it held.
func lessMayFit(err error) bool {
	if e, ok := errors.AsType[*lattice.QuotaExceededError](err); ok {
		return e.Dimension == lattice.DimensionKeys || e.Dimension == lattice.DimensionBytes
	}
	return errors.Is(err, lattice.ErrTooLarge) // for a tenant's memory
}

// write makes one write, and waits out the refusals that pass.
func (w *writer) write(ctx context.Context, asOf time.Time, entries []lattice.Entry) error {
	if len(entries) == 0 {
		return nil
	}
	for ctx.Err() == nil {
		_, err := w.tree.BulkAppendChunkAsOf(context.WithoutCancel(ctx), w.name, w.progress.Rows, asOf, entries, lattice.TTL(w.TTL))
		wait, retry := lattice.RetryAfter(err)
		// Pressure passes by itself. A disk that has stayed full for as long as a
		// write waits needs someone to be told.
		if refusal, ok := errors.AsType[*lattice.SaturatedError](err); !retry || ok && refusal.Cause == lattice.CauseDiskSpace {
			return err
		}
		if w.Waiting != nil {
			w.Waiting(err)
		}
		select {
		case <-time.After(wait):
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}
