package client

import (
	"context"
	"errors"
	"fmt"

	"google.golang.org/grpc/status"

	"github.com/lattice-kv/lattice"
	pb "github.com/lattice-kv/lattice/api/lattice/v1"
	"github.com/lattice-kv/lattice/internal/wire"
)

// ErrUnreachable reports a server that did not answer. Unless the error also matches
// [lattice.ErrOutcomeUnknown], nothing was written. It matches [lattice.ErrClosed], and so is a refusal.
var ErrUnreachable error = unreachableError{}

type unreachableError struct{}

func (unreachableError) Error() string { return "lattice: server unreachable" }
func (unreachableError) Unwrap() error { return lattice.ErrClosed }

func (db *DB) unreachable(why string) error {
	return fmt.Errorf("%w at %s: %s", ErrUnreachable, db.addr, why)
}

// failureOf returns what the server said of a gRPC error, if anything. A code alone proves nothing,
// since gRPC and proxies make them too.
func failureOf(err error) *pb.Failure {
	s, _ := status.FromError(err)
	for _, detail := range s.Details() {
		if f, ok := detail.(*pb.Failure); ok {
			f.Message = s.Message()
			return f
		}
	}
	return nil
}

// lost returns the error for a gRPC error that has no failure.
func (db *DB) lost(ctx context.Context, err error) error {
	if err := db.usable(ctx); err != nil {
		return err
	}
	if expired(ctx) {
		return context.DeadlineExceeded
	}
	return db.unreachable(status.Convert(err).Message())
}

// told returns the error for a failure.
func (s scope) told(ctx context.Context, f *pb.Failure) error {
	err := wire.Error(f, s.tenant)
	if f.Partial != nil || f.Cause != "" {
		return err
	}
	if errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		// Whether the caller gave up is for its own context to say.
		return s.db.lost(ctx, err)
	}
	return err
}

// ended returns the error for that of a gRPC stream, whose requests the server may have begun.
func (s scope) ended(ctx context.Context, err error, e effect) error {
	if f := failureOf(err); f != nil {
		return s.told(ctx, f)
	}
	return e.unanswered(s.db.lost(ctx, err))
}

func unknown(cause error) error { return fmt.Errorf("%w: %w", lattice.ErrOutcomeUnknown, cause) }

func unencodable(err error) error {
	return fmt.Errorf("%w: names, ids and predicates must be UTF-8 text: %s", lattice.ErrInvalid, status.Convert(err).Message())
}
