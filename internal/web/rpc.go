package web

import (
	"fmt"
	"slices"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/lattice-kv/lattice"
	pb "github.com/lattice-kv/lattice/api/lattice/v1"
	"github.com/lattice-kv/lattice/internal/intake"
	"github.com/lattice-kv/lattice/internal/service"
)

// callByName calls any method, with protobuf's JSON.
func callByName(c *call) error {
	m := service.Methods[c.method]
	if m == nil {
		return fmt.Errorf("%w: there is no method %.100q; /openapi.yaml lists them", lattice.ErrNotFound, c.method)
	}
	if err := c.caller.May(m.Need); err != nil {
		return err
	}
	if !m.Unary() {
		return c.streamByName(m.Name)
	}
	request := m.NewRequest()
	release, err := c.receive(request, jsonFormat)
	if err != nil {
		return err
	}
	defer release()
	if id := c.r.Header.Get(idempotencyKey); id != "" {
		if err := setRequestID(request, id); err != nil {
			return err
		}
	}
	if r, ok := request.(interface{ GetTree() string }); ok {
		c.tree = r.GetTree() // for the lane of its reply
	}
	return c.answer(m.Name, request, encodeProto)
}

func (c *call) streamByName(method string) error {
	if !slices.ContainsFunc(pb.Data_ServiceDesc.Streams, func(s grpc.StreamDesc) bool { return s.StreamName == method && s.ClientStreams }) {
		return c.stream(method, func(into proto.Message) (func(), error) { return c.receive(into, lastingFormat) }, encodeProto)
	}
	requests, stop := c.requestLines()
	defer stop()
	return c.stream(method, requests.receive, encodeProto)
}

// receive reads the body as one request.
func (c *call) receive(into proto.Message, f format) (release func(), _ error) {
	size := c.r.ContentLength
	if size < 0 {
		size = f.limit
	}
	hold := c.cfg.Intake.Hold(intake.BySize(c.caller.Tenant, size))
	data, err := c.readBody(f, hold.Take)
	if err == nil {
		err = decodeProto(c.ctx, data, into, hold.Take)
	}
	return heldUnless(hold, err)
}

func heldUnless(hold *intake.Hold, err error) (release func(), _ error) {
	if err != nil {
		hold.Release()
		return nil, err
	}
	return hold.Release, nil
}

// setRequestID does nothing to a request that has no write options.
func setRequestID(request proto.Message, id string) error {
	if _, ok := request.(interface{ GetOptions() *pb.WriteOptions }); !ok {
		return nil
	}
	m := request.ProtoReflect()
	options := m.Mutable(m.Descriptor().Fields().ByName("options")).Message().Interface().(*pb.WriteOptions)
	if options.RequestId != "" && options.RequestId != id {
		return invalid("%s and options.request_id differ", idempotencyKey)
	}
	options.RequestId = id
	return nil
}
