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
	name   string
	limit  int64 // on the size of a request
	// patient says that it has many requests, which wait for room and may be far apart.
	patient bool
	caller  *service.Caller
	method  *service.Method
	tree    string // as its first request names it
	replied bool

	intake *intake.Intake
	party  intake.Party
	seat   intake.Seat
}

func (s *stream) enter(in *intake.Intake, party intake.Party) error {
	s.intake, s.party = in, party
	return s.seat.Enter(in, s.party, s.name)
}

// sender returns whose a request is, as far as that can be told before it is read.
func (s *stream) sender(size int64) intake.Party {
	switch {
	case s.tree != "":
		return intake.Party{Tenant: s.party.Tenant, Lane: s.tree}
	case s.patient:
		return s.party
	}
	return intake.BySize(s.party.Tenant, size)
}

// A messageReader is gRPC's own stream, which it does not export. Only that tells a message's size
// before it has been read.
type messageReader interface {
	ReadMessageHeader(header []byte) error
	Read(n int) (mem.BufferSlice, error)
}

func (s *stream) Recv(into proto.Message) (release func(), err error) {
	hold, err := s.read(into)
	if errors.Is(err, io.EOF) && !s.patient {
		err = fmt.Errorf("%w: the call has no request", lattice.ErrInvalid)
	}
	if err != nil {
		return nil, err
	}
	return hold.Release, nil
}

// read reads the next request once there is room for it.
func (s *stream) read(into proto.Message) (_ *intake.Hold, err error) {
	ctx, cfg := s.grpc.Context(), &s.server.cfg
	from := grpc.ServerTransportStreamFromContext(ctx).(messageReader)
	tooSlow := time.AfterFunc(cfg.BodyTimeout, connOf(ctx).hangUp)
	defer tooSlow.Stop()
	if s.patient {
		tooSlow.Stop()
	}
	var header [5]byte
	if err := from.ReadMessageHeader(header[:]); err != nil {
		return nil, broken(ctx, err)
	}
	tooSlow.Stop()
	size := int64(binary.BigEndian.Uint32(header[1:]))
	if header[0] != 0 {
		return nil, fmt.Errorf("%w: the server takes no compressed requests", lattice.ErrInvalid)
	} else if size > s.limit {
		return nil, fmt.Errorf("%w: a request has %d bytes, and the limit is %d", lattice.ErrTooLarge, size, s.limit)
	} else if err := s.seat.Grow(size); err != nil {
		return nil, err
	}

	hold := s.intake.Hold(s.sender(size))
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
	body := frames.Materialize()
	frames.Free()
	if s.tree == "" {
		s.tree = treeOf(body, into)
	}
	weight, err := wire.Weigh(body, into)
	if err == nil {
		err = take(ctx, weight)
	}
	if err == nil {
		err = wire.Unmarshal(body, into)
	}
	return hold, err
}

// treeOf returns the tree that a request is for, if it is of a kind that has one.
func treeOf(encoded []byte, as proto.Message) string {
	if _, ok := as.(interface{ GetTree() string }); !ok {
		return ""
	}
	return wire.TreeOf(encoded)
}
