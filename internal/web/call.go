package web

import (
	"cmp"
	"context"
	"net"
	"net/http"

	"google.golang.org/protobuf/proto"

	pb "github.com/lattice-kv/lattice/api/lattice/v1"
	"github.com/lattice-kv/lattice/internal/door"
	"github.com/lattice-kv/lattice/internal/intake"
	"github.com/lattice-kv/lattice/internal/service"
	"github.com/lattice-kv/lattice/internal/token"
)

// A call is one request and its reply.
type call struct {
	target
	cfg     *Config
	conns   *conns
	w       http.ResponseWriter
	control *http.ResponseController
	r       *http.Request
	ctx     context.Context
	caller  *service.Caller
	party   intake.Party
	seat    intake.Seat
	query   query
	body    body
	// started says that the reply's status has been sent.
	started bool
}

func (s *Server) handle(w http.ResponseWriter, r *http.Request) {
	c := &call{target: targetOf(r.URL), cfg: &s.cfg, conns: &s.conns, w: w, control: http.NewResponseController(w), r: r, ctx: r.Context()}
	c.body.open(r, c.control, s.cfg.BodyTimeout)
	err := s.serve(c)
	broken := err != nil && c.started
	if err != nil {
		c.report(err)
	}
	c.allowWrite() // A stream may have been idle, and net/http has still to end it.
	c.body.linger()
	if broken {
		// With no proper end, even a client that does not look at the last line sees a failure.
		panic(http.ErrAbortHandler)
	}
}

func (s *Server) serve(c *call) error {
	if s.open {
		if err := s.guard(c.r); err != nil {
			return err
		}
	}
	route, err := c.route()
	if err != nil {
		return err
	}
	c.query.parse(c.r.URL.RawQuery)
	if route.Need == 0 {
		return route.handle(c)
	}

	// This fails only once the service is draining, and May then refuses.
	if s.calls.TryRLock() {
		defer s.calls.RUnlock()
	}
	if c.caller, err = s.cfg.Service.Authenticate(c.r.Header.Get("Authorization")); err != nil {
		return err
	}
	door.Known(c.ctx.Value(connKey{}).(net.Conn))
	if err := c.caller.May(route.Need); err != nil {
		return err
	}
	c.party = c.partyOf(route)
	if err := c.seat.Enter(s.cfg.Intake, c.party, c.method); err != nil {
		return err
	}
	defer c.seat.Leave()
	if timeout := c.query.timeout(); timeout > 0 {
		var stop context.CancelFunc
		c.ctx, stop = context.WithTimeout(c.ctx, timeout)
		defer stop()
	}
	return route.handle(c)
}

// partyOf keeps room for other calls while a tree is flooded with writes.
func (c *call) partyOf(route *Route) intake.Party {
	switch {
	case route.Need == token.Write:
		return c.caller.Party("", c.tree)
	case route.Need == token.Admin: // The status and the metrics.
		return c.caller.Party("GetStatus", "")
	case route.Path == rpcPath:
		return c.caller.Party(c.method, "\x00"+c.method)
	}
	return c.caller.Party("", "\x00read")
}

// understood refuses a request with any part that is wrong, or that would be ignored. It must follow
// the reading of parameters.
func (c *call) understood() error {
	switch h := c.r.Header; {
	case c.r.ContentLength != 0 && c.r.Method != http.MethodPut && c.r.Method != http.MethodPost:
		return invalid("%s takes no body", c.r.Method)
	case h["Content-Range"] != nil || cmp.Or(h.Get("Content-Encoding"), "identity") != "identity":
		return invalid("a body must be whole and plain, with no Content-Range or Content-Encoding")
	case c.path != keyPath && c.r.Method != http.MethodGet && (h[ifMatch] != nil || h[ifNoneMatch] != nil):
		return invalid("%s and %s are only for a single key", ifMatch, ifNoneMatch)
	}
	return c.query.check()
}

// invoke makes a unary call.
func invoke[Reply proto.Message](c *call, method string, request proto.Message) (none Reply, _ error) {
	if err := c.understood(); err != nil {
		return none, err
	}
	reply, err := service.Methods[method].Call(c.ctx, c.caller, request)
	if err != nil {
		return none, err
	}
	c.setState(reply)
	return reply.(Reply), nil
}

const idempotencyKey = "Idempotency-Key"

// options returns those of any write.
func (c *call) options() *pb.WriteOptions {
	return &pb.WriteOptions{NoWait: c.query.flag("no-wait"), RequestId: c.r.Header.Get(idempotencyKey)}
}
