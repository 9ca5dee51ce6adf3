package rpc

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/lattice-kv/lattice"
	pb "github.com/lattice-kv/lattice/api/lattice/v1"
	"github.com/lattice-kv/lattice/internal/intake"
	"github.com/lattice-kv/lattice/internal/service"
	"github.com/lattice-kv/lattice/internal/token"
	"github.com/lattice-kv/lattice/internal/wire"
)

const (
	// MaxFrame is the size of the largest message of calls. A larger call is made by itself.
	MaxFrame = 1 << 20
	// maxUnsent is how many replies may wait for a client to read, before it is read from no more.
	maxUnsent = 4096
	// maxIdleWorkers is how many goroutines a stream keeps, with the stacks that they have grown.
	maxIdleWorkers = 128
)

// A mux is one stream of many calls. One goroutine reads them, each has another, and the handler's
// sends the replies.
type mux struct {
	*stream
	work  chan *muxCall
	ready chan struct{} // has a value when the sender has something to do

	mu      sync.Mutex
	sent    sync.Cond
	running map[uint64]*muxCall
	replies []*pb.Reply
	idle    int
	ended   error // why no more calls are read
}

type muxCall struct {
	*pb.Call
	ctx    context.Context
	cancel context.CancelFunc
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
	defer m.end(context.Canceled)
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
		if len(replies) > 0 {
			if err := s.Send(&pb.Replies{Replies: replies}); err != nil {
				return err
			}
		}
		if errors.Is(ended, io.EOF) {
			return nil
		} else if ended != nil {
			return ended
		}
	}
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
func (m *mux) gather() (replies []*pb.Reply, ended error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for seen := 0; len(m.running) > 0 && len(m.replies) > seen && seen < 256; {
		seen = len(m.replies)
		m.mu.Unlock()
		runtime.Gosched()
		m.mu.Lock()
	}
	replies, m.replies = m.replies, nil
	if m.sent.Broadcast(); len(m.running) == 0 {
		ended = m.ended
	}
	return replies, ended
}

func (m *mux) receive(ctx context.Context) error {
	for {
		frame := new(pb.Calls)
		hold, err := m.read(frame, MaxFrame)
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
	for len(m.replies)+len(m.running) >= m.server.cfg.Intake.MaxCalls()+maxUnsent && m.ended == nil {
		m.sent.Wait()
	}
	if m.ended == nil && m.running[call.Id] != nil {
		m.ended = fmt.Errorf("%w: two calls have the id %d", lattice.ErrInvalid, call.Id)
	}
	if m.ended != nil {
		defer m.mu.Unlock()
		return m.ended
	}
	c := &muxCall{Call: call}
	if call.TimeoutNanos != 0 {
		c.ctx, c.cancel = context.WithTimeout(ctx, time.Duration(call.TimeoutNanos))
	} else {
		c.ctx, c.cancel = context.WithCancel(ctx)
	}
	m.running[call.Id] = c
	m.mu.Unlock()
	select {
	case m.work <- c:
	default:
		go m.worker(ctx, c)
	}
	return nil
}

func (m *mux) worker(ctx context.Context, c *muxCall) {
	for {
		reply := &pb.Reply{Id: c.Id}
		var err error
		if reply.Response, err = m.call(c); err != nil {
			reply.Failure = m.server.cfg.Service.Explain(m.caller, err)
		}
		c.cancel()
		m.mu.Lock()
		delete(m.running, c.Id)
		m.replies = append(m.replies, reply)
		stays := m.idle < maxIdleWorkers
		if stays {
			m.idle++
		}
		m.mu.Unlock()
		if m.wake(); !stays {
			return
		}
		select {
		case c = <-m.work:
		case <-ctx.Done():
			return
		}
		m.mu.Lock()
		m.idle--
		m.mu.Unlock()
	}
}

// call makes one call. It does not wait for room, since that would be to hold it all the same.
func (m *mux) call(c *muxCall) ([]byte, error) {
	method := service.Methods[c.Method]
	if method == nil || !method.Unary() {
		return nil, fmt.Errorf("%w: there is no unary method %.100q", lattice.ErrInvalid, c.Method)
	}
	in, request, party := m.server.cfg.Intake, method.NewRequest(), intake.Party{Tenant: m.caller.Tenant, Lane: wire.TreeOf(c.Request)}
	if err := in.Enter(party); err != nil {
		return nil, err
	}
	defer in.Leave(party)
	hold := in.Hold(party)
	defer hold.Release()
	weight, err := wire.Weigh(c.Request, request)
	if err == nil {
		err = hold.Try(int64(len(c.Request)) + weight)
	}
	if err == nil {
		err = wire.Unmarshal(c.Request, request)
	}
	if c.Request = nil; err != nil {
		return nil, err
	}
	reply, err := method.Call(c.ctx, m.caller, request)
	if err != nil {
		return nil, err
	}
	return proto.Marshal(reply)
}
