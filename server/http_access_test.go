package server_test

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"go.opentelemetry.io/otel/metric/noop"

	"github.com/lattice-kv/lattice"
	"github.com/lattice-kv/lattice/internal/service"
	"github.com/lattice-kv/lattice/internal/token"
	"github.com/lattice-kv/lattice/internal/web"
	"github.com/lattice-kv/lattice/server"
)

// newWebRigWithTokens returns an admin's client of a server that requires them.
func newWebRigWithTokens(t *testing.T) *webRig {
	t.Helper()
	cfg := server.Config{Store: lattice.Options{FS: vfs.NewMem()}}
	first := newWebRig(t, cfg)
	admin := first.newToken("ADMIN", "")
	first.ok(first.Shutdown())
	cfg.RequireTokens = true
	return newWebRig(t, cfg).as(admin)
}

// webRequests returns each way to ask a route for something of acme's.
func webRequests(route web.Route) (requests []string, body string) {
	request := route.Method + " " + strings.NewReplacer("{tree}", "t%2Facme%2Fa", "{key}", "k", "{method}", "GetState", "{file}", "main.js").Replace(route.Path)
	switch {
	case route.Path == "/v1/trees" || route.Path == "/v1/backup":
		request += "?tenant=acme"
	case strings.HasSuffix(request, "/GetState"):
		body = `{"tree":"t/acme/a"}`
	case strings.HasSuffix(request, "/batch"):
		body = `{"ops":[{"key":"k","value":"v"}]}`
	case strings.HasSuffix(request, "/keys"):
		more := map[string][]string{"GET": {request, request + "?stream"}, "DELETE": {request + "?all", request + "?all&where=true"}}
		return append(more[route.Method], request+"?key=k"), ""
	}
	return []string{request}, body
}

func TestHTTPEveryRouteChecksAuthorisation(t *testing.T) {
	r := newWebRigWithTokens(t)
	reader, writer, stranger := r.as(r.newToken("READ", "acme")), r.as(r.newToken("WRITE", "acme")), r.as(r.newToken("WRITE", "other"))
	for _, route := range web.Routes {
		public := slices.Contains([]string{"/", "/page/{file}", "/healthz", "/readyz", "/openapi.yaml"}, route.Path)
		admins := route.Path == "/metrics" || route.Path == "/v1/status"
		writes := route.Method == "PUT" || route.Method == "DELETE" || strings.HasSuffix(route.Path, "/batch")
		requests, body := webRequests(route)
		for _, request := range requests {
			if public {
				r.as("").do(request, body).is(200)
				continue
			}
			r.as("").do(request, body).is(401).with("WWW-Authenticate", `Bearer realm="lattice"`)
			r.as("wrong").do(request, body).is(401)
			got := stranger.do(request, body).is(403)
			got.must(!strings.Contains(got.body, "acme"), "no other tenant's name")
			for who, allowed := range map[*webRig]bool{reader: !admins && !writes, writer: !admins, r: true} {
				r.do("PUT /v1/trees/t%2Facme%2Fa/keys/k", "v").is(204)
				got := who.do(request, body)
				got.must(allowed && got.status/100 == 2 || !allowed && got.status == 403, "what its role allows")
			}
		}
	}
	for name, m := range service.Methods {
		request := "POST /v1/rpc/" + name
		r.as("").do(request, "{}").fails(401, "UNAUTHENTICATED")
		if m.Need > token.Read {
			reader.do(request, "{}").fails(403, "FORBIDDEN")
		}
		if m.Need > token.Write {
			writer.do(request, "{}").fails(403, "FORBIDDEN")
		}
		fields := m.NewRequest().ProtoReflect().Descriptor().Fields()
		switch {
		case fields.ByName("alias") != nil:
			stranger.do(request, `{"alias":"t/acme/b"}`).fails(403, "FORBIDDEN")
		case fields.ByName("tree") != nil:
			stranger.do(request, `{"tree":"t/acme/a"}`).fails(403, "FORBIDDEN")
		case fields.ByName("tenant") != nil:
			stranger.do(request, `{"tenant":"acme"}`).fails(403, "FORBIDDEN")
		}
	}
	stranger.do("GET"+webKey, "").is(404)
	writer.do("GET"+webKey, "", "Host: store.example").is(200)
}

func TestHTTPStreamEndsWithItsToken(t *testing.T) {
	r := newWebRig(t, server.Config{})
	next := r.as(r.newToken("READ", "acme")).lines("POST /v1/rpc/Watch", strings.NewReader(`{"tree":"a"}`))
	next().has("STATE_HEALTHY")
	r.do("POST /v1/rpc/DropTenant", `{"tenant":"acme"}`)
	next().has(`"reason":"UNAUTHENTICATED"`)
}

func TestHTTPKeepsWebPagesOut(t *testing.T) {
	r := newWebRig(t, server.Config{})
	for _, route := range web.Routes {
		requests, body := webRequests(route)
		for _, header := range []string{
			"Host: page.example:7421", "Host: localhost.page.example", "Host: 127.0.0.1.page.example", "Host: 0.0.0.0:7421",
			"Origin: https://page.example", "Origin: null", "Origin: http://127.0.0.1:1", "Sec-Fetch-Site: cross-site", "Sec-Fetch-Site: same-site",
		} {
			r.do(requests[0], body, header).is(403).with("Access-Control-Allow-Origin", "")
			r.do(requests[0], body, header, "Accept: text/html", "Sec-Fetch-Mode: navigate").is(403)
		}
	}
	for _, header := range []string{"Host: LOCALHOST:80", "Host: [::1]:7421", "Origin: " + r.url, "Sec-Fetch-Site: same-origin", "Sec-Fetch-Site: none"} {
		r.do("GET /v1/status", "", header).is(200)
	}
}

func TestHTTPServesTLS(t *testing.T) {
	lender := httptest.NewTLSServer(nil) // for its certificate
	lender.Close()
	key, err := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	file := filepath.Join(t.TempDir(), "server.pem")
	both := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...)
	if err := os.WriteFile(file, both, 0o600); err != nil {
		t.Fatal(err)
	}
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = log.Close() })
	r := newWebRig(t, server.Config{TLS: server.TLS{Cert: file, Key: file}, Store: lattice.Options{Logger: slog.New(slog.NewTextHandler(log, nil))}})
	r.read(r.raw(webHead("GET /healthz"))).is(400)

	roots := x509.NewCertPool()
	roots.AddCert(lender.Certificate())
	r.url, r.client.Transport = "https://"+r.HTTPAddr(), &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, ForceAttemptHTTP2: true}
	r.do("PUT"+webKey, "v", "Origin: "+r.url).is(204)
	r.do("GET"+webKey, "").equals("v")
	r.until("the failed handshake in the log", func() bool {
		text, _ := os.ReadFile(log.Name())
		return bytes.Contains(text, []byte("TLS handshake error"))
	})
}

func TestHTTPLeavesAGivenMeterProvider(t *testing.T) {
	r := newWebRig(t, server.Config{Store: lattice.Options{MeterProvider: noop.NewMeterProvider()}})
	r.do("PUT"+webKey, "v").is(204)
	got := r.do("GET /metrics", "").has("lattice_server_calls 1")
	got.must(!strings.Contains(got.body, "lattice_wal"), "none of the store's")
}
