package lattice

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/lattice-kv/lattice/internal/batch"
	"github.com/lattice-kv/lattice/internal/valid"
)

// bulkChunkBytes is the cost of a full chunk of a bulk load. A larger one would go to the
// log in parts, which cannot be copied to the arena while the log is busy.
const bulkChunkBytes = 1 << 20

// BulkLoad stores entries in the order given, which need not be that of their keys, and
// returns how many of them, from the first on, are durable. It writes them in chunks, which
// yield to other writes and which readers and cursors see one by one. It holds up to 2 MiB,
// or two larger entries. The iterator runs on the caller's goroutine, and may reuse its buffers.
//
// It stops at an error from the iterator, an entry that is not valid, or the first that
// does not fit a cap, and has then written all before that one. Its first chunk is refused
// like any write. After that it waits for a tenant's rates and memory and for room in the
// queue, but a shut gate, a failing log, a pause or its context ends it.
//
// If anything was or may have been written, an error is a [PartialError]. The iterator may
// have been read past that point, so resume from the count.
func (t *Tree) BulkLoad(ctx context.Context, entries iter.Seq2[Entry, error]) (loaded int64, err error) {
	if err := t.db.usable(ctx); err != nil {
		return 0, err
	}
	w := t.pinned().newWriter(ctx, bulkChunkBytes, true)
	defer func() { // The iterator may panic.
		w.stop()
		_, _, _ = w.settle()
	}()
	unread := w.takeAll(ctx, entries)
	loaded, unknown, unwritten := w.settle()
	// A failure to write concerns the earlier entry.
	if err = cmp.Or(unwritten, unread); err != nil && loaded+unknown > 0 {
		err = &PartialError{Done: loaded, Unknown: unknown, Err: err}
	}
	return loaded, err
}

// pinned returns the tree for a long job, which must not go on in another if an alias is swapped.
func (t *Tree) pinned() *Tree {
	return &Tree{reader: reader{db: t.db, handle: t.db.pipeline.Pin(t.handle)}}
}

// takeAll takes each entry as a write of its own.
func (w *Writer) takeAll(ctx context.Context, entries iter.Seq2[Entry, error]) error {
	var taken int64
	for e, err := range entries {
		if err != nil {
			return err
		}
		if err := cmp.Or(valid.Entry(e.Key, e.Value), valid.TTL(e.TTL), valid.State(e.Type, e.Value)); err != nil {
			return fmt.Errorf("%w (entry %d)", err, taken)
		}
		if taken, err = w.takeChecked(ctx, &batch.Op{Kind: batch.Set, Type: e.Type, Key: e.Key, Value: e.Value, TTL: e.TTL}); err != nil {
			return err
		}
	}
	return nil
}

// persist writes one chunk of a long job. Once the job is under way it waits out a
// tenant's rates and memory and a full queue, since a refusal would leave it half done.
func (t *Tree) persist(ctx context.Context, underWay bool, write func() error) error {
	return t.retry(ctx, func(err error) (time.Duration, bool) {
		// At a shut gate, a full lane or a short budget may refuse before the gate does.
		e, ok := errors.AsType[*SaturatedError](err)
		if !underWay || ok && (e.Source == SourceGate || e.Cause != CauseAdmissionDepth) {
			return 0, false
		}
		return RetryAfter(err)
	}, write)
}

// retry repeats a write for as long as after gives a pause for its error.
func (t *Tree) retry(ctx context.Context, after func(error) (time.Duration, bool), write func() error) error {
	for {
		err := write()
		pause, again := after(err)
		if !again {
			return err
		}
		if errors.Is(err, ErrQuotaExceeded) {
			pause = min(pause, time.Second) // The limit may be raised, or the tenant paused.
		}
		if err := t.db.pipeline.Sleep(ctx, pause); err != nil {
			return err
		}
	}
}
