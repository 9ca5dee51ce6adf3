package rpc

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc/peer"

	"github.com/lattice-kv/lattice"
)

// A Listener lets a call close its own connection, which is the only way to end a read or a write.
type Listener struct {
	net.Listener
	// MaxStrangers is how many connections may be yet to make an authenticated call. Past it the
	// oldest is closed, so that they cannot keep everybody else out. Zero is any number.
	MaxStrangers int

	open      context.Context
	close     context.CancelFunc
	strangers *strangers
}

// strangers is some connections, the oldest first.
type strangers struct {
	mu    sync.Mutex
	conns []*conn
}

// add returns the connection that has to make way, if any.
func (s *strangers) add(c *conn, most int) (oldest *conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.conns = append(s.conns, c); most > 0 && len(s.conns) > most {
		oldest, s.conns = s.conns[0], s.conns[1:]
	}
	return oldest
}

func (s *strangers) remove(c *conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.conns = slices.DeleteFunc(s.conns, func(other *conn) bool { return other == c })
}

// Serve serves until the server is stopped.
func (s *Server) Serve(l Listener) error {
	l.open, l.close = context.WithCancel(context.Background())
	l.strangers = new(strangers)
	return s.Server.Serve(l)
}

// Close closes the connections that are yet to say hello too, since gRPC would wait for them.
func (l Listener) Close() error {
	l.close()
	return l.Listener.Close()
}

// Accept implements net.Listener.
func (l Listener) Accept() (net.Conn, error) {
	accepted, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	c := &conn{Conn: accepted}
	c.open, c.close = context.WithCancel(context.Background())
	c.known = sync.OnceFunc(func() { l.strangers.remove(c) })
	if oldest := l.strangers.add(c, l.MaxStrangers); oldest != nil {
		oldest.hangUp()
	}
	c.greeted = context.AfterFunc(l.open, c.hangUp)
	return c, nil
}

type conn struct {
	net.Conn
	open    context.Context
	close   context.CancelFunc
	greeted func() bool
	known   func() // takes it out of the strangers
}

// SetDeadline is how the end of the handshake shows: gRPC then clears the deadline.
func (c *conn) SetDeadline(t time.Time) error {
	if t.IsZero() {
		c.greeted()
	}
	return c.Conn.SetDeadline(t)
}

func (c *conn) Close() error {
	c.close()
	c.known()
	return c.Conn.Close()
}

func (c *conn) hangUp() { _ = c.Close() } // It may be closed already.

// An address is all of its connection that gRPC shows to a call.
type address struct {
	net.Addr
	conn *conn
}

func (c *conn) RemoteAddr() net.Addr { return address{c.Conn.RemoteAddr(), c} }

func connOf(ctx context.Context) *conn {
	p, _ := peer.FromContext(ctx)
	return p.Addr.(address).conn
}

// broken returns the library's error for that of a stream.
func broken(ctx context.Context, err error) error {
	switch {
	case err == nil || errors.Is(err, io.EOF):
		return err
	case ctx.Err() != nil:
		return ctx.Err()
	case errors.Is(err, io.ErrUnexpectedEOF):
		return fmt.Errorf("%w: a request was cut short", lattice.ErrInvalid)
	}
	return fmt.Errorf("%w: %w", context.Canceled, err)
}

func noEOF(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}
