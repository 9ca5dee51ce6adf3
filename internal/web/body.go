package web

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lattice-kv/lattice"
)

// lingerPause is how long a client that has had its reply may send nothing before it is hung up on.
const lingerPause = 500 * time.Millisecond

// A body is a request's. That of a stream is read on another goroutine, which may outlast the call.
type body struct {
	from    io.Reader
	control *http.ResponseController
	timeout time.Duration
	// Once it has ended, the connection's deadline is net/http's, which watches for a hang-up.
	ended atomic.Bool

	reading sync.Mutex
	timing  sync.Mutex
	closed  atomic.Bool // set under timing
}

func (b *body) open(r *http.Request, control *http.ResponseController, timeout time.Duration) {
	b.from, b.control, b.timeout = r.Body, control, timeout
	b.ended.Store(r.ContentLength == 0)
}

// until sets the deadline of reads. Zero is none.
func (b *body) until(deadline time.Time) {
	b.timing.Lock()
	defer b.timing.Unlock()
	if !b.closed.Load() && !b.ended.Load() {
		_ = b.control.SetReadDeadline(deadline) // If this fails, so does the read.
	}
}

func (b *body) Read(p []byte) (int, error) {
	b.reading.Lock()
	defer b.reading.Unlock()
	if b.closed.Load() {
		return 0, context.Canceled
	}
	n, err := b.from.Read(p)
	switch {
	case err == nil:
	case errors.Is(err, io.EOF):
		b.ended.Store(true)
	case errors.Is(err, os.ErrDeadlineExceeded):
		err = statusError{http.StatusRequestTimeout, fmt.Errorf("lattice: the request took over %v to arrive: %w", b.timeout, context.DeadlineExceeded)}
	default:
		err = invalid("the request's body is cut short or malformed: %v", err)
	}
	return n, err
}

// linger sends the reply, and discards what is still arriving. To close a connection with data
// unread would reset it, and the client could lose the reply.
func (b *body) linger() {
	if b.ended.Load() {
		b.closed.Store(true)
		return
	}
	_ = b.control.Flush() // If the client has gone, the reads below fail too.
	end := time.Now().Add(b.timeout)
	wait := func() { _ = b.control.SetReadDeadline(time.Now().Add(min(lingerPause, time.Until(end)))) }
	b.timing.Lock()
	b.closed.Store(true)
	wait()
	b.timing.Unlock()

	b.reading.Lock()
	defer b.reading.Unlock()
	for scrap := make([]byte, 16<<10); ; wait() {
		if _, err := b.from.Read(scrap); err != nil {
			return
		}
	}
}

// A format is a kind of body.
type format struct {
	name  string
	limit int64
	// copies is how many times its size it takes while it is being decoded.
	copies int64
}

// A taker gets room for so many more bytes: a hold's Take or Await.
type taker func(context.Context, int64) error

// read returns all that a reader of the body has. Its size is negative if that is unknown. Room is
// taken before each byte is read, and the wait for that is not the client's time.
func (b *body) read(ctx context.Context, from io.Reader, size int64, f format, take taker) ([]byte, error) {
	if size > f.limit {
		return nil, fmt.Errorf("%w: %s has %d bytes, and the limit is %d", lattice.ErrTooLarge, f.name, size, f.limit)
	}
	var data []byte
	for left := b.timeout; ; {
		room := size
		if size < 0 {
			room = min(grown(int64(len(data))), f.limit+1)
		}
		if err := take(ctx, f.copies*(room-int64(len(data)))); err != nil {
			return nil, err
		}
		deadline := time.Now().Add(left)
		b.until(deadline)
		data = append(make([]byte, 0, room), data...)
		n, err := io.ReadFull(from, data[len(data):room])
		ended := errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) // Read rewords one that is cut short.
		switch data = data[:len(data)+n]; {
		case err != nil && !ended:
			return nil, err
		case int64(len(data)) > f.limit:
			return nil, fmt.Errorf("%w: %s has more than the limit of %d bytes", lattice.ErrTooLarge, f.name, f.limit)
		case ended || size >= 0:
			return data, nil
		}
		left = time.Until(deadline)
	}
}

// grown starts small enough to be free, and then takes steps that are too large to be.
func grown(size int64) int64 {
	if size == 0 {
		return 1 << 10
	}
	return max(2*size, 17<<10) // Each is a little over a power of two, so a round size ends within it.
}

// readBody reads the whole body of a request that is otherwise understood.
func (c *call) readBody(f format, take taker) ([]byte, error) {
	if err := c.understood(); err != nil {
		return nil, err
	}
	return c.body.read(c.ctx, &c.body, c.r.ContentLength, f, take)
}
