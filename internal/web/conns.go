package web

import (
	"crypto/tls"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

// conns keeps one of the listener's places free. Otherwise connections that are only being kept
// alive would shut out newcomers, and the probes with them.
type conns struct {
	limit int64
	count atomic.Int64

	mu     sync.Mutex
	unused map[net.Conn]bool // those that have had no request
	idle   map[net.Conn]time.Time
}

// full says that a reply should close its connection.
func (cs *conns) full() bool { return cs.count.Load() >= cs.limit }

func (cs *conns) track(conn net.Conn, state http.ConnState) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	switch state {
	case http.StateNew:
		cs.count.Add(1)
		cs.unused[conn] = true
	case http.StateIdle:
		cs.idle[conn] = time.Now()
	case http.StateClosed:
		cs.count.Add(-1)
		fallthrough
	default:
		delete(cs.unused, conn)
		delete(cs.idle, conn)
		return
	}
	if cs.full() {
		cs.closeIdlestLocked()
	}
}

func (cs *conns) closeIdlestLocked() {
	var idlest net.Conn
	for conn, since := range cs.idle {
		if idlest == nil || since.Before(cs.idle[idlest]) {
			idlest = conn
		}
	}
	if idlest != nil {
		delete(cs.idle, idlest)
		hangUp(idlest)
	}
}

// closeUnused is for a shutdown, which would give each of them five seconds.
func (cs *conns) closeUnused() {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	for conn := range cs.unused {
		hangUp(conn)
	}
}

// hangUp does not wait for the client, as TLS's own Close may.
func hangUp(conn net.Conn) {
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	_ = conn.Close() // It may be closed already.
}
