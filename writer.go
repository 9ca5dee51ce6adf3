package lattice

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/lattice-kv/lattice/internal/batch"
	"github.com/lattice-kv/lattice/internal/commit"
	"github.com/lattice-kv/lattice/internal/valid"
)

// writerBytes is the size of each of a Writer's two buffers.
const writerBytes = 256 << 10

// A Writer lets one ordered loop write many events with each sync. Its methods copy
// a write and return; writes become durable in the order in which they were made,
// and after a crash the tree has a prefix of them.
//
// A Writer is never refused for pressure. It holds up to 512 KiB, or two larger
// writes, and then blocks until the tree takes more. It outlasts a failing disk too,
// so what it reports as durable is exact. It waits for a tenant's rates and memory. A
// cap or a pause ends it at the first write that is refused: that is the one after
// [Writer.Durable], no later one is made, and its calls return the refusal.
//
// It may be used from several goroutines: say, one that writes, and one that waits
// and acknowledges.
type Writer struct {
	tree *Tree
	ctx  context.Context // ends the writer
	stop context.CancelFunc
	size int64 // of each buffer
	bulk bool  // it serves BulkLoad, and so gives up where that does

	mu      sync.Mutex
	filling *batch.Buffer
	spare   *batch.Buffer // nil while it is being written
	taken   int64         // the number of the last write
	durable int64
	unknown int64         // how many after those may yet land
	err     error         // why no more will be durable
	closed  bool          // no more are taken
	changed chan struct{} // if someone is waiting: closed when any of these changes
}

// NewWriter returns a writer to the tree. It holds nothing but memory while it is idle.
func (t *Tree) NewWriter() *Writer { return t.newWriter(context.Background(), writerBytes, false) }

func (t *Tree) newWriter(ctx context.Context, size int64, bulk bool) *Writer {
	w := &Writer{tree: t, size: size, bulk: bulk, filling: new(batch.Buffer), spare: new(batch.Buffer)}
	w.ctx, w.stop = context.WithCancel(ctx)
	return w
}

// Set takes a write and returns its number: 1, 2, 3 and so on. The write is not yet
// durable. After an error it has not been taken; the context bounds only the wait
// for room. Of the options, only [TTL] applies.
func (w *Writer) Set(ctx context.Context, key string, value []byte, opts ...WriteOption) (int64, error) {
	return w.takeOne(ctx, &batch.Op{Kind: batch.Set, Key: key, Value: value, TTL: merged(opts).ttl})
}

// Delete is like Set, for the removal of a key.
func (w *Writer) Delete(ctx context.Context, key string) (int64, error) {
	return w.takeOne(ctx, &batch.Op{Kind: batch.Delete, Key: key})
}

// SetMany is like Set, for entries that land together or not at all.
func (w *Writer) SetMany(ctx context.Context, entries []Entry, opts ...WriteOption) (int64, error) {
	ttl := merged(opts).ttl
	checked, err := checkBatch(entries)
	if err = cmp.Or(err, valid.TTL(ttl)); err != nil {
		return 0, err
	}
	return w.take(ctx, checked.Cost, func() { w.filling.Add(checked.Ops, ttl) })
}

func (w *Writer) takeOne(ctx context.Context, op *batch.Op) (int64, error) {
	if err := cmp.Or(valid.Entry(op.Key, op.Value), valid.TTL(op.TTL)); err != nil {
		return 0, err
	}
	return w.takeChecked(ctx, op)
}

func (w *Writer) takeChecked(ctx context.Context, op *batch.Op) (int64, error) {
	return w.take(ctx, op.Cost(), func() { w.filling.AddOne(op) })
}

