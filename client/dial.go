package client

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"math"
	"net"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"

	"github.com/lattice-kv/lattice"
)

const (
	// DefaultRetryBudget is the default of [Options.RetryBudget].
	DefaultRetryBudget = 15 * time.Second
	// MaxRetryBudget keeps every retry well within the time for which its request id is remembered.
	MaxRetryBudget = lattice.RequestMemory / 2

	connectTimeout = 5 * time.Second
)

// Options configures a DB. In every field zero means the default.
type Options struct {
	// Token says who the caller is. Without TLS it is only sent to a loopback address.
	Token string
	// TLS is nil for a server that has none.
	TLS *tls.Config
	// RetryBudget is how long after a call begins it may still be tried again, up to [MaxRetryBudget].
	// With [lattice.Off] each call is made once, with no request id but the caller's.
	RetryBudget time.Duration
	// Dialer makes the connections, in place of TCP.
	Dialer func(ctx context.Context, addr string) (net.Conn, error)
}

// Dial connects to the server at a host and port, and asks it who the caller is. It does not retry:
// if nothing answers within 5 s, the error is [ErrUnreachable]. The context bounds only Dial.
func Dial(ctx context.Context, addr string, opts *Options) (*DB, error) {
	o := cmp.Or(opts, &Options{})
	budget := cmp.Or(o.RetryBudget, DefaultRetryBudget)
	if budget == lattice.Off {
		budget = 0
	} else if budget < 0 || budget > MaxRetryBudget {
		return nil, fmt.Errorf("%w: RetryBudget must be Off, or at most %v", lattice.ErrInvalid, MaxRetryBudget)
	}
	conn, err := o.connect(addr)
	if err != nil {
		return nil, err
	}
	db := newDB(conn, addr, budget)
	if err := db.identify(ctx); err != nil {
		_ = db.Close() // The first error is the one to report.
		return nil, err
	}
	return db, nil
}

func (o *Options) connect(addr string) (*grpc.ClientConn, error) {
	host, _, err := net.SplitHostPort(addr)
	if err != nil && o.Dialer == nil {
		return nil, fmt.Errorf("%w: %q is no host and port, as 127.0.0.1:7420 is", lattice.ErrInvalid, addr)
	}
	if strings.ContainsFunc(o.Token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return nil, fmt.Errorf("%w: the token has a space, or a character that no token has", lattice.ErrInvalid)
	}
	security, dial := insecure.NewCredentials(), o.Dialer
	if o.TLS != nil {
		security = credentials.NewTLS(o.TLS)
	}
	if dial == nil && (host == "" || strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback()) {
		// Only gRPC's own dialer heeds the proxy variables.
		dial = func(ctx context.Context, addr string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "tcp", addr)
		}
	}
	if o.Token != "" && o.TLS == nil {
		if dial == nil {
			return nil, errExposed(addr)
		}
		dial = onlyLocal(dial)
	}

	opts := []grpc.DialOption{
		grpc.WithTransportCredentials(security), grpc.WithDisableServiceConfig(),
		grpc.WithDefaultCallOptions(grpc.ForceCodecV2(codec{}), grpc.MaxCallRecvMsgSize(math.MaxInt32)),
		grpc.WithStaticStreamWindowSize(1 << 20), grpc.WithStaticConnWindowSize(16 << 20),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 10 * time.Second, Timeout: 10 * time.Second}),
		grpc.WithConnectParams(grpc.ConnectParams{
			MinConnectTimeout: connectTimeout,
			Backoff:           backoff.Config{BaseDelay: minBackoff, Multiplier: 2, Jitter: 0.2, MaxDelay: maxBackoff},
		}),
	}
	if dial != nil {
		opts = append(opts, grpc.WithContextDialer(dial))
	}
	if o.Token != "" {
		opts = append(opts, grpc.WithPerRPCCredentials(bearer(o.Token)))
	}
	conn, err := grpc.NewClient("passthrough:///"+strings.ReplaceAll(addr, "%", "%25"), opts...)
	if err != nil {
		return nil, fmt.Errorf("%w: the address %q: %w", lattice.ErrInvalid, addr, err)
	}
	return conn, nil
}

type dialer = func(context.Context, string) (net.Conn, error)

// onlyLocal goes by where a connection really leads, which a name does not prove.
func onlyLocal(dial dialer) dialer {
	return func(ctx context.Context, addr string) (net.Conn, error) {
		conn, err := dial(ctx, addr)
		if err != nil {
			return nil, err
		}
		if tcp, ok := conn.RemoteAddr().(*net.TCPAddr); ok && !tcp.IP.IsLoopback() {
			_ = conn.Close() // Nothing has been sent.
			return nil, errExposed(tcp.String())
		}
		return conn, nil
	}
}

func errExposed(addr string) error {
	return fmt.Errorf("%w: %s is not a loopback address, so a token needs TLS", lattice.ErrInvalid, addr)
}

type bearer string

func (b bearer) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	return map[string]string{"authorization": "Bearer " + string(b)}, nil
}

func (bearer) RequireTransportSecurity() bool { return false }
