package server_test

import (
	"sync"
	"testing"

	"github.com/lattice-kv/lattice/internal/page"
	"github.com/lattice-kv/lattice/server"
)

func TestHTTPIndexIsAPageOnlyForABrowser(t *testing.T) {
	const browser, sandbox = "Accept: text/html,application/xhtml+xml,*/*;q=0.8", "sandbox; default-src 'none'"
	r := newWebRig(t, server.Config{})
	r.do("GET /", "", "Accept: */*").is(200).has("status page", "/openapi.yaml").with("Vary", "Accept").
		with("Content-Type", "text/plain; charset=utf-8").with("Content-Security-Policy", sandbox)
	r.do("GET /", "", browser).equals(page.HTML).with("Vary", "Accept").with("X-Frame-Options", "DENY").
		with("Content-Type", "text/html; charset=utf-8").with("Content-Security-Policy", page.Policy)
	r.do("GET /?token=x", "", browser).with("Content-Security-Policy", sandbox).invalid("token")

	r.do("GET /page/main.js", "").is(200).with("Content-Type", "text/javascript; charset=utf-8").with("X-Content-Type-Options", "nosniff")
	r.do("GET /page/icon.svg", "").is(200).with("Content-Security-Policy", sandbox)
	for _, name := range []string{"", ".", "none.js", "../index.html", "%2e%2e/page.go", "main.js/"} {
		r.read(r.raw(webHead("GET /page/"+name))).fails(404, "NOT_FOUND")
	}
}

func TestHTTPPageIsServedWhileStuckWritesFillTheServer(t *testing.T) {
	r := newWebRig(t, server.Config{MaxCalls: 16})
	r.do("PUT /v1/trees/a/keys/k", "v").is(204)
	var writers sync.WaitGroup
	defer writers.Wait()
	defer r.hang().Heal()
	refused := make(chan bool, 64)
	for range cap(refused) {
		writers.Go(func() { refused <- r.do("PUT /v1/trees/a/keys/k", "stuck").status == 503 })
	}
	r.until("a write to be turned away", func() bool { return <-refused })

	r.do("GET /", "", "Accept: text/html").is(200)
	r.do("GET /page/main.js", "").is(200)
	r.do("POST /v1/rpc/GetOverview", "").is(200).has(`"tree":"a"`)
	r.do("POST /v1/rpc/Page", `{"tree":"a"}`).is(200).has(`"value":"dg=="`)
}
