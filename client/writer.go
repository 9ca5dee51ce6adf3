package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/lattice-kv/lattice"
	"github.com/lattice-kv/lattice/internal/valid"
)

// writerBytes is how much a Writer holds that is not yet durable.
const writerBytes = 1 << 20

// A Writer is a [lattice.Writer]. It holds up to 1 MiB and one more write, and then blocks.
//
// It outlasts a server that shuts down in good order and is back within the retry budget. If the
// connection breaks with writes unanswered, it ends with [lattice.ErrOutcomeUnknown]: the tree then
// has those up to [Writer.Durable], and some first part of the rest.
type Writer struct {
	tree scope
	ctx  context.Context // ends the writer
	stop context.CancelFunc

	mu      sync.Mutex
	held    []byte // the writes after durable, encoded. Only ever appended to, so a part can be sent unlocked.
	sizes   []int  // of each
	durable int64
	running bool          // a goroutine is carrying them
	err     error         // why no more will be durable
	closed  bool          // no more are taken
	changed chan struct{} // if someone is waiting: closed when any of these changes
}

// NewWriter returns a writer to the tree. It holds nothing but memory once it has been idle for a second.
func (t *Tree) NewWriter() *Writer {
	w := &Writer{tree: t.scope}
	w.ctx, w.stop = context.WithCancel(context.Background())
	return w
}

// Set is [lattice.Writer.Set].
func (w *Writer) Set(ctx context.Context, key string, value []byte, opts ...lattice.WriteOption) (int64, error) {
	ttl, _, _, _ := lattice.WriteSettings(opts)
	if err := cmp.Or(valid.Entry(key, value), valid.TTL(ttl)); err != nil {
		return 0, err
	}
	return w.take(ctx, func() { w.held = appendSets(w.held, ttl, lattice.Entry{Key: key, Value: value}) })
}

// Delete is like Set, for the removal of a key.
func (w *Writer) Delete(ctx context.Context, key string) (int64, error) {
	if err := valid.Entry(key, nil); err != nil {
		return 0, err
	}
	return w.take(ctx, func() { w.held = appendDelete(w.held, key) })
}

// SetMany is like Set, for entries that land together or not at all.
func (w *Writer) SetMany(ctx context.Context, entries []lattice.Entry, opts ...lattice.WriteOption) (int64, error) {
	ttl, _, _, _ := lattice.WriteSettings(opts)
	for i, e := range entries {
		if err := cmp.Or(valid.Entry(e.Key, e.Value), valid.TTL(e.TTL), valid.State(e.Type, e.Value)); err != nil {
			return 0, fmt.Errorf("%w (entry %d)", err, i)
		}
	}
	if err := cmp.Or(valid.BatchSize(len(entries), payload(entries)), valid.TTL(ttl)); err != nil {
		return 0, err
	}
	return w.take(ctx, func() { w.held = appendSets(w.held, ttl, entries...) })
}

// take waits for room, and then has hold add one write to w.held.
func (w *Writer) take(ctx context.Context, hold func()) (int64, error) {
	if err := w.tree.db.usable(ctx); err != nil {
		return 0, err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	err := w.awaitLocked(ctx, func() bool { return w.closed || len(w.held)+8*len(w.sizes) < writerBytes })
	switch {
	case w.closed:
		return 0, lattice.ErrClosed
	case err != nil || w.err != nil:
		return 0, cmp.Or(w.err, err)
	}
	if !w.running {
		if w.running = w.tree.db.spawn(w.run); !w.running {
			return 0, lattice.ErrClosed
		}
	}
	before := len(w.held)
	hold()
	w.sizes = append(w.sizes, len(w.held)-before)
	w.wakeLocked()
	return w.takenLocked(), nil
}

func (w *Writer) takenLocked() int64 { return w.durable + int64(len(w.sizes)) }

func (w *Writer) wakeLocked() {
	if w.changed != nil {
		close(w.changed)
		w.changed = nil
	}
}

// awaitLocked waits until something is so, unless the writer fails first.
func (w *Writer) awaitLocked(ctx context.Context, done func() bool) error {
	for !done() {
		if err := cmp.Or(w.err, w.tree.db.usable(ctx)); err != nil {
			return err
		}
		if w.changed == nil {
			w.changed = make(chan struct{})
		}
		changed := w.changed
		w.mu.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
		case <-w.tree.db.life.Done():
		}
		w.mu.Lock()
	}
	return nil
}

// Durable returns the number of the last write that is known to be durable, or zero.
func (w *Writer) Durable() int64 {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.durable
}

// Wait is [lattice.Writer.Wait].
func (w *Writer) Wait(ctx context.Context, number int64) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.waitLocked(ctx, number)
}

// Flush is Wait for the last write taken.
func (w *Writer) Flush(ctx context.Context) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.waitLocked(ctx, w.takenLocked())
}

func (w *Writer) waitLocked(ctx context.Context, number int64) error {
	err := w.awaitLocked(ctx, func() bool { return w.durable >= number || w.closed && number > w.takenLocked() })
	switch {
	case w.durable >= number:
		return nil
	case number > w.takenLocked():
		return cmp.Or(err, lattice.ErrClosed)
	case w.err != nil && !errors.Is(w.err, lattice.ErrClosed):
		return w.err
	case errors.Is(err, lattice.ErrOutcomeUnknown):
		return err
	}
	return unknown(fmt.Errorf("write %d is not known to be durable: %w", number, err))
}

// Close takes no more writes, and flushes. If its context ends first it gives up on the writes after
// [Writer.Durable], of which the earliest may still land.
func (w *Writer) Close(ctx context.Context) error {
	defer w.stop()
	w.mu.Lock()
	defer w.mu.Unlock()
	w.closed = true
	w.wakeLocked()
	return w.waitLocked(ctx, w.takenLocked())
}
