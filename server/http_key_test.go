package server_test

import (
	"io"
	"net/url"
	"strings"
	"testing"

	"github.com/lattice-kv/lattice"
	"github.com/lattice-kv/lattice/server"
)

const webKey = " /v1/trees/a/keys/k"

// webChunked hides a body's length.
func webChunked(body string) io.Reader { return io.MultiReader(strings.NewReader(body)) }

func TestHTTPKey(t *testing.T) {
	r, page := newWebRig(t, server.Config{}), "<html><script>alert(1)</script>"
	r.do("GET"+webKey, "").fails(404, "NOT_FOUND")
	r.do("PUT"+webKey, page, "Content-Type: text/html").is(204).with("Lattice-State", "healthy")
	r.do("GET"+webKey, "").equals(page).with("Lattice-State", "healthy").with("Lattice-TTL-Seconds", "").
		with("Content-Type", "application/octet-stream").with("X-Content-Type-Options", "nosniff").
		with("Cache-Control", "no-store").with("Content-Security-Policy", "sandbox; default-src 'none'")
	r.do("HEAD"+webKey, "").equals("").with("Content-Length", "31")
	r.do("DELETE"+webKey, "").is(204)
	r.do("HEAD"+webKey, "").is(404)

	for _, size := range []int{0, 1, 1 << 10, 16 << 10, 100_000} {
		value := strings.Repeat("\xff", size)
		r.try("PUT"+webKey, webChunked(value)).is(204)
		r.do("GET"+webKey, "").equals(value)
	}
	r.do("PUT"+webKey+"?ttl=1d12h&no-wait&timeout=1m", "").is(204)
	got := r.do("GET"+webKey, "").equals("")
	got.must(strings.HasPrefix(got.header.Get("Lattice-TTL-Seconds"), "129"), "a TTL")
	r.idle()
}

func TestHTTPOddKeys(t *testing.T) {
	r := newWebRig(t, server.Config{})
	tree, err := r.DB().TreeByID("t/acme/a")
	r.ok(err)
	const keys = " /v1/trees/t%2Facme%2Fa/keys"
	stored := func(key, want string) {
		t.Helper()
		if got, err := tree.Get(t.Context(), key); string(got) != want {
			t.Fatalf("key %.50q has %q (%v), want %q", key, got, err, want)
		}
	}
	for _, key := range []string{"a/b", "a//b", "/", "/a/", ".", "..", "../../state", "a/./b", "keys/x", "a+b;c", "é{|}", "\xff"} {
		r.read(r.raw(webHead("PUT"+keys+"/"+key, "Content-Length: 3") + "raw")).is(204)
		stored(key, "raw")
	}
	for _, key := range []string{"a/b", "..", "%2F", "?#& +=", "\x00\r\nX: y", strings.Repeat("\xff", lattice.MaxKeySize)} {
		for _, path := range []string{keys + "/" + url.PathEscape(key), keys + "?key=" + url.QueryEscape(key)} {
			r.do("PUT"+path, "escaped").is(204)
			stored(key, "escaped")
			r.do("GET"+path, "").equals("escaped")
			r.do("HEAD"+path, "").is(200)
			r.do("DELETE"+path, "").is(204)
			stored(key, "")
		}
	}
	r.do("DELETE"+keys+"/", "")
	r.do("DELETE"+keys+"?key=", "")
	stored("a//b", "raw")
}

func TestHTTPConditions(t *testing.T) {
	r := newWebRig(t, server.Config{})
	first := r.do("PUT"+webKey, "1", "If-None-Match: *").is(204).header.Get("ETag")
	r.do("PUT"+webKey, "x", "If-None-Match: *").fails(412, "VERSION_MISMATCH", `"key":"k"`, `"current_version":`+first)
	r.do("GET"+webKey, "", "If-Match: "+first).equals("1").with("ETag", first)
	r.do("GET"+webKey, "", `If-None-Match: "other", W/`+first).is(304).with("ETag", first)
	second := r.do("PUT /v1/trees/a/keys?key=k", "2", "If-Match: "+strings.Trim(first, `"`)).is(204).header.Get("ETag")
	r.do("GET"+webKey, "", "If-None-Match: "+first).equals("2")
	for _, method := range []string{"GET", "PUT", "DELETE"} {
		r.do(method+webKey, "", "If-Match: "+first).fails(412, "VERSION_MISMATCH", second)
	}
	for _, condition := range []string{"If-Match: *", "If-Match: ", "If-Match: 7", "If-Match: " + first + ", " + second, "If-None-Match: " + first} {
		r.do("PUT"+webKey, "x", condition).invalid()
	}
	r.do("DELETE /v1/trees/a/keys?all", "", "If-Match: "+second).invalid("single key")
	r.do("DELETE"+webKey, "", "If-Match: "+second).is(204)
	r.do("PUT"+webKey, "x", "If-Match: "+second).fails(412, "VERSION_MISMATCH", `"current_version":null`)

	once := r.do("PUT"+webKey, "3", "If-None-Match: *", "Idempotency-Key: 7").is(204).header.Get("ETag")
	r.do("PUT"+webKey, "3", "If-None-Match: *", "Idempotency-Key: 7").is(204).with("ETag", once)
}

func TestHTTPRefusesWhatItWouldIgnore(t *testing.T) {
	r := newWebRig(t, server.Config{})
	for query, named := range map[string]string{
		"tll=1h": `\"tll\"`, "ttl=60": "ttl", "ttl=": "ttl", "ttl=1h&ttl=2h": "more than once",
		"no-wait=perhaps": "no-wait", "timeout=0s": "timeout", "key=other": `\"key\"`, "ttl=%zz": "escaped",
	} {
		r.do("PUT"+webKey+"?"+query, "v").invalid(named)
	}
	r.do("PUT"+webKey, "v", "Content-Encoding: gzip").invalid("Content-Encoding")
	r.do("PUT /v1/trees/a/keys", "v").invalid("name a key")
	r.do("DELETE /v1/trees/a/keys?all", `{"prefix":"a"}`).invalid("no body")
	r.do("GET"+webKey, "").is(404)
	r.do("POST"+webKey, "v").fails(405, "INVALID").with("Allow", "GET, HEAD, PUT, DELETE")
	for _, path := range []string{"/v2", "//healthz", "/v1/trees/t/acme/a/keys/k", "/v1/trees/a"} {
		r.do("GET "+path, "").fails(404, "NOT_FOUND", "no route")
	}
}
