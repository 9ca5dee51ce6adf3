package client_test

import (
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/lattice-kv/lattice/server"
)

// A proxy stands before a site, keeps its address through a restart, and can cut its connections.
type proxy struct {
	addr   string
	target atomic.Pointer[string]

	mu    sync.Mutex
	conns []net.Conn
}

func (s *site) proxy(t *testing.T) *proxy {
	t.Helper()
	listener := must(net.Listen("tcp", anyPort))
	p := &proxy{addr: listener.Addr().String()}
	p.target.Store(new(s.GRPCAddr()))
	t.Cleanup(func() { _ = listener.Close(); p.cut() })
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			p.join(near)
		}
	}()
	return p
}

func (p *proxy) join(near net.Conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if target := p.target.Load(); target != nil {
		if far, err := net.Dial("tcp", *target); err == nil {
			p.conns = append(p.conns, near, far)
			go pump(near, far)
			go pump(far, near)
			return
		}
	}
	_ = near.Close()
}

func pump(to, from net.Conn) {
	_, _ = io.Copy(to, from)
	_ = to.Close()
}

func (p *proxy) cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, conn := range p.conns {
		_ = conn.Close()
	}
	p.conns = nil
}

// down cuts the connections, and takes no more.
func (p *proxy) down() {
	p.target.Store(nil)
	p.cut()
}

func (p *proxy) restart(t *testing.T, s *site) {
	t.Helper()
	p.target.Store(nil)
	is(t, s.Shutdown(), nil)
	s.Server = must(server.Start(s.cfg))
	p.target.Store(new(s.GRPCAddr()))
}
