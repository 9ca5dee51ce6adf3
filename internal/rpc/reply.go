package rpc

import (
	"sync"
	"time"

	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/proto"

	"github.com/lattice-kv/lattice/internal/intake"
	"github.com/lattice-kv/lattice/internal/service"
)

// A codec passes on replies that are encoded already.
type codec struct{ encoding.CodecV2 }

func (c codec) Marshal(v any) (mem.BufferSlice, error) {
	if encoded, ok := v.(mem.BufferSlice); ok {
		return encoded, nil
	}
	return c.CodecV2.Marshal(v)
}

// A receipt is the pool of one buffer, and so is told when gRPC has finished with it.
type receipt struct {
	mem.NopBufferPool
	written func()
}

func (r receipt) Put(*[]byte) { r.written() }

func (s *stream) Send(reply proto.Message) error {
	encoded, hold, err := s.encode(s.method, s.party.Tenant, s.tree, reply)
	if err != nil {
		return err
	}
	return s.deliver(encoded, hold.Release)
}

// encode encodes a reply, and holds its bytes. It does not wait for room, since that would be to
// have them all the same.
func (s *stream) encode(m *service.Method, tenant, tree string, reply proto.Message) (encoded []byte, _ *intake.Hold, err error) {
	size := proto.Size(reply)
	hold := s.intake.Hold(intake.Party{Tenant: tenant, Lane: tree, Replies: true})
	if m != nil && m.Refusable(reply) {
		err = hold.Try(int64(size))
	} else {
		hold.Force(int64(size))
	}
	if err == nil {
		encoded, err = proto.MarshalOptions{UseCachedSize: true}.MarshalAppend(make([]byte, 0, size), reply)
	}
	if err != nil {
		hold.Release()
		return nil, nil, err
	}
	return encoded, hold, nil
}

// deliver sends a reply and calls release, once and before it returns. If the reply is large, that
// is when gRPC has written or dropped it. A client that does not take it loses its connection.
func (s *stream) deliver(encoded []byte, release func()) error {
	ctx, small := s.grpc.Context(), len(encoded) <= intake.Free
	conn := connOf(ctx)
	// A stream's first small reply never waits.
	if !small || s.replied {
		defer time.AfterFunc(s.server.cfg.BodyTimeout, conn.hangUp).Stop()
	}
	if s.replied = true; small {
		release()
		return broken(ctx, s.grpc.SendMsg(mem.BufferSlice{mem.SliceBuffer(encoded)}))
	}

	done := make(chan struct{})
	written := sync.OnceFunc(func() { release(); close(done) })
	defer written()
	err := s.grpc.SendMsg(mem.BufferSlice{mem.NewBuffer(&encoded, receipt{written: written})})
	// gRPC frees the buffers of a stream that is reset, but not one that it is given just after that,
	// nor those of a connection that dies.
	if err == nil && ctx.Err() == nil {
		select {
		case <-done:
		case <-conn.open.Done():
		}
	}
	return broken(ctx, err)
}
