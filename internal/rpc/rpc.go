// Package rpc serves a service over gRPC.
package rpc

import (
	"context"
	"crypto/tls"
	"slices"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/reflection"

	pb "github.com/lattice-kv/lattice/api/lattice/v1"
	"github.com/lattice-kv/lattice/internal/intake"
	"github.com/lattice-kv/lattice/internal/service"
)

// Config configures a Server.
type Config struct {
	Service *service.Service
	Intake  *intake.Intake
	TLS     *tls.Config // nil for none
	// BodyTimeout is how long a request may take to arrive. After that its connection is closed.
	BodyTimeout time.Duration
}

// A Server is a gRPC server with the API, health and reflection. It must be given a [Listener].
type Server struct {
	*grpc.Server
	Health *health.Server
	cfg    Config
}

const (
	// streamWindow is what a client may send on a stream before the server has agreed to read it.
	streamWindow = 64 << 10
	maxStreams   = 1024 // on one connection
)

// New returns a server.
func New(cfg Config) *Server {
	opts := []grpc.ServerOption{
		grpc.StaticStreamWindowSize(streamWindow), grpc.StaticConnWindowSize(4 << 20),
		grpc.MaxConcurrentStreams(maxStreams), grpc.MaxHeaderListSize(16 << 10),
		grpc.MaxRecvMsgSize(intake.Free), // for health and reflection; the API's are read by stream.Recv
		grpc.NumStreamWorkers(256),
		grpc.ConnectionTimeout(10 * time.Second),
		grpc.KeepaliveParams(keepalive.ServerParameters{MaxConnectionIdle: 5 * time.Minute, Time: time.Minute}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: 5 * time.Second, PermitWithoutStream: true}),
	}
	if cfg.TLS != nil {
		opts = append(opts, grpc.Creds(credentials.NewTLS(cfg.TLS)))
	}
	s := &Server{Server: grpc.NewServer(opts...), Health: health.NewServer(), cfg: cfg}
	for _, generated := range []*grpc.ServiceDesc{&pb.Data_ServiceDesc, &pb.Admin_ServiceDesc} {
		s.RegisterService(s.describe(generated), nil)
		s.Health.SetServingStatus(generated.ServiceName, healthpb.HealthCheckResponse_SERVING)
	}
	healthpb.RegisterHealthServer(s, s.Health)
	reflection.Register(s)
	return s
}

// describe has every method of a service handled as a stream. Given a unary one, gRPC would read
// its request before anybody could say whether there is room.
func (s *Server) describe(generated *grpc.ServiceDesc) *grpc.ServiceDesc {
	desc := &grpc.ServiceDesc{ServiceName: generated.ServiceName, Metadata: generated.Metadata, Streams: slices.Clone(generated.Streams)}
	for _, m := range generated.Methods {
		desc.Streams = append(desc.Streams, grpc.StreamDesc{StreamName: m.MethodName})
	}
	for i := range desc.Streams {
		d := &desc.Streams[i]
		d.Handler = func(_ any, from grpc.ServerStream) error {
			call := &stream{server: s, grpc: from, patient: d.ClientStreams}
			if err := call.handle(from.Context(), d.StreamName); err != nil {
				return report(from, s.cfg.Service.Explain(call.caller, err))
			}
			return nil
		}
	}
	return desc
}

func (s *stream) handle(ctx context.Context, name string) (err error) {
	var authorization string
	if values := metadata.ValueFromIncomingContext(ctx, "authorization"); len(values) > 0 {
		authorization = values[0]
	}
	cfg := &s.server.cfg
	if s.caller, err = cfg.Service.Authenticate(authorization); err != nil {
		return err
	}
	party := intake.Party{Tenant: s.caller.Tenant, Lane: "\x00" + name}
	if err := cfg.Intake.Enter(party); err != nil {
		return err
	}
	defer cfg.Intake.Leave(party)

	m := service.Methods[name]
	switch {
	case m == nil:
		return multiplex(ctx, s)
	case !m.Unary():
		return m.Serve(ctx, s.caller, s)
	}
	if err := s.caller.May(m.Need); err != nil {
		return err // Its request need not be read.
	}
	request := m.NewRequest()
	release, err := s.Recv(request)
	if err != nil {
		return err
	}
	defer release()
	reply, err := m.Call(ctx, s.caller, request)
	if err != nil {
		return err
	}
	return s.Send(reply)
}
