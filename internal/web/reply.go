package web

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/lattice-kv/lattice"
	pb "github.com/lattice-kv/lattice/api/lattice/v1"
	"github.com/lattice-kv/lattice/internal/intake"
	"github.com/lattice-kv/lattice/internal/service"
)

// Values of headers, which every reply shares.
var (
	typeBytes   = []string{"application/octet-stream"}
	typeHTML    = []string{"text/html; charset=utf-8"}
	typeJSON    = []string{"application/json"}
	typeLines   = []string{"application/jsonl"}
	typeProblem = []string{"application/problem+json"}
	typeText    = []string{"text/plain; charset=utf-8"}
	typeYAML    = []string{"application/yaml"}

	noSniff = []string{"nosniff"}
	noStore = []string{"no-store"}
	sandbox = []string{"sandbox; default-src 'none'"}
)

func (c *call) setState(reply proto.Message) {
	if r, ok := reply.(interface{ GetState() pb.State }); ok {
		c.w.Header()["Lattice-State"] = []string{lattice.State(r.GetState()).String()}
	}
}

const securityPolicy = "Content-Security-Policy"

// protect keeps a browser from running or keeping what may be anybody's text. Only the status page
// has a policy of its own.
func protect(h http.Header) {
	h["X-Content-Type-Options"], h["Cache-Control"] = noSniff, noStore
	if h[securityPolicy] == nil {
		h[securityPolicy] = sandbox
	}
}

// start sends a reply's status. One with no content has no type.
func (c *call) start(status int, contentType []string) {
	h := c.w.Header()
	if contentType != nil {
		h["Content-Type"] = contentType
		protect(h)
	}
	if !c.body.ended.Load() || c.conns.full() {
		h.Set("Connection", "close")
		_ = c.control.EnableFullDuplex() // HTTP/1 always can.
	}
	c.w.WriteHeader(status)
	c.started = true
}

// allowWrite gives the client BodyTimeout to take what is written next.
func (c *call) allowWrite() {
	_ = c.control.SetWriteDeadline(time.Now().Add(c.cfg.BodyTimeout)) // If this fails, so does the write.
}

// send sends a whole reply.
func (c *call) send(status int, contentType []string, content []byte) {
	c.w.Header()["Content-Length"] = []string{strconv.Itoa(len(content))}
	c.start(status, contentType)
	c.allowWrite()
	_, _ = c.w.Write(content) // There is nobody left to tell.
}

// sendPart sends part of a stream.
func (c *call) sendPart(contentType []string, part []byte) error {
	if !c.started {
		c.start(http.StatusOK, contentType)
	}
	c.allowWrite()
	_, err := c.w.Write(part)
	if err == nil {
		err = c.control.Flush()
	}
	if err != nil {
		return fmt.Errorf("%w: %w", context.Canceled, err)
	}
	return nil
}

func (c *call) replyHold() *intake.Hold {
	return c.cfg.Intake.Hold(intake.Party{Tenant: c.party.Tenant, Lane: c.tree, Replies: true})
}

// An encoder returns a reply as it is sent. JSON is in whole lines.
type encoder func(proto.Message) ([]byte, error)

// render encodes a reply, and counts both forms in a hold. The reply is in memory already, so only
// a stream that has begun waits for room.
func (c *call) render(hold *intake.Hold, method string, reply proto.Message, encode encoder) ([]byte, error) {
	take := hold.Try
	if !service.Methods[method].Refusable(reply) {
		take = func(n int64) error { hold.Force(n); return nil }
	} else if c.started {
		take = func(n int64) error { return hold.Take(c.ctx, n) }
	}
	size := int64(proto.Size(reply))
	if err := take(3 * size); err != nil {
		return nil, err
	}
	text, err := encode(reply)
	if err != nil {
		return nil, err
	}
	return text, take(int64(cap(text)) - 2*size)
}

// answer makes a unary call, and sends its reply.
func (c *call) answer(method string, request proto.Message, encode encoder) error {
	reply, err := invoke[proto.Message](c, method, request)
	if err != nil {
		return err
	}
	hold := c.replyHold()
	defer hold.Release()
	text, err := c.render(hold, method, reply, encode)
	if err == nil {
		c.send(http.StatusOK, typeJSON, text)
	}
	return err
}

func encodeProto(reply proto.Message) ([]byte, error) {
	text, err := protojson.MarshalOptions{UseProtoNames: true, EmitDefaultValues: true}.Marshal(reply)
	if err != nil {
		return nil, err
	}
	line := bytes.NewBuffer(make([]byte, 0, len(text)+1))
	err = json.Compact(line, text) // protojson varies its spaces on purpose.
	return append(line.Bytes(), '\n'), err
}
