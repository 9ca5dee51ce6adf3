// Package server serves a store over gRPC and HTTP.
package server

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"sync"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/lattice-kv/lattice"
	"github.com/lattice-kv/lattice/internal/door"
	"github.com/lattice-kv/lattice/internal/fault"
	"github.com/lattice-kv/lattice/internal/intake"
	"github.com/lattice-kv/lattice/internal/rpc"
	"github.com/lattice-kv/lattice/internal/service"
	"github.com/lattice-kv/lattice/internal/token"
	"github.com/lattice-kv/lattice/internal/web"
)

// A Server is a store that is being served.
type Server struct {
	cfg     Config
	tls     *tls.Config // nil without TLS
	exposed bool        // some address is not loopback
	db      *lattice.DB
	service *service.Service
	intake  *intake.Intake
	metrics *prometheus.Registry

	grpcListener, httpListener net.Listener
	grpc                       *rpc.Server
	http                       *web.Server

	serving  sync.WaitGroup
	failed   chan error
	shutdown func() error
}

// Start opens a store, and serves it until Shutdown.
func Start(cfg Config) (_ *Server, err error) {
	s := &Server{failed: make(chan error, 2)}
	if s.cfg, err = cfg.withDefaults(); err != nil {
		return nil, err
	}
	if s.tls, err = s.cfg.TLS.load(); err != nil {
		return nil, err
	}
	if err := s.open(); err != nil {
		for _, l := range []net.Listener{s.grpcListener, s.httpListener} {
			if l != nil {
				err = errors.Join(err, l.Close())
			}
		}
		if s.db != nil {
			err = errors.Join(err, s.db.Close())
		}
		return nil, err
	}
	s.grpc = rpc.New(rpc.Config{Service: s.service, Intake: s.intake, TLS: s.tls, BodyTimeout: s.cfg.BodyTimeout})
	s.serve(func() error { return s.grpc.Serve(rpc.Listener{Listener: s.grpcListener}) })
	s.serveHTTP()
	s.serving.Go(s.service.Record)
	s.shutdown = sync.OnceValue(s.stop)
	return s, nil
}

func (s *Server) open() (err error) {
	cfg := &s.cfg
	addresses, err := s.resolve(cfg.GRPC, cfg.HTTP)
	if err != nil {
		return err
	}
	if err := s.meter(); err != nil {
		return err
	}
	if s.db, err = lattice.Open(cfg.Dir, &cfg.Store); err != nil {
		return err
	}
	tokens, err := token.Open(cfg.Store.FS, cfg.Dir)
	if err != nil {
		return err
	}
	open := !s.exposed && !cfg.RequireTokens
	if !open && len(tokens.List()) == 0 {
		return fmt.Errorf("%w: callers will need tokens, and there are none; make one with: lattice token create --admin --dir %s", lattice.ErrInvalid, cfg.Dir)
	}
	s.service = service.New(service.Config{DB: s.db, Tokens: tokens, Open: open, Version: cfg.Version, Logger: cfg.Store.Logger, Meters: cfg.Store.MeterProvider})
	s.intake = intake.New(cfg.MaxCalls, cfg.RequestMemory)
	for i, l := range []*net.Listener{&s.grpcListener, &s.httpListener} {
		tcp, err := net.ListenTCP("tcp", addresses[i])
		if err != nil {
			return err
		}
		*l = door.Limit(tcp, cfg.MaxConnections)
	}
	return nil
}

// resolve finds what some addresses really are, before anything listens on them.
func (s *Server) resolve(addresses ...string) (resolved []*net.TCPAddr, _ error) {
	for i, text := range addresses {
		invalid := &fault.OptionError{Of: "Config", Field: []string{"GRPC", "HTTP"}[i]}
		address, err := net.ResolveTCPAddr("tcp", text)
		if err != nil {
			invalid.Want = fmt.Sprintf("an address to listen on, as 127.0.0.1:7420 is: %v", err)
			return nil, invalid
		}
		if s.exposed = s.exposed || !address.IP.IsLoopback(); s.exposed && s.tls == nil {
			invalid.Want = fmt.Sprintf("on loopback: %s is not a loopback address, so the server needs a TLS certificate and key", text)
			return nil, invalid
		}
		resolved = append(resolved, address)
	}
	return resolved, nil
}

func (s *Server) serve(run func() error) {
	s.serving.Go(func() {
		if err := run(); err != nil {
			s.failed <- err
		}
	})
}

// DB returns the store, which Shutdown closes.
func (s *Server) DB() *lattice.DB { return s.db }

// Held returns how many calls count against MaxCalls, and how many bytes against RequestMemory.
func (s *Server) Held() (calls, bytes int64) { return s.intake.Used() }

// GRPCAddr returns the address that gRPC is served on.
func (s *Server) GRPCAddr() string { return s.grpcListener.Addr().String() }

// HTTPAddr returns the address that HTTP is served on.
func (s *Server) HTTPAddr() string { return s.httpListener.Addr().String() }

// Wait shuts the server down when a context ends, or if it can no longer listen.
func (s *Server) Wait(ctx context.Context) (err error) {
	select {
	case err = <-s.failed:
	case <-ctx.Done():
	}
	return errors.Join(err, s.Shutdown())
}

// Shutdown refuses new calls, ends open streams, lets the other calls finish for DrainTimeout at
// most, and closes the store. It may be called again.
func (s *Server) Shutdown() error { return s.shutdown() }

func (s *Server) stop() error {
	grace, cancel := context.WithTimeout(context.Background(), s.cfg.DrainTimeout)
	defer cancel()
	s.grpc.Health.Shutdown()
	s.service.Drain()
	var draining sync.WaitGroup
	draining.Go(func() {
		defer context.AfterFunc(grace, s.grpc.Stop)()
		s.grpc.GracefulStop()
	})
	draining.Go(func() { s.http.Drain(grace) })
	draining.Wait()
	s.http.Close(grace)
	s.serving.Wait()
	return s.db.Close()
}
