package rpc

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/proto"

	"github.com/lattice-kv/lattice"
	"github.com/lattice-kv/lattice/internal/intake"
	"github.com/lattice-kv/lattice/internal/service"
	"github.com/lattice-kv/lattice/internal/wire"
)

// A stream is one call, and its service.Stream.
type stream struct {
	server *Server
	grpc   grpc.ServerStream
	caller *service.Caller
	// patient says that it has many requests, which wait for room and may be far apart.
	patient bool
}

// A messageReader is gRPC's own stream, which it does not export. Only that tells a message's size
// before it has been read.
type messageReader interface {
	ReadMessageHeader(header []byte) error
	Read(n int) (mem.BufferSlice, error)
}

func (s *stream) Recv(into proto.Message) (release func(), err error) {
	hold, err := s.read(into, intake.MaxMessage)
	if errors.Is(err, io.EOF) && !s.patient {
		err = fmt.Errorf("%w: the call has no request", lattice.ErrInvalid)
	}
	if err != nil {
		return nil, err
	}
	return hold.Release, nil
}

// read reads the next request once there is room for it.
func (s *stream) read(into proto.Message, limit int64) (_ *intake.Hold, err error) {
	ctx, cfg := s.grpc.Context(), &s.server.cfg
	from := grpc.ServerTransportStreamFromContext(ctx).(messageReader)
	tooSlow := time.AfterFunc(cfg.BodyTimeout, func() { hangUp(ctx) })
	defer tooSlow.Stop()
	if s.patient {
		tooSlow.Stop()
	}
	var header [5]byte
	if err := from.ReadMessageHeader(header[:]); err != nil {
		return nil, broken(ctx, err)
	}
	size := int64(binary.BigEndian.Uint32(header[1:]))
	if header[0] != 0 {
		return nil, fmt.Errorf("%w: the server takes no compressed requests", lattice.ErrInvalid)
	} else if size > limit {
		return nil, fmt.Errorf("%w: a request has %d bytes, and the limit is %d", lattice.ErrTooLarge, size, limit)
	}

	hold := cfg.Intake.Hold(intake.BySize(s.caller.Tenant, size))
	defer func() {
		if err != nil {
			hold.Release()
		}
	}()
	take := hold.Take
	if s.patient {
		take = hold.Await
	}
	if err := take(ctx, size); err != nil {
		return nil, err
	}
	tooSlow.Reset(cfg.BodyTimeout)
	frames, err := from.Read(int(size))
	if tooSlow.Stop(); err != nil {
		return nil, broken(ctx, noEOF(err))
	}
	body := frames.MaterializeToBuffer(mem.DefaultBufferPool())
	frames.Free()
	defer body.Free()
	weight, err := wire.Weigh(body.ReadOnlyData(), into)
	if err == nil {
		err = take(ctx, weight)
	}
	if err == nil {
		err = wire.Unmarshal(body.ReadOnlyData(), into)
	}
	return hold, err
}

func (s *stream) Send(reply proto.Message) error {
	return broken(s.grpc.Context(), s.grpc.SendMsg(reply))
}
