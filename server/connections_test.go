package server_test

import (
	"testing"
	"time"

	"github.com/lattice-kv/lattice/server"
)

func TestHTTPConnectionsThatSayNothingMakeWay(t *testing.T) {
	t.Parallel()
	r := newWebRig(t, server.Config{MaxConnections: 3})
	oldest := r.raw("GET /")
	r.raw("GET /")
	r.raw("GET /")
	r.do("PUT"+webKey, "v").is(204)
	r.ok(oldest.SetDeadline(time.Now().Add(time.Minute)))
	if n, err := oldest.Read(make([]byte, 1)); err == nil {
		t.Errorf("the oldest is still open, and read %d bytes", n)
	}
}
