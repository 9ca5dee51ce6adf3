package client

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	"google.golang.org/protobuf/proto"

	"github.com/lattice-kv/lattice"
	pb "github.com/lattice-kv/lattice/api/lattice/v1"
)

const (
	// maxQueued is the weight of the calls that may be encoded and waiting to be sent.
	maxQueued = 4 << 20
	// callWeight is that of a call besides its request, in memory or in a frame.
	callWeight = 256
	// grace is how long a write whose context has ended waits to learn its outcome.
	grace = 100 * time.Millisecond
)

// A mux puts many calls on one stream. Callers queue them, one goroutine sends them, and one for
// each [link] hands out the replies.
type mux struct {
	db    *DB
	room  *semaphore.Weighted
	ready chan struct{} // has a value when the sender has something to do

	mu     sync.Mutex
	queue  []*exchange
	lastID uint64
	closed bool
	// returning is how many callers have just been answered, and are likely to call again.
	returning int
}

// An exchange is one attempt at a call. It is in the queue, or in a link, or answered.
type exchange struct {
	request  []byte // the sender's, once it is out of the queue
	method   string
	effect   effect
	deadline time.Time

	// Set when it leaves the queue to be sent.
	link *link
	id   uint64

	answered chan answer
}

type answer struct {
	reply *pb.Reply
	err   error
}

var spareExchanges = sync.Pool{New: func() any { return &exchange{answered: make(chan answer, 1)} }}

func weight(size int) int64 { return int64(size) + callWeight }

func newMux(db *DB) *mux {
	return &mux{db: db, room: semaphore.NewWeighted(maxQueued), ready: make(chan struct{}, 1)}
}

// call makes an attempt at a call whose request has just been sized.
func (m *mux) call(ctx context.Context, c *call, size int) (*pb.Reply, error) {
	if err := m.room.Acquire(c.sendable, weight(size)); err != nil {
		return nil, err
	}
	request, err := proto.MarshalOptions{UseCachedSize: true}.MarshalAppend(make([]byte, 0, size), c.request)
	if err != nil {
		m.room.Release(weight(size))
		return nil, unencodable(err)
	}
	x := spareExchanges.Get().(*exchange)
	defer func() { *x = exchange{answered: x.answered}; spareExchanges.Put(x) }()
	x.request, x.method, x.effect = request, c.method[strings.LastIndexByte(c.method, '/')+1:], c.effect
	x.deadline, _ = ctx.Deadline()
	m.enqueue(x)

	var a answer
	select {
	case a = <-x.answered:
	case <-c.sendable.Done():
		if m.withdraw(x) {
			return nil, c.sendable.Err()
		}
		select {
		case a = <-x.answered:
		case <-ctx.Done():
			a = m.abandon(x, ctx.Err())
		}
	}
	return a.reply, a.err
}

// withdraw takes an exchange out of the queue, if it is still there.
func (m *mux) withdraw(x *exchange) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	i := slices.Index(m.queue, x)
	if i >= 0 {
		m.queue = slices.Delete(m.queue, i, i+1)
		m.room.Release(weight(len(x.request)))
	}
	return i >= 0
}

func (m *mux) enqueue(x *exchange) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.queue = append(m.queue, x); m.closed {
		m.refuseQueueLocked(lattice.ErrClosed)
	} else if len(m.queue) == 1 {
		m.wake()
	}
}

func (m *mux) wake() {
	select {
	case m.ready <- struct{}{}:
	default:
	}
}

func (m *mux) refuseQueueLocked(err error) {
	for _, x := range m.queue {
		m.room.Release(weight(len(x.request)))
		x.answered <- answer{err: err}
	}
	m.queue = nil
}

// abandon ends an exchange that has left the queue, and whose context has ended. Afterwards the mux has no reference to it.
func (m *mux) abandon(x *exchange, why error) answer {
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(x.answered) > 0 {
		return <-x.answered
	}
	if errors.Is(why, context.Canceled) { // The server knows of a deadline.
		x.link.cancelled = append(x.link.cancelled, x.id)
		m.wake()
	}
	if x.effect != reads {
		m.mu.Unlock()
		select {
		case a := <-x.answered:
			m.mu.Lock()
			return a
		case <-time.After(grace):
		}
		if m.mu.Lock(); len(x.answered) > 0 {
			return <-x.answered
		}
	}
	delete(x.link.sent, x.id)
	return answer{err: x.effect.unanswered(why)}
}
