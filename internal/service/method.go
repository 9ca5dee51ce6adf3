package service

import (
	"context"
	"fmt"
	"runtime/debug"

	"google.golang.org/protobuf/proto"

	"github.com/lattice-kv/lattice"
	pb "github.com/lattice-kv/lattice/api/lattice/v1"
	"github.com/lattice-kv/lattice/internal/token"
)

// A Method is one RPC.
type Method struct {
	// Name is unique among both services.
	Name string
	Need token.Role
	// NewRequest returns an empty request.
	NewRequest func() proto.Message

	// It has one of these.
	unary  func(context.Context, *Caller, proto.Message) (proto.Message, error)
	stream func(context.Context, *Caller, Stream) error
}

// A Stream is a transport's side of a streaming call.
type Stream interface {
	// Recv reads the next request, or returns io.EOF. The transport counts the request's memory until
	// release. It must return once the call has, and may then be on another goroutine.
	Recv(into proto.Message) (release func(), err error)
	// Send sends a reply, which it has finished with on return.
	Send(proto.Message) error
}

// Unary reports whether the method is for Call, rather than Serve.
func (m *Method) Unary() bool { return m.unary != nil }

// Call makes a unary call.
func (m *Method) Call(ctx context.Context, c *Caller, request proto.Message) (_ proto.Message, err error) {
	if err := c.May(m.Need); err != nil {
		return nil, err
	}
	defer m.survive(c, &err)
	return m.unary(ctx, c, request)
}

// Serve makes a streaming call, which ends if the caller's token is revoked.
func (m *Method) Serve(ctx context.Context, c *Caller, s Stream) (err error) {
	if err := c.May(m.Need); err != nil {
		return err
	}
	defer m.survive(c, &err)
	ctx, stop := c.WhileValid(ctx)
	defer stop()
	return cause(ctx, m.stream(ctx, c, s))
}

// survive makes a panic the failure of one call, and not of the process.
func (m *Method) survive(c *Caller, err *error) {
	if cause := recover(); cause != nil {
		c.service.cfg.Logger.Error("a call panicked", "method", m.Name, "panic", cause, "stack", string(debug.Stack()))
		*err = fmt.Errorf("lattice: %s panicked: %v", m.Name, cause)
	}
}

// Refusable reports whether a reply may be refused for want of room, as nothing was written.
func (m *Method) Refusable(reply proto.Message) bool {
	if r, ok := reply.(*pb.GetOrSetResponse); ok {
		return r.Found
	}
	return m.Need == token.Read
}

// message is a pointer to a message of some type.
type message[T any] interface {
	*T
	proto.Message
}

func unary[T any, Request message[T], Reply proto.Message](
	name string, need token.Role, call func(context.Context, *Caller, Request) (Reply, error),
) *Method {
	m := &Method{Name: name, Need: need, NewRequest: func() proto.Message { return Request(new(T)) }}
	m.unary = func(ctx context.Context, c *Caller, request proto.Message) (proto.Message, error) {
		reply, err := call(ctx, c, request.(Request))
		if err != nil {
			return nil, err
		}
		return reply, nil
	}
	return m
}

// ofTree is a request that names one.
type ofTree interface{ GetTree() string }

// onTree makes a call on a tree into one of a caller's.
func onTree[Request ofTree, Reply proto.Message](
	call func(context.Context, *lattice.Tree, Request) (Reply, error),
) func(context.Context, *Caller, Request) (Reply, error) {
	return func(ctx context.Context, c *Caller, request Request) (none Reply, _ error) {
		tree, err := c.tree(request.GetTree())
		if err != nil {
			return none, err
		}
		return call(ctx, tree, request)
	}
}

// replying returns a method that has one request and a stream of replies.
func replying[T any, Request message[T]](
	name string, need token.Role, call func(ctx context.Context, c *Caller, request Request, send func(proto.Message) error) error,
) *Method {
	return streaming[T, Request](name, need, func(ctx context.Context, c *Caller, s Stream) error {
		request := Request(new(T))
		release, err := s.Recv(request)
		if err != nil {
			return err
		}
		release() // It may last for ever, and a transport takes only a small one.
		return call(ctx, c, request, s.Send)
	})
}

func streaming[T any, Request message[T]](name string, need token.Role, serve func(context.Context, *Caller, Stream) error) *Method {
	return &Method{Name: name, Need: need, NewRequest: func() proto.Message { return Request(new(T)) }, stream: serve}
}
