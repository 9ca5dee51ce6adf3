package client

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/lattice-kv/lattice"
	pb "github.com/lattice-kv/lattice/api/lattice/v1"
	"github.com/lattice-kv/lattice/internal/convoy"
	"github.com/lattice-kv/lattice/internal/wire"
)

const (
	// A frame is closed once it has frameWeight of calls, or frameCancels.
	frameWeight  = wire.MaxFrame / 4
	frameCancels = wire.MaxFrame / 64
	// gatherCalls is how many make a frame worth sending while more are still coming.
	gatherCalls = 256
)

// A link is one Multiplex stream. The mux's mutex guards all but that.
type link struct {
	stream    pb.Data_MultiplexClient
	sent      map[uint64]*exchange
	cancelled []uint64 // and not yet told to the server
	broken    bool
}

// send is the sender's goroutine.
func (m *mux) send() {
	var (
		l     *link
		frame frame
	)
	for {
		select {
		case <-m.ready:
		case <-m.db.life.Done():
			m.mu.Lock()
			defer m.mu.Unlock()
			m.closed = true
			m.refuseQueueLocked(lattice.ErrClosed)
			return
		}
		if l = m.mend(l); l != nil && m.gather(l, &frame) {
			_ = l.stream.Send(&frame.message) // The receiver learns why it failed.
			frame.reset()
		}
	}
}

// mend returns a link that is not broken, or nil if there is nothing to send on one.
func (m *mux) mend(l *link) *link {
	m.mu.Lock()
	whole, wanted := l != nil && !l.broken, len(m.queue) > 0
	if m.mu.Unlock(); whole {
		return l
	} else if !wanted {
		return nil
	}
	stream, err := pb.NewDataClient(m.db.conn).Multiplex(m.db.life)
	if err == nil {
		l := &link{stream: stream, sent: map[uint64]*exchange{}}
		if m.db.spawn(func() { m.receive(l) }) {
			return l
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.refuseQueueLocked(m.db.lost(context.Background(), err))
	return nil
}

// A frame keeps its calls for the next, since gRPC has encoded it by the time that Send returns.
type frame struct{ message pb.Calls }

func (f *frame) add() *pb.Call {
	calls := slices.Grow(f.message.Calls, 1)[:len(f.message.Calls)+1]
	last := &calls[len(calls)-1]
	if f.message.Calls = calls; *last == nil {
		*last = new(pb.Call)
	}
	return *last
}

func (f *frame) reset() {
	for _, c := range f.message.Calls {
		c.Request = nil
	}
	f.message.Calls, f.message.Cancel = f.message.Calls[:0], nil
}

// gather fills a frame, once calls have stopped coming. The callers that one frame of replies
// wakes come back together, and one message for all is much the cheaper.
func (m *mux) gather(l *link, f *frame) (filled bool) {
	convoy.Await(func() (int, bool) {
		m.mu.Lock()
		defer m.mu.Unlock()
		return len(m.queue), len(m.queue) >= min(m.returning, gatherCalls)
	})
	m.mu.Lock()
	defer m.mu.Unlock()
	m.returning = max(m.returning-len(m.queue), 0) * 3 / 4
	if l.broken {
		m.wake()
		return false
	}
	n, taken := 0, int64(0)
	for ; n < len(m.queue) && taken < frameWeight; n++ {
		x, c := m.queue[n], f.add()
		m.lastID++
		x.link, x.id, l.sent[m.lastID] = l, m.lastID, x
		if c.Id, c.Method, c.Request, c.TimeoutNanos = x.id, x.method, x.request, 0; !x.deadline.IsZero() {
			c.TimeoutNanos = max(int64(time.Until(x.deadline)), 1)
		}
		taken += weight(len(x.request))
	}
	m.room.Release(taken)
	cancels := min(len(l.cancelled), frameCancels)
	f.message.Cancel, l.cancelled = l.cancelled[:cancels], l.cancelled[cancels:]
	if m.queue = slices.Delete(m.queue, 0, n); len(m.queue)+len(l.cancelled) > 0 {
		m.wake()
	}
	return n+cancels > 0
}

// receive is a link's goroutine.
func (m *mux) receive(l *link) {
	for {
		frame, err := l.stream.Recv()
		if err != nil {
			m.fail(l, err)
			return
		}
		m.mu.Lock()
		m.returning += len(frame.Replies)
		for _, reply := range frame.Replies {
			if x := l.sent[reply.Id]; x != nil {
				delete(l.sent, reply.Id)
				x.answered <- answer{reply: reply}
			}
		}
		m.mu.Unlock()
	}
}

// fail answers the calls of a link that has ended.
func (m *mux) fail(l *link, err error) {
	f, lost := failureOf(err), m.db.lost(context.Background(), err)
	neverBegun := false
	if f != nil {
		// Before the server turns a stream away, it answers each call that it has begun.
		why := wire.Error(f, "")
		neverBegun = lattice.IsRefusal(why) || errors.Is(why, lattice.ErrUnauthenticated)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, x := range l.sent {
		if neverBegun {
			x.answered <- answer{reply: &pb.Reply{Failure: f}}
		} else {
			x.answered <- answer{err: x.effect.unanswered(lost)}
		}
	}
	l.sent, l.broken = nil, true
}
