package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"math"
	"sync"

	"github.com/lattice-kv/lattice"
	pb "github.com/lattice-kv/lattice/api/lattice/v1"
	"github.com/lattice-kv/lattice/internal/wire"
)

// requests yields a stream's requests until it or the context ends. It reads one ahead and no
// more, so a loop that is held up holds up the client. It hands each one's release to finish.
func requests[T any, Request message[T]](ctx context.Context, s Stream, finish func(release func())) iter.Seq2[Request, error] {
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
			more = func() bool {
				if r.err == nil {
					defer finish(r.release) // The loop may panic.
				}
				return !errors.Is(r.err, io.EOF) && yield(r.request, r.err) && r.err == nil
			}()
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
		tree   *lattice.Tree
		w      *lattice.Writer
		sent   int64
		acking sync.WaitGroup
		held   backlog
		named  string
		large  int64 // the number of the last large write
	)
	defer held.settle(math.MaxInt64)
	for r, failure := range requests[pb.WriteRequest](reading, s, func(release func()) { held.until(large, release) }) {
		if err = failure; w == nil && err == nil {
			if tree, err = c.tree(r.Tree); err != nil {
				return err
			}
			named, w = r.Tree, tree.NewWriter()
			acking.Go(func() { fail(acknowledge(ctx, tree, w, s, &held, &sent)) })
		}
		err = cmp.Or(err, sameTree(named, r.GetTree()))
		for i := 0; i < len(r.GetWrites()) && err == nil; i++ {
			var number int64
			if number, err = take(reading, w, r.Writes[i]); err == nil && isLarge(r.Writes[i]) {
				large = number
			}
		}
		if err = cause(reading, err); err != nil {
			break
		}
	}
	if w == nil {
		return err
	}
	// What has been taken is still written. A failure in that concerns an earlier write.
	err = cmp.Or(w.Close(ctx), err)
	if acking.Wait(); w.Durable() > sent {
		err = cmp.Or(err, s.Send(counted(tree, w.Durable())))
	}
	return err
}

// sameTree refuses a later request of a stream that names another tree than the first did.
func sameTree(first, later string) error {
	if later != "" && later != first {
		return fmt.Errorf("%w: the stream writes to %q, and a later request names %.100q", lattice.ErrInvalid, first, later)
	}
	return nil
}

func take(ctx context.Context, w *lattice.Writer, write *pb.WriteRequest_Write) (number int64, _ error) {
	switch {
	case write.Delete != nil:
		return w.Delete(ctx, wire.FromKey(write.Delete))
	case len(write.Entries) == 1 && write.Entries[0].Type == pb.Type_TYPE_BYTES:
		e := write.Entries[0]
		return w.Set(ctx, wire.FromKey(e.Key), e.Value, lattice.TTL(e.Ttl.AsDuration()))
	}
	return w.SetMany(ctx, wire.Each(write.Entries, wire.FromEntry))
}

// acknowledge sends each advance of a writer, and returns why there will be no more.
func acknowledge(ctx context.Context, tree *lattice.Tree, w *lattice.Writer, s Stream, held *backlog, sent *int64) (err error) {
	for err == nil {
		if err = w.Wait(ctx, *sent+1); err == nil {
			*sent = w.Durable()
			held.settle(*sent)
			err = s.Send(counted(tree, *sent))
		}
	}
	return err
}

// bulkLoad stops reading at a drain, and writes what it has read, so that its count is exact.
func bulkLoad(ctx context.Context, c *Caller, s Stream) error {
	reading, stop := c.service.untilDrained(ctx)
	defer stop()
	next, stop := iter.Pull2(requests[pb.BulkLoadRequest](reading, s, func(release func()) { release() }))
	defer stop()
	r, err, more := next()
	if !more {
		return fmt.Errorf("%w: the call has no request", lattice.ErrInvalid)
	} else if err != nil {
		return err
	}
	tree, err := c.tree(r.Tree)
	if err != nil {
		return err
	}
	loaded, err := tree.BulkLoad(ctx, func(yield func(lattice.Entry, error) bool) {
		var err error
		for named := r.Tree; more && err == nil; r, err, more = next() {
			if err = sameTree(named, r.Tree); err != nil {
				break
			}
			for _, e := range r.Entries {
				if !yield(wire.FromEntry(e), nil) {
					return
				}
			}
			r = nil // It is about to be released.
		}
		if err != nil {
			yield(lattice.Entry{}, err)
		}
	})
	if err != nil {
		return err
	}
	return s.Send(counted(tree, loaded))
}
