package service

import (
	"cmp"
	"context"
	"errors"
	"io"
	"iter"
	"sync"

	"github.com/lattice-kv/lattice"
	pb "github.com/lattice-kv/lattice/api/lattice/v1"
	"github.com/lattice-kv/lattice/internal/wire"
)

// requests yields a stream's requests until it or the context ends. It reads one ahead and no
// more, so a loop that is held up holds up the client.
func requests[T any, Request message[T]](ctx context.Context, s Stream) iter.Seq2[Request, error] {
	type received struct {
		request Request
		release func()
		err     error
	}
	return func(yield func(Request, error) bool) {
		ctx, stop := context.WithCancel(ctx)
		defer stop()
		next := make(chan received)
		go func() {
			for r := (received{}); r.err == nil; {
				r.request = new(T)
				r.release, r.err = s.Recv(r.request)
				select {
				case next <- r:
				case <-ctx.Done():
					if r.err == nil {
						r.release()
					}
					return
				}
			}
		}()
		for more := true; more; {
			var r received
			select {
			case r = <-next:
			case <-ctx.Done():
				r.err = context.Cause(ctx)
			}
			if more = !errors.Is(r.err, io.EOF) && yield(r.request, r.err) && r.err == nil; r.err == nil {
				r.release()
			}
		}
	}
}

// write feeds a Writer, which blocks under pressure, and acknowledges what is durable.
func write(ctx context.Context, c *Caller, s Stream) (err error) {
	reading, stop := c.service.untilDrained(ctx)
	defer stop()
	reading, fail := context.WithCancelCause(reading)
	defer fail(nil)

	var (
		w      *lattice.Writer
		acking sync.WaitGroup
	)
	for r, failure := range requests[pb.WriteRequest](reading, s) {
		if err = failure; w == nil && err == nil {
			var tree *lattice.Tree
			if tree, err = c.tree(r.Tree); err != nil {
				return err
			}
			w = tree.NewWriter()
			acking.Go(func() { fail(acknowledge(ctx, tree, w, s)) })
		}
		for i := 0; i < len(r.GetWrites()) && err == nil; i++ {
			err = cause(reading, take(reading, w, r.Writes[i]))
		}
		if err != nil {
			break
		}
	}
	if w == nil {
		return err
	}
	// What has been taken is still written. A failure in that concerns an earlier write.
	err = cmp.Or(w.Close(ctx), err)
	acking.Wait()
	return err
}

func take(ctx context.Context, w *lattice.Writer, write *pb.WriteRequest_Write) (err error) {
	switch {
	case write.Delete != nil:
		_, err = w.Delete(ctx, wire.FromKey(write.Delete))
	case len(write.Entries) == 1 && write.Entries[0].Type == pb.Type_TYPE_BYTES:
		e := write.Entries[0]
		_, err = w.Set(ctx, wire.FromKey(e.Key), e.Value, lattice.TTL(e.Ttl.AsDuration()))
	default:
		_, err = w.SetMany(ctx, wire.Each(write.Entries, wire.FromEntry))
	}
	return err
}

// acknowledge sends each advance of a writer, and returns why there will be no more.
func acknowledge(ctx context.Context, tree *lattice.Tree, w *lattice.Writer, s Stream) (err error) {
	for sent := int64(0); err == nil; {
		if err = w.Wait(ctx, sent+1); err == nil {
			sent = w.Durable()
			err = s.Send(counted(tree, sent))
		}
	}
	return err
}

func bulkLoad(ctx context.Context, c *Caller, s Stream) error {
	first := new(pb.BulkLoadRequest)
	release, err := s.Recv(first)
	if err != nil {
		return err
	}
	release = sync.OnceFunc(release)
	defer release()
	tree, err := c.tree(first.Tree)
	if err != nil {
		return err
	}
	ctx, stop := c.service.untilDrained(ctx)
	defer stop()
	loaded, err := tree.BulkLoad(ctx, func(yield func(lattice.Entry, error) bool) {
		each := func(r *pb.BulkLoadRequest) (more bool) {
			for _, e := range r.Entries {
				if !yield(wire.FromEntry(e), nil) {
					return false
				}
			}
			return true
		}
		if !each(first) {
			return
		}
		first = nil
		release()
		for r, err := range requests[pb.BulkLoadRequest](ctx, s) {
			if err != nil {
				yield(lattice.Entry{}, err)
			}
			if err != nil || !each(r) {
				return
			}
		}
	})
	if err != nil {
		return cause(ctx, err)
	}
	return s.Send(counted(tree, loaded))
}
