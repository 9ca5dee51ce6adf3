// Package rpc serves a service over gRPC.
package rpc

import (
	"context"
	"crypto/tls"
	"slices"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/encoding"
	protocodec "google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/reflection"

	pb "github.com/lattice-kv/lattice/api/lattice/v1"
	"github.com/lattice-kv/lattice/internal/door"
	"github.com/lattice-kv/lattice/internal/intake"
	"github.com/lattice-kv/lattice/internal/service"
)

// Config configures a Server.
type Config struct {
	Service *service.Service
	Intake  *intake.Intake
	TLS     *tls.Config // nil for none
	// BodyTimeout is how long a request may take to arrive, or a reply to be taken. After that its connection is closed.
	BodyTimeout time.Duration
}

// A Server is a gRPC server with the API, health and reflection. It must be given a [Listener].
type Server struct {
	*grpc.Server
	Health *health.Server
	cfg    Config
	// probes is for health, which needs no token, and so must not compete with those who have one.
	probes *intake.Intake
}

const (
	// streamWindow is what a client may send on a stream before the server has agreed to read it.
	streamWindow = intake.CallBytes
	maxStreams   = 1024 // on one connection
	maxProbes    = 4096
)

// New returns a server.
func New(cfg Config) *Server {
	opts := []grpc.ServerOption{
		grpc.StaticStreamWindowSize(streamWindow), grpc.StaticConnWindowSize(4 << 20),
		grpc.MaxConcurrentStreams(maxStreams), grpc.MaxHeaderListSize(16 << 10),
		grpc.MaxRecvMsgSize(intake.Free), // for reflection; other requests are read by stream.read
		grpc.ForceServerCodecV2(codec{encoding.GetCodecV2(protocodec.Name)}),
		grpc.NumStreamWorkers(256),
		grpc.ConnectionTimeout(10 * time.Second),
		grpc.KeepaliveParams(keepalive.ServerParameters{MaxConnectionIdle: 5 * time.Minute, Time: time.Minute}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: 5 * time.Second, PermitWithoutStream: true}),
	}
	if cfg.TLS != nil {
		opts = append(opts, grpc.Creds(credentials.NewTLS(cfg.TLS)))
	}
	s := &Server{Server: grpc.NewServer(opts...), Health: health.NewServer(), cfg: cfg, probes: intake.New(maxProbes, 0)}
	for _, generated := range []*grpc.ServiceDesc{&pb.Data_ServiceDesc, &pb.Admin_ServiceDesc} {
		s.RegisterService(s.describe(generated, (*stream).handle), nil)
		s.Health.SetServingStatus(generated.ServiceName, healthpb.HealthCheckResponse_SERVING)
	}
	s.RegisterService(s.describe(&healthpb.Health_ServiceDesc, (*stream).probe), nil)
	reflection.Register(guarded{s})
	return s
}

// describe has every method of a service handled as a stream. Given a unary one, gRPC would read
// its request before anybody could say whether there is room.
func (s *Server) describe(generated *grpc.ServiceDesc, handle func(*stream, context.Context) error) *grpc.ServiceDesc {
	desc := &grpc.ServiceDesc{ServiceName: generated.ServiceName, Metadata: generated.Metadata, Streams: slices.Clone(generated.Streams)}
	for _, m := range generated.Methods {
		desc.Streams = append(desc.Streams, grpc.StreamDesc{StreamName: m.MethodName})
	}
	for i := range desc.Streams {
		d := &desc.Streams[i]
		d.Handler = func(_ any, from grpc.ServerStream) error {
			call := &stream{server: s, grpc: from, name: d.StreamName, patient: d.ClientStreams, limit: intake.MaxMessage}
			if d.ServerStreams && !d.ClientStreams {
				call.limit = intake.MaxLasting
			}
			defer call.seat.Leave()
			if err := handle(call, from.Context()); err != nil {
				return report(from, s.cfg.Service.Explain(call.caller, err))
			}
			return nil
		}
	}
	return desc
}

// admit authenticates a call, and counts it.
func (s *stream) admit(ctx context.Context) (err error) {
	var authorization string
	if values := metadata.ValueFromIncomingContext(ctx, "authorization"); len(values) > 0 {
		authorization = values[0]
	}
	if s.caller, err = s.server.cfg.Service.Authenticate(authorization); err != nil {
		return err
	}
	door.Known(connOf(ctx).Conn)
	return s.enter(s.server.cfg.Intake, s.caller.Party(s.name, "\x00"+s.name))
}

func (s *stream) handle(ctx context.Context) error {
	if err := s.admit(ctx); err != nil {
		return err
	}
	switch s.method = service.Methods[s.name]; {
	case s.method == nil:
		return multiplex(ctx, s)
	case !s.method.Unary():
		return s.method.Serve(ctx, s.caller, s)
	}
	if err := s.caller.May(s.method.Need); err != nil {
		return err // Its request need not be read.
	}
	request := s.method.NewRequest()
	release, err := s.Recv(request)
	if err != nil {
		return err
	}
	defer release()
	reply, err := s.method.Call(ctx, s.caller, request)
	if err != nil {
		return err
	}
	encoded, hold, err := s.encode(s.method, s.party.Tenant, s.tree, reply)
	if release(); err != nil {
		return err
	}
	return s.deliver(encoded, hold.Release)
}
