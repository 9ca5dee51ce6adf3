package client

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/lattice-kv/lattice"
	pb "github.com/lattice-kv/lattice/api/lattice/v1"
)

// writerIdle is how long a Writer keeps a stream that it has no use for.
const writerIdle = time.Second

// run carries writes, on one stream after another, until there are none or the writer fails.
func (w *Writer) run() {
	db := w.tree.db
	var r retries
	for fresh := true; ; {
		before := w.Durable()
		err := w.carry()
		// Pressure never ends a writer, so only an outage uses up its budget.
		hint, pressed := lattice.RetryAfter(err)
		if fresh || err == nil || pressed || w.Durable() > before {
			r, fresh = db.retries(w.ctx, time.Now()), false
			r.repeatable = false // To send writes again would be to land them out of order.
		}
		if pressed {
			err = db.sleep(w.ctx, hint)
		} else if err != nil {
			err = r.await(w.ctx, db, err)
		}
		if w.finish(err) {
			return
		}
	}
}

// finish reports whether run is over.
func (w *Writer) finish(err error) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.sizes) == 0 {
		w.running, w.held, w.sizes = false, nil, nil
	} else if err != nil {
		w.running, w.err = false, err
		if errors.Is(err, context.Canceled) {
			w.err = lattice.ErrClosed // Close has given up.
		}
		w.wakeLocked()
	}
	return !w.running
}

// A trip is one Write stream. The writer's mutex guards its counts.
type trip struct {
	stream pb.Data_WriteClient
	base   int64 // how many were durable when it began
	// Those of the held writes that it has sent.
	sent, sentBytes int
}

// carry sends writes on one stream. Unless its error is an unknown outcome, none that is still held was made.
func (w *Writer) carry() error {
	ctx, stop := context.WithCancel(w.ctx)
	defer stop()
	stream, err := pb.NewDataClient(w.tree.db.conn).Write(ctx)
	if err != nil {
		return w.tree.db.lost(w.ctx, err)
	}
	t, sending := &trip{stream: stream, base: w.Durable()}, make(chan struct{})
	go func() {
		defer close(sending)
		for chunk := w.next(ctx, t); chunk != nil; chunk = w.next(ctx, t) {
			if stream.Send(withList(&pb.WriteRequest{Tree: w.tree.id}, chunk)) != nil {
				return // Recv says why.
			}
		}
		_ = stream.CloseSend()
	}()
	for err == nil {
		err = w.acknowledge(t)
	}
	stop()
	<-sending
	switch {
	case t.sent > 0:
		return w.tree.ended(w.ctx, err, unrepeatable)
	case errors.Is(err, io.EOF):
		return nil
	}
	return w.tree.ended(w.ctx, err, reads)
}

// next returns the next writes to send, or nil if the stream is to end.
func (w *Writer) next(ctx context.Context, t *trip) []byte {
	w.mu.Lock()
	defer w.mu.Unlock()
	for t.sent == len(w.sizes) {
		patience, cancel := context.WithTimeout(ctx, writerIdle)
		err := w.awaitLocked(patience, func() bool { return t.sent < len(w.sizes) })
		if cancel(); err != nil && (t.sent == 0 || w.tree.db.usable(ctx) != nil) {
			return nil
		}
	}
	from := t.sentBytes
	for first := t.sent; t.sent < len(w.sizes) && (t.sent == first || t.sentBytes-from+w.sizes[t.sent] <= chunkBytes); t.sent++ {
		t.sentBytes += w.sizes[t.sent]
	}
	return w.held[from:t.sentBytes]
}

// acknowledge lets go of the writes that the next reply says are durable.
func (w *Writer) acknowledge(t *trip) error {
	reply, err := t.stream.Recv()
	if err != nil {
		return err
	}
	w.tree.db.pacer.hear(w.tree.id, lattice.State(reply.State))
	w.mu.Lock()
	defer w.mu.Unlock()
	for ; w.durable < t.base+reply.Count && t.sent > 0; w.durable++ {
		t.sent, t.sentBytes = t.sent-1, t.sentBytes-w.sizes[0]
		w.held, w.sizes = w.held[w.sizes[0]:], w.sizes[1:]
	}
	w.wakeLocked()
	return nil
}
