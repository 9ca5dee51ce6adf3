package main

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/lattice-kv/lattice"
	"github.com/lattice-kv/lattice/internal/config"
	"github.com/lattice-kv/lattice/server"
)

func newServeCommand() *cobra.Command {
	// Each of these is named for the option that it sets.
	options := pflag.NewFlagSet("options", pflag.ContinueOnError)
	options.String("dir", server.DefaultDir, "the `DIR` that holds the store")
	options.String("grpc", server.DefaultGRPC, "the `ADDRESS` to serve gRPC on; port 0 is any that is free")
	options.String("http", server.DefaultHTTP, "the `ADDRESS` to serve HTTP on")
	options.String("tls-cert", "", "the PEM `FILE` of the server's certificate chain")
	options.String("tls-key", "", "the PEM `FILE` of its key")
	options.Bool("require-tokens", false, "make callers need a token on loopback too")
	options.String("log-level", "info", "the least `LEVEL` to log: debug, info, warn or error")
	options.String("log-format", "text", "the `FORMAT` of the log: text or json")

	var file string
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve a store over gRPC and HTTP",
		Long: `Serve a store over gRPC and HTTP, creating it if need be. SIGTERM or Ctrl-C lets
calls finish, and closes the store.

An address that is not loopback needs TLS, and makes every caller need a token.

Every option can be set in a YAML file or by a LATTICE_ variable; they are listed
in docs/configuration.md. Flags beat variables, which beat the file.`,
		Example: `  lattice serve
  LATTICE_MEMORY_BUDGET=1GiB lattice serve --config lattice.yaml`,
		Args: argsAsInUse,
		RunE: func(cmd *cobra.Command, _ []string) error {
			from := config.Sources{File: cmp.Or(file, os.Getenv(config.FileVariable)), Environ: os.Environ(), Flags: map[string]string{}}
			options.VisitAll(func(f *pflag.Flag) {
				if f.Changed {
					from.Flags[f.Name] = f.Value.String()
				}
			})
			cfg, err := config.Load(from)
			if err != nil {
				return misconfigured{err}
			}
			return serve(cmd, cfg)
		},
	}
	cmd.Flags().AddFlagSet(options)
	cmd.Flags().StringVar(&file, "config", "", "read options from a YAML `FILE` (default $"+config.FileVariable+")")
	return cmd
}

func serve(cmd *cobra.Command, cfg *config.Config) error {
	ctx, stop := interruptible(cmd.Context())
	defer stop()
	log := cfg.Log.Logger(cmd.ErrOrStderr())
	cfg.Store.Logger, cfg.Version = log, version()
	dir, err := filepath.Abs(cmp.Or(cfg.Dir, server.DefaultDir))
	if err != nil {
		return err
	}
	s, err := server.Start(cfg.Config)
	switch {
	case errors.Is(err, lattice.ErrInvalid):
		return misconfigured{cfg.Locate(err)}
	case errors.Is(err, syscall.EADDRINUSE):
		return advised(err, "To listen elsewhere, add --grpc ADDRESS and --http ADDRESS")
	case err != nil:
		return err
	}
	s.TuneProcess()
	log.Info("serving", "grpc", s.GRPCAddr(), "http", s.HTTPAddr(), "dir", dir, "tls", cfg.TLS.Cert != "", "version", cfg.Version)
	defer context.AfterFunc(ctx, func() { log.Info("draining") })()
	if err := s.Wait(ctx); err != nil {
		return err
	}
	log.Info("stopped")
	return nil
}
