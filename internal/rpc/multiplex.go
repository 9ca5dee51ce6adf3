package rpc

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/lattice-kv/lattice"
	pb "github.com/lattice-kv/lattice/api/lattice/v1"
	"github.com/lattice-kv/lattice/internal/convoy"
	"github.com/lattice-kv/lattice/internal/token"
	"github.com/lattice-kv/lattice/internal/wire"
)

const (
	// maxUnsent is how many replies may wait for a client to read, before it is read from no more.
	maxUnsent = 256
	// maxIdleWorkers is how many goroutines a stream keeps, with the stacks that they have grown.
	maxIdleWorkers = 128
)

// A mux is one stream of many calls. One goroutine reads them, each has another, and the handler's
// sends the replies.
type mux struct {
	*stream
	work  chan *muxCall
	ready chan struct{} // has a value when the sender has something to do
	idle  atomic.Int32  // workers

	mu      sync.Mutex
	sent    sync.Cond
	running map[uint64]*muxCall
	replies []*muxCall
	gone    bool  // no more are sent
	ended   error // why no more calls are read
}

// multiplex serves a stream. If it ends for a drain, each call that was begun has had its reply.
func multiplex(ctx context.Context, s *stream) error {
	if err := s.caller.May(token.Read); err != nil {
		return err
	}
	m := &mux{stream: s, work: make(chan *muxCall), ready: make(chan struct{}, 1), running: map[uint64]*muxCall{}}
	m.sent.L = &m.mu
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	valid, unhook := s.caller.WhileValid(ctx)
	defer unhook()
	defer m.abandon()
	s.limit, s.party.Tenant = wire.MaxFrame, s.caller.Tenant // Whoever has its seat, its frames are the caller's.
	go func() { m.end(m.receive(ctx)) }()

	for draining, revoked := s.server.cfg.Service.Draining(), valid.Done(); ; {
		select {
		case <-m.ready:
		case <-draining:
			draining = nil
			m.end(s.caller.May(token.Read))
		case <-revoked:
			revoked = nil
			m.end(context.Cause(valid))
		}
		replies, ended := m.gather()
		if err := m.send(replies); err != nil {
			return err
		}
		if errors.Is(ended, io.EOF) {
			return nil
		} else if ended != nil {
			return ended
		}
	}
}

// send sends replies, in messages that are no larger than a frame unless they have only one.
func (m *mux) send(calls []*muxCall) (err error) {
	for len(calls) > 0 && err == nil {
		frame := &pb.Replies{Replies: make([]*pb.Reply, 0, len(calls))}
		for size := 0; len(frame.Replies) < len(calls); {
			reply := &calls[len(frame.Replies)].reply
			if size += proto.Size(reply); size > wire.MaxFrame && len(frame.Replies) > 0 {
				break
			}
			frame.Replies = append(frame.Replies, reply)
		}
		var encoded []byte
		if encoded, err = proto.Marshal(frame); err == nil {
			sent := calls[:len(frame.Replies)]
			calls = calls[len(sent):]
			err = m.deliver(encoded, func() { m.forget(sent...) })
		}
	}
	m.forget(calls...)
	return err
}

// abandon gives up on the replies that have not been sent, and on those to come.
func (m *mux) abandon() {
	m.end(context.Canceled)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.forget(m.replies...)
	m.replies, m.gone = nil, true
}

func (m *mux) wake() {
	select {
	case m.ready <- struct{}{}:
	default:
	}
}

func (m *mux) end(why error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.ended == nil {
		m.ended = why
	}
	m.sent.Broadcast()
	m.wake()
}

// gather takes the replies, once they have stopped coming. Those of one sync come together, and one
// message for all is much the cheaper. If they are the last, it says why.
func (m *mux) gather() (replies []*muxCall, ended error) {
	convoy.Await(func() (int, bool) {
		m.mu.Lock()
		defer m.mu.Unlock()
		n := len(m.replies)
		return n, len(m.running) == 0 || n == 0 || n >= maxUnsent
	})
	m.mu.Lock()
	defer m.mu.Unlock()
	replies, m.replies = m.replies, nil
	if m.sent.Broadcast(); len(m.running) == 0 {
		ended = m.ended
	}
	return replies, ended
}

func (m *mux) receive(ctx context.Context) error {
	for {
		frame := new(pb.Calls)
		hold, err := m.read(frame)
		if err != nil {
			return err
		}
		for i := 0; i < len(frame.Calls) && err == nil; i++ {
			err = m.begin(ctx, frame.Calls[i])
		}
		if hold.Release(); err != nil {
			return err
		}
		m.mu.Lock()
		for _, id := range frame.Cancel {
			if c := m.running[id]; c != nil {
				c.cancel()
			}
		}
		m.mu.Unlock()
	}
}

func (m *mux) begin(ctx context.Context, call *pb.Call) error {
	m.mu.Lock()
	for len(m.replies) >= maxUnsent && m.ended == nil {
		m.sent.Wait()
	}
	if m.ended == nil && m.running[call.Id] != nil {
		m.ended = fmt.Errorf("%w: two calls have the id %d", lattice.ErrInvalid, call.Id)
	}
	if m.ended != nil {
		defer m.mu.Unlock()
		return m.ended
	}
	c := &muxCall{reply: pb.Reply{Id: call.Id}}
	if call.TimeoutNanos != 0 {
		c.ctx, c.cancel = context.WithTimeout(ctx, time.Duration(call.TimeoutNanos))
	} else {
		c.ctx, c.cancel = context.WithCancel(ctx)
	}
	m.running[call.Id] = c
	m.mu.Unlock()
	if err := m.accept(c, call); err != nil {
		m.finish(c, err)
		return nil
	}
	select {
	case m.work <- c:
	default:
		go m.worker(ctx, c)
	}
	return nil
}

// finish passes a call's outcome to the sender.
func (m *mux) finish(c *muxCall, err error) {
	if c.cancel(); err != nil {
		c.reply.Failure = m.server.cfg.Service.Explain(m.caller, err)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if delete(m.running, c.reply.Id); m.gone {
		m.forget(c)
		return
	}
	m.replies = append(m.replies, c)
	m.wake()
}

func (m *mux) worker(ctx context.Context, c *muxCall) {
	for {
		m.finish(c, m.call(c))
		if m.idle.Add(1) > maxIdleWorkers {
			m.idle.Add(-1)
			return
		}
		select {
		case c = <-m.work:
			m.idle.Add(-1)
		case <-ctx.Done():
			return
		}
	}
}
