package client

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/lattice-kv/lattice"
	pb "github.com/lattice-kv/lattice/api/lattice/v1"
	"github.com/lattice-kv/lattice/internal/valid"
)

// maxShared is the size of the largest request that shares the stream, which a larger would hold up.
const maxShared = 128 << 10

// A scope is what calls are about: a tree, or else a tenant or the whole store.
type scope struct {
	db     *DB
	tenant string
	id     string // of the tree
}

// An effect says what it means for a call to go unanswered.
type effect uint8

const (
	// A call that reads changes nothing.
	reads effect = iota
	// A repeatable one leaves things the same if it is made twice.
	repeatable
	// An identified one is repeatable if it has a request id.
	identified
	// An unrepeatable one would give another answer the second time, or has nothing to stop a late first.
	unrepeatable
)

func (e effect) unanswered(cause error) error {
	if e == reads {
		return cause
	}
	return unknown(cause)
}

// A call is a unary one.
type call struct {
	method  string // its full name
	request proto.Message
	effect  effect
	options *pb.WriteOptions // the request's, if it has any
	paced   bool
	// entries are put in the request once its turn has come, so that to be refused one costs little.
	entries []lattice.Entry
	// Once sendable has ended no attempt is sent, though one that has been is waited for. It ends
	// with the call's context, or sooner.
	sendable context.Context
}

// A message is a pointer to one of some type.
type message[T any] interface {
	*T
	proto.Message
}

// do makes a call, with its retries. The reply is nil after an error.
func do[T any, Reply message[T]](ctx context.Context, s scope, c call) (Reply, error) {
	reply := Reply(new(T))
	if err := s.db.do(ctx, s, &c, reply); err != nil {
		return nil, err
	}
	return reply, nil
}

// arrange makes a call that has no result. It is not repeated: were the second attempt to succeed,
// the first might still arrive, and undo what the caller did next.
func (s scope) arrange(ctx context.Context, method string, request proto.Message) error {
	return s.db.do(ctx, s, &call{method: method, request: request, effect: unrepeatable}, &pb.Done{})
}

// A writeRequest is one that has options.
type writeRequest interface {
	proto.Message
	GetOptions() *pb.WriteOptions
}

// writing returns the call for a write to a tree.
func writing(method string, e effect, request writeRequest) call {
	return call{method: method, request: request, effect: e, options: request.GetOptions(), paced: true}
}

func (db *DB) do(ctx context.Context, s scope, c *call, reply proto.Message) error {
	if err := db.usable(ctx); err != nil {
		return err
	}
	c.sendable = cmp.Or(c.sendable, ctx)
	began := time.Now()
	r := db.retries(ctx, began)
	r.noWait, r.repeatable = c.options.GetNoWait(), c.effect != unrepeatable
	if c.effect == identified && c.options.RequestId == "" && db.budget > 0 {
		c.options.RequestId = db.ids.next(began)
	}
	turnBy := began
	if !r.noWait {
		turnBy = began.Add(cmp.Or(db.budget, DefaultRetryBudget))
	}
	for now := began; ; now = time.Now() {
		err := db.attemptInTurn(ctx, s, c, reply, now, turnBy)
		if err == nil {
			if got, ok := reply.(*pb.GetOrSetResponse); ok && got.Found {
				return r.doubt // Like a mismatch, this leaves no record of the id.
			}
			return nil
		}
		if err := r.await(c.sendable, db, err); err != nil {
			return err
		}
	}
}

// attemptInTurn is attempt at its tree's pace, which it sets by the answer.
func (db *DB) attemptInTurn(ctx context.Context, s scope, c *call, reply proto.Message, now, turnBy time.Time) error {
	paced := c.paced && s.id != ""
	if paced {
		if err := db.pacer.enter(ctx, s.id, now, turnBy); err != nil {
			return err
		}
	}
	err := db.attempt(ctx, s, c, reply)
	stateful, ok := reply.(interface{ GetState() pb.State })
	switch {
	case paced:
		db.pacer.leave(s.id, lattice.State(stateful.GetState()), err)
	case ok && err == nil && s.id != "":
		db.pacer.hear(s.id, lattice.State(stateful.GetState()))
	}
	return err
}

func (db *DB) attempt(ctx context.Context, s scope, c *call, reply proto.Message) error {
	if c.entries != nil {
		if err := valid.BatchSize(len(c.entries), payload(c.entries)); err != nil {
			return err
		}
		withList(c.request, appendEntries(make([]byte, 0, listSize(0, c.entries...)), listField, 0, c.entries...))
		c.entries = nil
	}
	size := proto.Size(c.request)
	if size > maxShared {
		return db.attemptAlone(ctx, s, c, reply)
	}
	answer, err := db.mux.call(ctx, c, size)
	switch {
	case err != nil:
		return err
	case answer.Failure != nil:
		return s.told(ctx, answer.Failure)
	}
	if err := proto.Unmarshal(answer.Response, reply); err != nil {
		return c.effect.unanswered(fmt.Errorf("lattice: the server's reply cannot be decoded: %w", err))
	}
	return nil
}

// attemptAlone makes a plain RPC, in steps that show whether it may have been sent.
func (db *DB) attemptAlone(ctx context.Context, s scope, c *call, reply proto.Message) error {
	stream, err := db.conn.NewStream(ctx, &grpc.StreamDesc{}, c.method)
	if err != nil {
		return db.lost(ctx, err)
	}
	if err = stream.SendMsg(c.request); status.Code(err) == codes.Internal {
		return unencodable(err)
	}
	if err = stream.RecvMsg(reply); err != nil {
		return s.ended(ctx, err, c.effect)
	}
	return nil
}
