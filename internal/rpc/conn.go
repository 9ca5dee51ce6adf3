package rpc

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"

	"google.golang.org/grpc/peer"

	"github.com/lattice-kv/lattice"
)

// A Listener lets a call close its own connection, which is the only way to end a read.
type Listener struct{ net.Listener }

// Accept implements net.Listener.
func (l Listener) Accept() (net.Conn, error) {
	c, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return conn{c}, nil
}

type conn struct{ net.Conn }

// An address is all of its connection that gRPC shows to a call.
type address struct {
	net.Addr
	conn net.Conn
}

func (c conn) RemoteAddr() net.Addr { return address{c.Conn.RemoteAddr(), c.Conn} }

func hangUp(ctx context.Context) {
	if p, ok := peer.FromContext(ctx); ok {
		_ = p.Addr.(address).conn.Close() // It may be closed already.
	}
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
