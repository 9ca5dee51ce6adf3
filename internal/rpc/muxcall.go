package rpc

import (
	"context"
	"fmt"

	"google.golang.org/protobuf/proto"

	"github.com/lattice-kv/lattice"
	pb "github.com/lattice-kv/lattice/api/lattice/v1"
	"github.com/lattice-kv/lattice/internal/intake"
	"github.com/lattice-kv/lattice/internal/service"
	"github.com/lattice-kv/lattice/internal/wire"
)

// A muxCall is one of a stream's calls. It is counted until its reply has been sent.
type muxCall struct {
	ctx    context.Context
	cancel context.CancelFunc

	method  *service.Method
	encoded []byte
	request proto.Message
	reply   pb.Reply

	party intake.Party
	hold  *intake.Hold // of its request, and then of its reply; nil unless it is counted
}

// accept counts a call, while its frame is still held. It does not wait for room, since that would
// hold up the stream's other calls.
func (m *mux) accept(c *muxCall, call *pb.Call) error {
	if c.method = service.Methods[call.Method]; c.method == nil || !c.method.Unary() {
		return fmt.Errorf("%w: there is no unary method %.100q", lattice.ErrInvalid, call.Method)
	}
	if err := m.caller.May(c.method.Need); err != nil {
		return err
	}
	c.request = c.method.NewRequest()
	c.party = m.caller.Party(call.Method, treeOf(call.Request, c.request))
	if err := m.intake.Enter(c.party); err != nil {
		return err
	}
	c.hold = m.intake.Hold(c.party)
	weight, err := wire.Weigh(call.Request, c.request)
	if err == nil {
		err = c.hold.Try(int64(len(call.Request)) + weight)
	}
	if err == nil {
		c.encoded = call.Request
	}
	return err
}

// call makes a call that has been accepted.
func (m *mux) call(c *muxCall) error {
	defer c.hold.Release()
	request := c.request
	err := wire.Unmarshal(c.encoded, request)
	if c.encoded, c.request = nil, nil; err != nil {
		return err
	}
	reply, err := c.method.Call(c.ctx, m.caller, request)
	if err != nil {
		return err
	}
	encoded, hold, err := m.encode(c.method, c.party.Tenant, c.party.Lane, reply)
	if err == nil {
		c.reply.Response, c.hold = encoded, hold
	}
	return err
}

// forget stops counting calls whose replies have been sent, or never will be.
func (m *mux) forget(calls ...*muxCall) {
	for _, c := range calls {
		if c.reply.Response = nil; c.hold != nil {
			c.hold.Release()
			m.intake.Leave(c.party)
		}
	}
}
