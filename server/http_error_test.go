package server_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/lattice-kv/lattice"
	"github.com/lattice-kv/lattice/latticetest"
	"github.com/lattice-kv/lattice/server"
)

func (r *webRig) limit(subject, dimension string, n int) {
	r.t.Helper()
	r.do("POST /v1/rpc/SetLimit", fmt.Sprintf(`{"subject":{%s},"dimension":"DIMENSION_%s","limit":%d}`, subject, dimension, n)).is(200)
}

func TestHTTPErrorsOfLimits(t *testing.T) {
	r := newWebRig(t, server.Config{})
	acme := r.as(r.newToken("WRITE", "acme"))
	r.limit(`"tenant":"acme"`, "KEYS", 0)
	acme.do("PUT"+webKey, "v").fails(507, "QUOTA_EXCEEDED", `"tree":"a","tenant":"acme","dimension":"keys","current":0,"requested":1,"limit":0`)
	acme.do("POST /v1/rpc/BulkLoad", `{"tree":"a","entries":[{"key":"aw=="}]}`).fails(507, "QUOTA_EXCEEDED")
	r.do("POST /v1/rpc/PauseTenant", `{"tenant":"acme"}`).is(200)
	acme.do("DELETE"+webKey, "").fails(423, "PAUSED")

	r.do("POST /v1/rpc/BulkLoad", `{"tree":"a","entries":[{"key":"aw=="}]}`+"\nnonsense").invalid(`"partial":{"done":`)

	r.limit(`"tenant":"slow"`, "OPS_PER_SECOND", 1)
	var got *webReply
	r.until("a refusal", func() bool { got = r.do("PUT /v1/trees/t%2Fslow%2Fa/keys/k?no-wait", "v"); return got.status != 204 })
	got.fails(429, "RATE_LIMITED", `"dimension":"ops-per-second"`)
}

func TestHTTPErrorsOfSize(t *testing.T) {
	r, large := newWebRig(t, server.Config{}), strings.Repeat("v", lattice.MaxValueSize+1)
	r.do("PUT"+webKey, large).fails(413, "TOO_LARGE", "16777216")
	r.try("PUT"+webKey, webChunked(large)).fails(413, "TOO_LARGE", "16777216")
	r.try("PUT"+webKey, webChunked(large[1:])).is(204)
	// Some clients read nothing until they have sent it all, and some send nothing until they are asked.
	length := fmt.Sprint("Content-Length: ", len(large))
	r.read(r.raw(webHead("PUT"+webKey, length)+large)).fails(413, "TOO_LARGE")
	r.read(r.raw(webHead("PUT"+webKey, length, "Expect: 100-continue"))).fails(413, "TOO_LARGE")

	r.do("PUT"+webKey+strings.Repeat("k", lattice.MaxKeySize), "v").fails(413, "TOO_LARGE")
	r.do(webBatch, `{"ops":[{}`+strings.Repeat(",{}", lattice.MaxBatchEntries+1)+`]}`).fails(413, "TOO_LARGE", "entries")
	r.do("POST /v1/rpc/Watch", large[:1<<20]).fails(413, "TOO_LARGE")
	r.read(r.raw(webHead("GET /", "Cookie: "+large[:120<<10]))).is(431)
	r.idle()
}

func TestHTTPErrorsOfReads(t *testing.T) {
	r := newWebRig(t, server.Config{})
	r.do("POST /v1/rpc/Increment", `{"tree":"a","key":"aw==","amount":1}`).is(200)
	r.do("GET"+webKey, "").fails(409, "WRONG_TYPE", "counter")

	var snapshot struct{ ID string }
	r.do("POST /v1/rpc/OpenSnapshot", "").into(&snapshot)
	r.do("POST /v1/rpc/CloseSnapshot", fmt.Sprintf(`{"id":%q}`, snapshot.ID)).is(200)
	r.do("GET"+webKeys+"?stream&snapshot="+snapshot.ID, "").fails(410, "SNAPSHOT_EXPIRED")

	r.do("PUT /v1/trees/b/keys/k", "v").is(204)
	r.do("POST /v1/rpc/SetAlias", `{"alias":"live","tree":"a"}`).is(200)
	r.do("POST /v1/rpc/OpenCursor", `{"tree":"live","cursor":"c"}`).is(200)
	r.do("POST /v1/rpc/SetAlias", `{"alias":"live","tree":"b"}`).is(200)
	r.do("POST /v1/rpc/ReadFeed", `{"tree":"live","cursor":"c"}`).fails(410, "CURSOR_GAP")
}

func TestHTTPErrorOfDamage(t *testing.T) {
	cfg := server.Config{Store: lattice.Options{FS: vfs.NewMem()}}
	first := newWebRig(t, cfg)
	first.do("PUT /v1/trees/t%2Facme%2Fa/keys/k", strings.Repeat("v", 1<<20)).is(204)
	first.ok(first.Shutdown())
	r := newWebRig(t, cfg)
	acme := r.as(r.newToken("READ", "acme"))
	defer r.disk.Fail(lattice.ErrCorrupt, latticetest.OpRead, "*.sst", "*.blob").Heal()
	acme.do("GET"+webKey, "").fails(500, "CORRUPT", "its log has the details")
}

func TestHTTPErrorsOfABadDisk(t *testing.T) {
	r := newWebRig(t, server.Config{})
	r.do("PUT"+webKey, "v").is(204)
	failing := r.disk.Fail(nil, latticetest.OpSync, "log/*")
	defer failing.Heal()
	r.do("PUT"+webKey, "v").fails(500, "OUTCOME_UNKNOWN", `"cause":"INTERNAL"`)
	r.until("saturation", func() bool { return r.DB().Signal().State("a") == lattice.Saturated })
	r.do("PUT"+webKey+"?no-wait", "v").fails(503, "SATURATED", `"tree":"a"`, `"cause":"provider_failures"`, `"source":"gate"`, "waited_seconds")
	r.do("POST /v1/rpc/WaitHealthy?timeout=1ms", `{"tree":"a"}`).fails(504, "DEADLINE_EXCEEDED")
	r.do("GET"+webKey, "").equals("v").with("Lattice-State", "saturated")
	r.do("GET /v1/trees/a/state", "").has(`"state":"saturated","cause":"provider_failures"`)
	r.do("GET /healthz", "").equals("ok\n")
	r.do("GET /readyz", "").equals("ok\n")
	r.do("GET /metrics", "").has(`lattice_wal_saturation_state{tenant="",tree="a"} 2`, "go_goroutines")
}
