package rpc

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"google.golang.org/grpc/peer"

	"github.com/lattice-kv/lattice"
)

// A Listener lets a call close its own connection, which is the only way to end a read or a write.
type Listener struct {
	net.Listener
	open  context.Context
	close context.CancelFunc
}

// Serve serves until the server is stopped.
func (s *Server) Serve(l Listener) error {
	l.open, l.close = context.WithCancel(context.Background())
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
	c.greeted = context.AfterFunc(l.open, c.hangUp)
	return c, nil
}

type conn struct {
	net.Conn
	open    context.Context
	close   context.CancelFunc
	greeted func() bool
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
