package server

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/lattice-kv/lattice"
	"github.com/lattice-kv/lattice/internal/fault"
)

// The default directory and addresses.
const (
	DefaultDir  = "lattice-data"
	DefaultGRPC = "127.0.0.1:7420"
	DefaultHTTP = "127.0.0.1:7421"
)

// Config configures a Server. In every field zero means the default.
type Config struct {
	// Dir holds the store. The default is "lattice-data".
	Dir string
	// GRPC and HTTP are the addresses to listen on. Any that is not loopback needs TLS, and makes
	// every caller need a token.
	GRPC, HTTP string
	TLS        TLS
	// RequireTokens makes callers need one on loopback too. Otherwise one who has none is an admin.
	RequireTokens bool

	// MaxConnections is for each address. The default is 1,024.
	MaxConnections int
	// MaxCalls is how many calls and streams may be under way in all. The default is 8,192.
	MaxCalls int
	// RequestMemory is for the requests and replies that are under way. The default is three
	// eighths of the store's MemoryBudget, which is a little more than its queue takes.
	RequestMemory int64
	// BodyTimeout is how long a request may take to arrive, or a reply to be taken. The default is 30 s.
	BodyTimeout time.Duration
	// DrainTimeout is how long Shutdown lets calls finish. The default is 10 s.
	DrainTimeout time.Duration

	// Store is the store's options. Its Logger is the server's too.
	Store lattice.Options `option:"inline"`
	// Version is what the server says that it is.
	Version string `option:"-"`
}

// TLS names the PEM files of a server's certificate chain and its key.
type TLS struct{ Cert, Key string }

func (c Config) withDefaults() (Config, error) {
	c.Dir, c.GRPC, c.HTTP = cmp.Or(c.Dir, DefaultDir), cmp.Or(c.GRPC, DefaultGRPC), cmp.Or(c.HTTP, DefaultHTTP)
	c.Store.FS, c.Store.Logger = cmp.Or(c.Store.FS, vfs.Default), cmp.Or(c.Store.Logger, slog.New(slog.DiscardHandler))
	return c, errors.Join(
		positive("MaxConnections", &c.MaxConnections, 1024),
		positive("MaxCalls", &c.MaxCalls, 8192),
		positive("RequestMemory", &c.RequestMemory, max(cmp.Or(c.Store.MemoryBudget, lattice.DefaultMemoryBudget)/8*3, 1)),
		positive("BodyTimeout", &c.BodyTimeout, 30*time.Second),
		positive("DrainTimeout", &c.DrainTimeout, 10*time.Second),
	)
}

func positive[T ~int | ~int64](name string, value *T, byDefault T) error {
	if *value = cmp.Or(*value, byDefault); *value < 0 {
		return &fault.OptionError{Of: "Config", Field: name, Want: "above zero"}
	}
	return nil
}

// load returns nil if there is to be no TLS.
func (t TLS) load() (*tls.Config, error) {
	if t == (TLS{}) {
		return nil, nil
	}
	if t.Key == "" {
		return nil, &fault.OptionError{Of: "Config", Field: "TLS.Cert", Want: "given with its key"}
	}
	if t.Cert == "" {
		return nil, &fault.OptionError{Of: "Config", Field: "TLS.Key", Want: "given with its certificate"}
	}
	certificate, err := tls.LoadX509KeyPair(t.Cert, t.Key)
	if err != nil {
		return nil, fmt.Errorf("the TLS certificate %s and key %s: %w", t.Cert, t.Key, err)
	}
	return &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12}, nil
}
