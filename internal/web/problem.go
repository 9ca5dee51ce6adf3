package web

import (
	"errors"
	"fmt"
	"math"
	"net/http"
	"strconv"

	"github.com/lattice-kv/lattice"
	pb "github.com/lattice-kv/lattice/api/lattice/v1"
	"github.com/lattice-kv/lattice/internal/fault"
	"github.com/lattice-kv/lattice/internal/wire"
)

func invalid(format string, args ...any) error {
	return fmt.Errorf("%w: %s", lattice.ErrInvalid, fmt.Sprintf(format, args...))
}

// A statusError is one for which HTTP has a status of its own.
type statusError struct {
	status int
	error
}

func (e statusError) Unwrap() error { return e.error }

// A problemJSON is a failure as RFC 9457 has it, with the fields of the library's errors.
type problemJSON struct {
	Title      string  `json:"title"`
	Status     int     `json:"status"`
	Reason     string  `json:"reason"`
	Detail     string  `json:"detail"`
	RetryAfter float64 `json:"retry_after_seconds,omitempty"`
	Tree       string  `json:"tree,omitempty"`
	// Cause is the signal's, or the reason behind an unknown outcome.
	Cause string `json:"cause,omitempty"`
	*saturationJSON
	*excessJSON
	*mismatchJSON
	Partial *partialJSON `json:"partial,omitempty"`
}

type saturationJSON struct {
	Source  string  `json:"source"`
	Waited  float64 `json:"waited_seconds"`
	AtGate  float64 `json:"at_gate_seconds"`
	InQueue float64 `json:"in_queue_seconds"`
}

type excessJSON struct {
	Tenant    string `json:"tenant,omitempty"`
	Dimension string `json:"dimension"`
	Current   int64  `json:"current"`
	Requested int64  `json:"requested"`
	Limit     int64  `json:"limit"`
}

type mismatchJSON struct {
	pairJSON
	// Version is null if the key has no value.
	Version *string `json:"current_version"`
}

type partialJSON struct {
	Done    int64 `json:"done"`
	Unknown int64 `json:"unknown"`
	// Rest is the query for what is left of a range.
	Rest string `json:"rest,omitempty"`
}

// errorLineJSON ends a stream that has failed.
type errorLineJSON struct {
	Error problemJSON `json:"error"`
}

func problemOf(f *pb.Failure, err error) problemJSON {
	p := problemJSON{
		Status: fault.KindNamed(f.Reason).HTTP, Reason: f.Reason, Detail: f.Message,
		RetryAfter: seconds(f.RetryAfter), Tree: f.Tree, Cause: f.Cause,
	}
	if e, ok := errors.AsType[statusError](err); ok {
		p.Status = e.status
	}
	p.Title = http.StatusText(p.Status)
	if s := f.Saturation; s != nil {
		p.Cause = lattice.Cause(s.Cause).String()
		p.saturationJSON = &saturationJSON{lattice.Source(s.Source).String(), seconds(s.Waited), seconds(s.AtGate), seconds(s.InQueue)}
	}
	if e, ok := errors.AsType[*lattice.QuotaExceededError](err); ok && f.Excess != nil {
		p.excessJSON = &excessJSON{e.Tenant, e.Dimension.String(), e.Current, e.Requested, e.Limit}
	}
	if m := f.Mismatch; m != nil {
		p.mismatchJSON = &mismatchJSON{}
		if p.Key, p.KeyBase64 = textOrBytes(m.Key); m.Current != nil {
			p.Version = new(wire.FromVersion(m.Current).String())
		}
	}
	if part := f.Partial; part != nil {
		p.Partial = &partialJSON{part.Done, part.Unknown, rangeQuery(part.Rest).Encode()}
	}
	return p
}

// report sends an error as the reply, or as the last line of one that has begun.
func (c *call) report(err error) {
	p := problemOf(c.cfg.Service.Explain(c.caller, err), err)
	if c.started {
		line, _ := encodeJSON(errorLineJSON{p}) // A problem always can be.
		_ = c.sendPart(typeLines, line)         // There is nobody left to tell.
		return
	}
	h := c.w.Header()
	if p.RetryAfter > 0 {
		h.Set("Retry-After", strconv.Itoa(int(math.Ceil(p.RetryAfter))))
	}
	if p.Status == http.StatusUnauthorized {
		h.Set("WWW-Authenticate", `Bearer realm="lattice"`)
	}
	text, _ := encodeJSON(p)
	c.send(p.Status, typeProblem, text)
}
