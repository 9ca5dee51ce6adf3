// Package service is what a server does, whatever the transport. A transport authenticates a
// caller, and calls a [Method], which is the only way in and checks what the caller may do. Errors
// are the library's, and [Service.Explain] words them.
package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime"

	"cel.dev/cel-go/cel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/metric/noop"

	"github.com/lattice-kv/lattice"
	pb "github.com/lattice-kv/lattice/api/lattice/v1"
	"github.com/lattice-kv/lattice/internal/fault"
	"github.com/lattice-kv/lattice/internal/intake"
	"github.com/lattice-kv/lattice/internal/overview"
	"github.com/lattice-kv/lattice/internal/token"
	"github.com/lattice-kv/lattice/internal/wire"
)

// Config configures a Service.
type Config struct {
	DB     *lattice.DB
	Tokens *token.Keeper
	// Open makes a caller who has no token an admin.
	Open    bool
	Version string
	Logger  *slog.Logger
	Meters  metric.MeterProvider // nil for none
}

// A Service serves one store.
type Service struct {
	cfg      Config
	db       *lattice.DB
	trees    cache[*lattice.Tree]
	programs cache[cel.Program]
	// judging has a slot for each predicate that is at work on a large value.
	judging  chan struct{}
	rejected metric.Int64Counter
	watcher  *overview.Watcher

	serving context.Context
	drain   context.CancelFunc
}

// New returns a service.
func New(cfg Config) *Service {
	s := &Service{cfg: cfg, db: cfg.DB, watcher: overview.New(cfg.DB), judging: make(chan struct{}, runtime.GOMAXPROCS(0))}
	meter := cmp.Or[metric.MeterProvider](cfg.Meters, noop.NewMeterProvider()).Meter("github.com/lattice-kv/lattice/server")
	s.rejected, _ = meter.Int64Counter("lattice.server.rejected", // It works even with an error.
		metric.WithUnit("{call}"), metric.WithDescription("Calls refused for want of room in the server"))
	s.serving, s.drain = context.WithCancel(context.Background())
	return s
}

var errDraining = fmt.Errorf("%w: the server is shutting down", lattice.ErrClosed)

// Drain refuses new calls, and ends those that wait for what may never come: watches, feeds and
// streams of writes. The others are left to finish.
func (s *Service) Drain() { s.drain() }

// Draining returns a channel that Drain closes.
func (s *Service) Draining() <-chan struct{} { return s.serving.Done() }

// untilDrained returns a context that Drain ends too. What fails with it goes through cause.
func (s *Service) untilDrained(ctx context.Context) (_ context.Context, stop func()) {
	return endingWith(ctx, s.serving, errDraining)
}

func endingWith(ctx, other context.Context, cause error) (_ context.Context, stop func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	unhook := context.AfterFunc(other, func() { cancel(cause) })
	return ctx, func() { unhook(); cancel(nil) }
}

// cause replaces the bare error of a context with the reason that it ended.
func cause(ctx context.Context, err error) error {
	if partial, ok := errors.AsType[*lattice.PartialError](err); ok {
		partial.Err = cause(ctx, partial.Err)
	} else if ctx.Err() != nil && errors.Is(err, context.Canceled) && !errors.Is(err, lattice.ErrOutcomeUnknown) {
		return context.Cause(ctx)
	}
	return err
}

// Explain describes an error to a caller, who is nil if unknown. Only an admin is told of the
// server's files. It counts the refusals that the store never saw.
func (s *Service) Explain(c *Caller, err error) *pb.Failure {
	if intake.Refused(err) {
		tenant := attribute.String("tenant", cmp.Or(c, &Caller{}).Tenant)
		s.rejected.Add(context.Background(), 1, metric.WithAttributes(tenant))
		s.watcher.TurnedAway()
	}
	f := wire.Failure(err)
	broken := f.Reason == fault.Other.Reason || errors.Is(err, lattice.ErrCorrupt)
	if broken {
		s.cfg.Logger.Error("a call failed", "error", err)
	}
	if (broken || f.Cause == fault.Other.Reason) && (c == nil || c.Role != token.Admin) {
		f.Message = "lattice: the server's storage failed; its log has the details"
		if f.Cause != "" {
			f.Message = lattice.ErrOutcomeUnknown.Error() + ": the server's storage failed"
		}
	}
	return f
}
