package web

import (
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"github.com/lattice-kv/lattice"
)

// guard keeps web pages from a server that needs no token. http.CrossOriginProtection would let
// reads through, and knows nothing of a name that has been rebound to loopback.
func (s *Server) guard(r *http.Request) error {
	if !s.local(r.Host) {
		return fmt.Errorf("%w: the Host %.100q is not loopback; to be reached by another name the server must require tokens", lattice.ErrForbidden, r.Host)
	}
	scheme := "http://"
	if r.TLS != nil {
		scheme = "https://"
	}
	// Another port of localhost is the same site, and somebody else's page.
	origin, site := r.Header["Origin"], r.Header.Get("Sec-Fetch-Site")
	if origin != nil && !strings.EqualFold(origin[0], scheme+r.Host) || site != "" && site != "same-origin" && site != "none" {
		return fmt.Errorf("%w: a web page from another origin may not use this server", lattice.ErrForbidden)
	}
	return nil
}

// local takes any port, as a tunnel may change that.
func (s *Server) local(host string) bool {
	name := (&url.URL{Host: host}).Hostname()
	if ip, err := netip.ParseAddr(name); err == nil {
		return ip.IsLoopback()
	}
	// A browser always sends a Host, and an HTTP/1.0 health check may not.
	return host == "" || strings.EqualFold(name, "localhost") || strings.EqualFold(name, s.cfg.Host)
}
