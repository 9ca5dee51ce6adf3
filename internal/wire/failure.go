// Package wire turns the library's types and errors into the API's messages, and back.
package wire

import (
	"cmp"
	"errors"
	"strings"

	"github.com/lattice-kv/lattice"
	pb "github.com/lattice-kv/lattice/api/lattice/v1"
	"github.com/lattice-kv/lattice/internal/commit"
	"github.com/lattice-kv/lattice/internal/fault"
)

// Failure describes an error. Only its message can name a tenant.
func Failure(err error) *pb.Failure {
	f, cause := &pb.Failure{Message: strings.ToValidUTF8(err.Error(), "\uFFFD")}, err
	if partial, ok := errors.AsType[*lattice.PartialError](err); ok {
		f.Partial, cause = &pb.Failure_Partial{Done: partial.Done, Unknown: partial.Unknown, Rest: Range(partial.Rest)}, partial.Err
	} else if pause, ok := lattice.RetryAfter(err); ok {
		f.RetryAfter = Duration(pause)
	}
	_, waitingHelps := lattice.RetryAfter(cause)
	if f.Reason = fault.KindOf(cause, waitingHelps).Reason; errors.Is(cause, lattice.ErrOutcomeUnknown) {
		f.Cause = fault.CauseOf(cause).Reason
		return f
	}

	var tree string
	if e, ok := errors.AsType[*lattice.SaturatedError](cause); ok {
		tree, f.Saturation = e.Tree, &pb.Failure_Saturation{
			Source: pb.Failure_Source(e.Source), Cause: pb.Cause(e.Cause), RetryAfter: Duration(e.RetryAfter),
			Waited: Duration(e.Waited), AtGate: Duration(e.AtGate), InQueue: Duration(e.InQueue),
		}
	} else if e, ok := errors.AsType[*lattice.QuotaExceededError](cause); ok {
		tree, f.Excess = e.Tree, &pb.Failure_Excess{
			OfTenant: e.Tenant != "", Dimension: Dimension(e.Dimension), RetryAfter: Duration(e.RetryAfter),
			Current: e.Current, Requested: e.Requested, Limit: e.Limit,
		}
	} else if e, ok := errors.AsType[*lattice.MismatchError](cause); ok {
		tree, f.Mismatch = e.Tree, &pb.Failure_Mismatch{Key: []byte(e.Key), Current: Version(e.Current)}
	}
	_, f.Tree = lattice.SplitID(strings.ToValidUTF8(tree, "\uFFFD"))
	return f
}

// Error is the inverse of Failure, for a call that concerned some tenant, or none.
func Error(f *pb.Failure, tenant string) error {
	err, tree := fault.KindNamed(f.GetReason()).Err, f.GetTree()
	if tree != "" {
		tree = commit.NameOf(tenant, tree)
	}
	switch s, q, m := f.GetSaturation(), f.GetExcess(), f.GetMismatch(); {
	case s != nil:
		err = &lattice.SaturatedError{
			Tree: tree, Source: lattice.Source(s.Source), Cause: lattice.Cause(s.Cause), RetryAfter: s.RetryAfter.AsDuration(),
			Waited: s.Waited.AsDuration(), AtGate: s.AtGate.AsDuration(), InQueue: s.InQueue.AsDuration(),
		}
	case q != nil:
		e := &lattice.QuotaExceededError{
			Tree: tree, Dimension: FromDimension(q.Dimension), RetryAfter: q.RetryAfter.AsDuration(),
			Current: q.Current, Requested: q.Requested, Limit: q.Limit,
		}
		if err = e; q.OfTenant {
			e.Tenant = tenant
		}
	case m != nil:
		err = &lattice.MismatchError{Tree: tree, Key: string(m.Key), Current: FromVersion(m.Current)}
	case f.GetCause() != "":
		err = errors.Join(err, fault.KindNamed(f.GetCause()).Err)
	}
	if p := f.GetPartial(); p != nil {
		_, why, _ := strings.Cut(strings.TrimPrefix(f.GetMessage(), "lattice: "), ": ")
		return &lattice.PartialError{Done: p.Done, Unknown: p.Unknown, Rest: FromRange(p.Rest), Err: worded{cmp.Or(why, f.GetMessage()), err}}
	}
	return worded{f.GetMessage(), err}
}

// worded is an error in the server's words.
type worded struct {
	message string
	err     error // nil if it is of no known kind
}

func (e worded) Error() string { return e.message }
func (e worded) Unwrap() error { return e.err }
