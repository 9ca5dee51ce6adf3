package server

import (
	"log/slog"
	"net"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	exporter "go.opentelemetry.io/otel/exporters/prometheus"
	sdk "go.opentelemetry.io/otel/sdk/metric"

	"github.com/lattice-kv/lattice/internal/web"
)

// meter has the store report to /metrics, unless it has been given somewhere else. It must come
// before the store is opened.
func (s *Server) meter() error {
	s.metrics = prometheus.NewRegistry()
	if s.cfg.Store.MeterProvider != nil {
		return nil
	}
	reader, err := exporter.New(exporter.WithRegisterer(s.metrics), exporter.WithoutScopeInfo(), exporter.WithoutTargetInfo())
	if err == nil {
		s.cfg.Store.MeterProvider = sdk.NewMeterProvider(sdk.WithReader(reader))
	}
	return err
}

func (s *Server) serveHTTP() {
	gauge := func(name, help string, read func() int64) prometheus.Collector {
		return prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: "lattice_server_" + name, Help: help}, func() float64 { return float64(read()) })
	}
	s.metrics.MustRegister(
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
		gauge("calls", "Calls and streams under way", func() int64 { calls, _ := s.intake.Used(); return calls }),
		gauge("calls_limit", "The limit on calls", func() int64 { return int64(s.cfg.MaxCalls) }),
		gauge("request_memory_bytes", "Memory held for requests and replies", func() int64 { _, bytes := s.intake.Used(); return bytes }),
		gauge("request_memory_limit_bytes", "The limit on that memory", func() int64 { return s.cfg.RequestMemory }),
	)
	logger := s.cfg.Store.Logger
	host, _, _ := net.SplitHostPort(s.cfg.HTTP) // It has been resolved.
	s.http = web.New(web.Config{
		Service: s.service, Intake: s.intake, TLS: s.tls, Host: host, Logger: logger,
		MaxConnections: s.cfg.MaxConnections, BodyTimeout: s.cfg.BodyTimeout,
		Metrics: promhttp.HandlerFor(s.metrics, promhttp.HandlerOpts{
			ErrorLog: slog.NewLogLogger(logger.Handler(), slog.LevelWarn), ErrorHandling: promhttp.ContinueOnError,
		}),
	})
	s.serve(func() error { return s.http.Serve(s.httpListener) })
}
