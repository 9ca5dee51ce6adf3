package rpc

import (
	"context"
	"fmt"

	"google.golang.org/grpc"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"

	"github.com/lattice-kv/lattice"
	"github.com/lattice-kv/lattice/internal/intake"
	"github.com/lattice-kv/lattice/internal/token"
)

// probe serves health. Unlike gRPC's own handlers it is bounded, and a watch ends at a drain.
func (s *stream) probe(ctx context.Context) error {
	if err := s.enter(s.server.probes, intake.Party{Lane: "\x00" + s.name}); err != nil {
		return err
	}
	request := new(healthpb.HealthCheckRequest) // That of List has no fields.
	s.limit = intake.Free
	release, err := s.Recv(request)
	if err != nil {
		return err
	}
	release()
	if s.name == "List" {
		list, err := s.server.Health.List(ctx, nil)
		if err != nil {
			return err
		}
		return s.Send(list)
	}
	reply, err := s.server.Health.Check(ctx, request)
	known := err == nil
	switch {
	case !known && s.name == "Check":
		return fmt.Errorf("%w: there is no service %.100q", lattice.ErrNotFound, request.Service)
	case !known:
		reply = &healthpb.HealthCheckResponse{Status: healthpb.HealthCheckResponse_SERVICE_UNKNOWN}
	}
	if err := s.Send(reply); err != nil || s.name == "Check" {
		return err
	}
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-s.server.cfg.Service.Draining():
	}
	if reply.Status == healthpb.HealthCheckResponse_SERVING {
		_ = s.Send(&healthpb.HealthCheckResponse{Status: healthpb.HealthCheckResponse_NOT_SERVING}) // It ends either way.
	}
	return lattice.ErrClosed
}

// guarded registers services of streams that are not ours, so that they need a token and are counted.
type guarded struct{ *Server }

func (g guarded) RegisterService(desc *grpc.ServiceDesc, impl any) {
	handlers := map[string]grpc.StreamHandler{}
	for _, d := range desc.Streams {
		handlers[d.StreamName] = d.Handler
	}
	g.Server.RegisterService(g.describe(desc, func(s *stream, ctx context.Context) error {
		if err := s.admit(ctx); err != nil {
			return err
		}
		valid, stop := s.caller.WhileValid(ctx)
		defer stop()
		// Only a return from here ends the handler's wait for a request.
		done := make(chan error, 1)
		go func() { done <- handlers[s.name](impl, s.grpc) }()
		select {
		case err := <-done:
			return broken(ctx, err)
		case <-valid.Done():
			return context.Cause(valid)
		case <-g.cfg.Service.Draining():
			return s.caller.May(token.Read)
		}
	}), nil)
}
