package web

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/lattice-kv/lattice/internal/intake"
	"github.com/lattice-kv/lattice/internal/service"
)

// A receiver is the Recv of a service.Stream.
type receiver func(into proto.Message) (release func(), _ error)

// only gives a call its one request.
func only(request proto.Message) receiver {
	return func(into proto.Message) (release func(), _ error) {
		proto.Merge(into, request)
		return func() {}, nil
	}
}

// A stream is a service.Stream whose replies are the parts of a body.
type stream struct {
	call        *call
	method      string
	contentType []string
	receive     receiver
	encode      encoder
}

// stream makes a streaming call whose replies are JSON Lines.
func (c *call) stream(method string, receive receiver, encode encoder) error {
	return stream{c, method, typeLines, receive, encode}.serve()
}

// serve makes the call. Its status waits for the first reply, so an early failure has its own.
func (s stream) serve() error {
	c := s.call
	if err := c.understood(); err != nil {
		return err
	}
	if err := service.Methods[s.method].Serve(c.ctx, c.caller, s); err != nil || c.started {
		return err
	}
	return c.sendPart(s.contentType, nil)
}

func (s stream) Recv(into proto.Message) (release func(), _ error) { return s.receive(into) }

func (s stream) Send(reply proto.Message) error {
	c := s.call
	hold := c.replyHold()
	defer hold.Release()
	part, err := c.render(hold, s.method, reply, s.encode)
	if err != nil {
		return err
	}
	if !c.started {
		c.setState(reply)
	}
	return c.sendPart(s.contentType, part)
}

// requestLines is a body with a request on each line. They wait for room, and may be far apart.
type requestLines struct {
	ctx   context.Context
	call  *call
	from  *bufio.Reader
	begun bool
	// lineEnded makes Read return io.EOF.
	lineEnded bool
}

func (c *call) requestLines() (_ *requestLines, stop func()) {
	ctx, stop := context.WithCancel(c.ctx)
	return &requestLines{ctx: ctx, call: c, from: bufio.NewReader(&c.body)}, stop
}

func (l *requestLines) receive(into proto.Message) (release func(), _ error) {
	if err := l.await(); err != nil {
		return nil, err
	}
	c := l.call
	hold := c.cfg.Intake.Hold(intake.Party{Tenant: c.caller.Tenant, Lane: "\x00lines"})
	data, err := c.body.read(l.ctx, l, -1, jsonFormat, hold.Await)
	if err == nil {
		err = c.seat.Grow(int64(len(data)))
	}
	if err == nil {
		err = decodeProto(l.ctx, data, into, hold.Await)
	}
	return heldUnless(hold, err)
}

// await waits for a line that is not blank. Only the first has to come in time.
func (l *requestLines) await() error {
	var deadline time.Time
	if !l.begun {
		deadline = time.Now().Add(l.call.body.timeout)
	}
	l.call.body.until(deadline)
	for {
		b, err := l.from.ReadByte()
		switch {
		case errors.Is(err, io.EOF) && !l.begun:
			return invalid("the call has no request")
		case err != nil:
			return err
		case b != '\n' && b != '\r':
			l.begun, l.lineEnded = true, false
			return l.from.UnreadByte()
		}
	}
}

func (l *requestLines) Read(p []byte) (int, error) {
	if l.lineEnded {
		return 0, io.EOF
	}
	if _, err := l.from.Peek(1); err != nil {
		return 0, err
	}
	next, _ := l.from.Peek(min(len(p), l.from.Buffered()))
	if end := bytes.IndexByte(next, '\n'); end >= 0 {
		next, l.lineEnded = next[:end+1], true
	}
	return l.from.Discard(copy(p, next))
}
