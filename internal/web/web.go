// Package web serves a service over HTTP.
package web

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/lattice-kv/lattice"
	"github.com/lattice-kv/lattice/internal/intake"
	"github.com/lattice-kv/lattice/internal/service"
)

// Config configures a Server.
type Config struct {
	Service *service.Service
	Intake  *intake.Intake
	Metrics http.Handler
	TLS     *tls.Config // nil for none
	// Host is the name that it was told to listen on, and so is not foreign.
	Host string
	// MaxConnections is how many its listener lets in.
	MaxConnections int
	// BodyTimeout is how long a request may take to arrive, or a reply to be taken.
	BodyTimeout time.Duration
	Logger      *slog.Logger
}

// A Server is an HTTP server with the API, the probes and the metrics.
type Server struct {
	cfg  Config
	http *http.Server
	open bool // callers need no token

	calls sync.RWMutex // each call shares it, and Drain takes it for good
	abort context.CancelFunc
	conns conns
}

const (
	// maxHeader has room for the longest key, with every byte escaped.
	maxHeader     = 3*lattice.MaxKeySize + 16<<10
	headerTimeout = 10 * time.Second
	idleTimeout   = 2 * time.Minute // more than most clients', so that it is they who close
)

// connKey finds a request's connection in its context.
type connKey struct{}

// New returns a server.
func New(cfg Config) *Server {
	_, err := cfg.Service.Authenticate("")
	base, abort := context.WithCancel(context.Background())
	s := &Server{cfg: cfg, open: err == nil, abort: abort}
	s.conns.limit, s.conns.unused, s.conns.idle = int64(cfg.MaxConnections), map[net.Conn]bool{}, map[net.Conn]time.Time{}
	s.http = &http.Server{
		Handler: http.HandlerFunc(s.handle), DisableGeneralOptionsHandler: true,
		MaxHeaderBytes: maxHeader, ReadHeaderTimeout: min(headerTimeout, cfg.BodyTimeout), IdleTimeout: idleTimeout,
		BaseContext: func(net.Listener) context.Context { return base }, ConnState: s.conns.track,
		ConnContext: func(ctx context.Context, c net.Conn) context.Context { return context.WithValue(ctx, connKey{}, c) },
		ErrorLog:    slog.NewLogLogger(cfg.Logger.Handler(), slog.LevelWarn),
	}
	s.http.RegisterOnShutdown(s.conns.closeUnused)
	return s
}

// Serve returns nil after Close. It speaks HTTP/1.1 alone: HTTP/2 would buffer bodies before
// anybody could say whether there is room.
func (s *Server) Serve(l net.Listener) error {
	if s.cfg.TLS != nil {
		secure := s.cfg.TLS.Clone()
		secure.NextProtos = []string{"http/1.1"}
		l = tls.NewListener(l, secure)
	}
	if err := s.http.Serve(l); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// Drain waits for the calls of a service that is draining, and cuts them off when a context ends.
// Probes are still answered. It may be called once.
func (s *Server) Drain(grace context.Context) {
	defer context.AfterFunc(grace, s.cutOff)()
	s.calls.Lock()
}

// Close stops listening, and lets the last replies leave until a context ends.
func (s *Server) Close(grace context.Context) {
	_ = s.http.Shutdown(grace) // Whatever is left is cut off.
	s.cutOff()
}

func (s *Server) cutOff() {
	s.abort()
	_ = s.http.Close() // The listener may be closed already.
}
