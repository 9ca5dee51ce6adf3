package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/pflag"

	"github.com/lattice-kv/lattice"
	"github.com/lattice-kv/lattice/client"
	"github.com/lattice-kv/lattice/internal/config"
	"github.com/lattice-kv/lattice/server"
)

// remote is the flags that lead to a server.
type remote struct {
	addr, tokenFile, ca string
	tls                 bool
}

func (r *remote) bind(flags *pflag.FlagSet) {
	flags.StringVar(&r.addr, "addr", "", "the server's `ADDRESS` (default $"+config.AddrVariable+", or "+server.DefaultGRPC+")")
	flags.StringVar(&r.tokenFile, "token-file", "", "the `FILE` that holds a token (default: the token in $"+config.TokenVariable+")")
	flags.BoolVar(&r.tls, "tls", false, "use TLS, and trust the system's authorities")
	flags.StringVar(&r.ca, "ca", "", "use TLS, and trust the certificates in a PEM `FILE` (default $"+config.CAVariable+")")
}

// flags returns those that were given, as words of a command line.
func (r remote) flags() (words []string) {
	for _, flag := range [][]string{{"--addr", r.addr}, {"--token-file", r.tokenFile}, {"--ca", r.ca}} {
		if flag[1] != "" {
			words = append(words, flag...)
		}
	}
	if r.tls {
		words = append(words, "--tls")
	}
	return words
}

// dial returns a client that never retries: that is for whoever sees the exit status to decide.
func (r *remote) dial(ctx context.Context) (_ *client.DB, err error) {
	opts := &client.Options{RetryBudget: lattice.Off}
	if opts.Token, err = r.token(); err != nil {
		return nil, err
	}
	if opts.TLS, err = r.security(); err != nil {
		return nil, err
	}
	return client.Dial(ctx, cmp.Or(r.addr, os.Getenv(config.AddrVariable), server.DefaultGRPC), opts)
}

func (r *remote) token() (string, error) {
	if r.tokenFile == "" {
		return strings.TrimSpace(os.Getenv(config.TokenVariable)), nil
	}
	data, err := os.ReadFile(r.tokenFile)
	token := strings.TrimSpace(strings.TrimPrefix(string(data), "\ufeff"))
	if err == nil && token == "" { // On loopback, no token is an admin's.
		err = fmt.Errorf("there is no token in %s", r.tokenFile)
	}
	return token, err
}

// security returns nil if there is to be no TLS.
func (r *remote) security() (*tls.Config, error) {
	ca := cmp.Or(r.ca, os.Getenv(config.CAVariable))
	if ca == "" && !r.tls {
		return nil, nil
	} else if ca == "" {
		return &tls.Config{}, nil
	}
	pem, err := os.ReadFile(ca)
	roots := x509.NewCertPool()
	if err == nil && !roots.AppendCertsFromPEM(pem) {
		err = fmt.Errorf("there is no PEM certificate in %s", ca)
	}
	return &tls.Config{RootCAs: roots}, err
}
