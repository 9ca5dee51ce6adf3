// Package door bounds the connections to one address, in such a way that those which never show a
// token cannot keep everybody else out.
package door

import (
	"crypto/tls"
	"net"
	"slices"
	"sync"
	"time"
)

// Grace is how long a connection has to make an authenticated call, before it must make way.
const Grace = time.Second

type listener struct {
	net.Listener
	places chan struct{} // has a value for each open connection
	closed chan struct{}
	close  func()

	mu        sync.Mutex
	strangers []*conn // the oldest first
}

// Limit returns a listener that has at most so many connections. Another waits for one of them to
// close, or takes the place of the oldest that is not [Known] and has had its [Grace].
func Limit(inner net.Listener, most int) net.Listener {
	l := &listener{Listener: inner, places: make(chan struct{}, most), closed: make(chan struct{})}
	l.close = sync.OnceFunc(func() { close(l.closed) })
	return l
}

func (l *listener) Close() error {
	l.close()
	return l.Listener.Close()
}

func (l *listener) Accept() (net.Conn, error) {
	accepted, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	if !l.takePlace() {
		_ = accepted.Close() // It has not been read.
		return nil, net.ErrClosed
	}
	c := &conn{Conn: accepted, since: time.Now()}
	c.known = sync.OnceFunc(func() { l.forget(c) })
	c.leave = sync.OnceFunc(func() { c.known(); <-l.places })
	l.mu.Lock()
	defer l.mu.Unlock()
	l.strangers = append(l.strangers, c)
	return c, nil
}

func (l *listener) takePlace() (open bool) {
	for {
		select {
		case l.places <- struct{}{}:
			return true
		default:
		}
		var due <-chan time.Time
		if c := l.oldestStranger(); c != nil && time.Since(c.since) >= Grace {
			_ = c.Close() // It may be closed already.
			continue
		} else if c != nil {
			due = time.After(Grace - time.Since(c.since))
		}
		select {
		case l.places <- struct{}{}:
			return true
		case <-due:
		case <-l.closed:
			return false
		}
	}
}

func (l *listener) oldestStranger() *conn {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.strangers) == 0 {
		return nil
	}
	return l.strangers[0]
}

func (l *listener) forget(c *conn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.strangers = slices.DeleteFunc(l.strangers, func(other *conn) bool { return other == c })
}

type conn struct {
	net.Conn
	since        time.Time
	known, leave func()
}

func (c *conn) Close() error {
	defer c.leave()
	return c.Conn.Close()
}

// Known says that a connection has made an authenticated call.
func Known(c net.Conn) {
	if secure, ok := c.(*tls.Conn); ok {
		c = secure.NetConn()
	}
	if limited, ok := c.(*conn); ok {
		limited.known()
	}
}
