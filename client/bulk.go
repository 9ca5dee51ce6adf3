package client

import (
	"context"
	"errors"
	"iter"
	"time"

	"github.com/lattice-kv/lattice"
	pb "github.com/lattice-kv/lattice/api/lattice/v1"
)

const (
	// loadGrace is how long a load whose context has ended waits for the server to count what it was sent.
	loadGrace = 2 * time.Second
	// loadLinger is how long after a chunk the next entry is sent at once, so that a slow source is not held back.
	loadLinger = 10 * time.Millisecond
)

// BulkLoad is [lattice.Tree.BulkLoad]. It is not retried once it has read an entry. If its context ends it
// waits up to 2 s for the count. Without that, as when the connection breaks, the error is a
// [lattice.PartialError] whose Unknown is all that was sent, of which the server has some first part.
func (t *Tree) BulkLoad(ctx context.Context, entries iter.Seq2[lattice.Entry, error]) (loaded int64, err error) {
	streaming, abort := context.WithCancel(context.WithoutCancel(ctx))
	defer abort()
	l := &load{tree: t.scope, abort: abort}
	if err := l.open(ctx, streaming); err != nil {
		return 0, err
	}
	unread := l.sendAll(ctx, entries)
	var reply *pb.CountResponse
	l.within(ctx, loadGrace, func() { reply, err = l.stream.CloseAndRecv() })
	switch {
	case err == nil && unread != nil && reply.Count > 0:
		return reply.Count, &lattice.PartialError{Done: reply.Count, Err: unread}
	case err == nil:
		t.db.pacer.hear(t.id, lattice.State(reply.State))
		return reply.Count, unread
	case failureOf(err) == nil && l.sent > 0:
		return 0, &lattice.PartialError{Unknown: l.sent, Err: unknown(t.db.lost(ctx, err))}
	}
	// A failure to write concerns an earlier entry than any failure to read.
	err = t.ended(ctx, err, reads)
	if partial, ok := errors.AsType[*lattice.PartialError](err); ok {
		loaded = partial.Done
	}
	return loaded, err
}

// A load is a BulkLoad stream, which outlasts its caller's context so as to learn the count.
type load struct {
	tree   scope
	stream pb.Data_BulkLoadClient
	abort  context.CancelFunc

	chunk       []byte
	taken, sent int64
	sentAt      time.Time
}

func (l *load) open(ctx, streaming context.Context) (err error) {
	db := l.tree.db
	if err := db.usable(ctx); err != nil {
		return err
	}
	for r := db.retries(ctx, time.Now()); ; {
		if l.within(ctx, 0, func() { l.stream, err = pb.NewDataClient(db.conn).BulkLoad(streaming) }); err == nil {
			return nil
		}
		if err := r.await(ctx, db, db.lost(ctx, err)); err != nil {
			return err
		}
	}
}

// within takes a step that may block, and aborts the stream if it outlasts the context by some time.
func (l *load) within(ctx context.Context, patience time.Duration, step func()) {
	done := make(chan struct{})
	defer close(done)
	defer context.AfterFunc(ctx, func() {
		select {
		case <-time.After(patience):
			l.abort()
		case <-done:
		}
	})()
	step()
}

// sendAll returns what kept it from reading every entry, unless that was the end of the stream.
func (l *load) sendAll(ctx context.Context, entries iter.Seq2[lattice.Entry, error]) error {
	defer l.flush(ctx) // Even an empty load names its tree.
	for e, err := range entries {
		if err == nil {
			err = ctx.Err()
		}
		if err != nil {
			return err
		}
		// A request that is too large must not take others with it.
		if len(e.Key)+len(e.Value) > chunkBytes && len(l.chunk) > 0 && !l.flush(ctx) {
			break
		}
		l.chunk, l.taken = appendEntries(l.chunk, listField, 0, e), l.taken+1
		if (len(l.chunk) >= chunkBytes || time.Since(l.sentAt) > loadLinger) && !l.flush(ctx) {
			break
		}
	}
	return nil
}

func (l *load) flush(ctx context.Context) (ok bool) {
	l.within(ctx, loadGrace, func() { ok = l.stream.Send(withList(&pb.BulkLoadRequest{Tree: l.tree.id}, l.chunk)) == nil })
	l.chunk, l.sent, l.sentAt = l.chunk[:0], l.taken, time.Now()
	return ok
}