// take waits for room, and has add copy a write to the buffer that is filling.
func (w *Writer) take(ctx context.Context, cost int64, add func()) (int64, error) {
	if err := w.tree.db.usable(ctx); err != nil {
		return 0, err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	err := w.awaitLocked(ctx, func() bool {
		return w.closed || w.filling.Writes() == 0 || w.filling.Cost()+cost <= w.size && int64(w.filling.Writes()) < w.size/16
	})
	switch {
	case w.err != nil && !w.closed && IsRefusal(w.err):
		return 0, w.err
	case w.closed || w.err != nil:
		return 0, ErrClosed // Nothing else fails a writer, unless it is bulk.
	case err != nil:
		return 0, err
	}
	add()
	if w.taken++; w.spare != nil {
		go w.drain(w.swapLocked(w.spare))
	}
	return w.taken, nil
}

// swapLocked returns the full buffer.
func (w *Writer) swapLocked(empty *batch.Buffer) (full *batch.Buffer) {
	full, w.filling, w.spare = w.filling, empty, nil
	return full
}

// drain writes buffers, one at a time, until there is nothing to write.
func (w *Writer) drain(full *batch.Buffer) {
	for full != nil {
		err := w.write(full, 0, full.Writes())
		full.Reset(2 * w.size)

		w.mu.Lock()
		if w.err = err; err == nil && w.taken > w.durable {
			full = w.swapLocked(full)
		} else {
			full, w.spare = nil, full
		}
		w.wakeLocked()
		w.mu.Unlock()
	}
}

// write makes the writes of a buffer in [from, to). If a limit refuses them together it
// tries each half, so that the first to fail is one that would have failed alone.
func (w *Writer) write(b *batch.Buffer, from, to int) error {
	err := w.submit(b.Join(from, to), to-from > 1)
	if mid := (from + to) / 2; mid > from && lessMayPass(err) {
		if err := w.write(b, from, mid); err != nil {
			return err
		}
		return w.write(b, mid, to)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if err == nil {
		w.durable += int64(to - from)
		w.wakeLocked()
	} else if errors.Is(err, ErrOutcomeUnknown) {
		w.unknown = int64(to - from)
	}
	return err
}

// lessMayPass reports whether a part of a write might not get the error that the whole did.
func lessMayPass(err error) bool {
	return errors.Is(err, ErrQuotaExceeded) || errors.Is(err, ErrTooLarge)
}

func (w *Writer) submit(ops *batch.Joined, divisible bool) error {
	if ops.Len() == 0 {
		return nil
	}
	chunk := commit.Write{Ops: ops, Cost: ops.Cost, HasTTLs: ops.HasTTLs, HasTypes: ops.HasTypes, Patient: !w.bulk, Bulk: w.bulk, Divisible: divisible}
	if ops.HasSets {
		chunk.Effect = commit.Creates
	}
	write := func() error { return w.tree.write(w.ctx, &chunk, nil) }
	if w.bulk {
		return w.tree.persist(w.ctx, w.Durable() > 0, write)
	}
	return w.tree.retry(w.ctx, RetryAfter, write)
}

func (w *Writer) wakeLocked() {
	if w.changed != nil {
		close(w.changed)
		w.changed = nil
	}
}

// awaitLocked waits until something is so, unless the writer fails first.
func (w *Writer) awaitLocked(ctx context.Context, done func() bool) error {
	for !done() {
		if w.err != nil {
			return w.err
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		// Once the store is closing, a write under way will soon end one way or the
		// other, and there will be no more.
		var stopping <-chan struct{}
		if w.spare != nil {
			if w.tree.db.closed.Load() {
				return ErrClosed
			}
			stopping = w.tree.db.pipeline.Stopping()
		}
		w.waitForChangeLocked(ctx.Done(), stopping)
	}
	return nil
}

func (w *Writer) waitForChangeLocked(done, stopping <-chan struct{}) {
	if w.changed == nil {
		w.changed = make(chan struct{})
	}
	changed := w.changed
	w.mu.Unlock()
	defer w.mu.Lock()
	select {
	case <-changed:
	case <-done:
	case <-stopping:
	}
}

// Durable returns the number of the last write that is durable, or zero.
func (w *Writer) Durable() int64 {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.durable
}

// Wait returns nil once the write with a number is durable, which need not have been
// made yet. If it has been, an error is a limit's refusal, or matches [ErrOutcomeUnknown].
func (w *Writer) Wait(ctx context.Context, number int64) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.waitLocked(ctx, number)
}

// Flush is Wait for the last write taken.
func (w *Writer) Flush(ctx context.Context) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.waitLocked(ctx, w.taken)
}

func (w *Writer) waitLocked(ctx context.Context, number int64) error {
	err := w.awaitLocked(ctx, func() bool { return w.durable >= number || w.closed && number > w.taken })
	switch {
	case w.durable >= number:
		return nil
	case IsRefusal(w.err) && !errors.Is(w.err, ErrClosed):
		return w.err
	case number > w.taken:
		return cmp.Or(err, ErrClosed)
	}
	return fmt.Errorf("%w: write %d is not known to be durable: %w", ErrOutcomeUnknown, number, err)
}

// Close takes no more writes, and flushes. If its context ends first it gives up on
// the writes after [Writer.Durable], of which the earliest may still land.
func (w *Writer) Close(ctx context.Context) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.closed = true
	w.wakeLocked()
	err := w.waitLocked(ctx, w.taken)
	// Once this returns, nothing of the writer's may land after a later write.
	w.stop()
	w.awaitIdleLocked()
	return err
}

// awaitIdleLocked waits until all that was taken is durable, or the writer has failed.
func (w *Writer) awaitIdleLocked() {
	for w.spare == nil {
		w.waitForChangeLocked(nil, nil)
	}
}

// settle returns how far the writer has got once it is idle, and what stopped it.
func (w *Writer) settle() (durable, unknown int64, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.awaitIdleLocked()
	return w.durable, w.unknown, w.err
}
