package server_test

import (
	"errors"
	"fmt"
	"io"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/lattice-kv/lattice/server"
)

const webKeys, webBatch = " /v1/trees/a/keys", "POST /v1/trees/a/batch"

// pages follows the links from a page, and returns the keys.
func (r *webRig) pages(path string) (keys []string) {
	r.t.Helper()
	for path != "" {
		var page struct {
			Entries []struct {
				Key   string
				Bytes []byte `json:"key_base64"`
			}
			Next string
		}
		r.do("GET "+path, "").is(200).with("Lattice-State", "healthy").into(&page)
		for _, e := range page.Entries {
			keys = append(keys, e.Key+string(e.Bytes))
		}
		path = page.Next
	}
	return keys
}

func TestHTTPPages(t *testing.T) {
	r, keys := newWebRig(t, server.Config{}), []string{"a", "b &+", "b/1", "b\xff", "c"}
	const tree = "/v1/trees/t%2Facme%2Fa/keys"
	r.do("GET "+tree, "").equals(`{"entries":[]}` + "\n")
	for _, key := range keys {
		r.do("PUT "+tree+"/"+url.PathEscape(key), key).is(204)
	}
	var snapshot struct{ ID string }
	r.do("POST /v1/rpc/OpenSnapshot", `{"tenant":"acme"}`).is(200).into(&snapshot)
	r.do("DELETE "+tree+"/c", "").is(204)
	for query, want := range map[string][]string{
		"": keys[:4], "limit=1": keys[:4], "limit=9999999999": keys[:4], "prefix=b&limit=2": keys[1:4], "from=b/&to=b%FF": keys[2:3],
		"prefix=b&reverse&limit=1": {"b\xff", "b/1", "b &+"}, "limit=2&snapshot=" + url.QueryEscape(snapshot.ID): keys,
	} {
		if got := r.pages(tree + "?" + query); !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", query, got, want)
		}
	}
	r.do("GET "+tree+"?stream&from=b%FF", "").is(200).with("Content-Type", "application/jsonl").has(`{"key_base64":"Yv8=","value_base64":"Yv8=",`)
	r.do("GET "+tree+"?stream&prefix=z", "").equals("").with("Lattice-State", "healthy")
	r.do("GET "+tree+"?limit=0", "").invalid("limit")
	r.do("GET "+tree+"?stream&prefx=b", "").invalid("prefx", "prefix")
}

func TestHTTPStreamsALongRange(t *testing.T) {
	r, ops := newWebRig(t, server.Config{}), make([]string, 2500)
	for i := range ops {
		ops[i] = fmt.Sprintf(`{"key":"%04d","value":"[\",{"}`, i)
	}
	r.try(webBatch, webChunked(`{"ops":[`+strings.Join(ops, ",")+`]}`)).is(200)
	for query, want := range map[string]int{"": 2500, "&limit=1001": 1001} {
		got := r.do("GET"+webKeys+"?stream"+query, "").is(200)
		got.must(strings.Count(got.body, "\n") == want && got.err == nil, "each entry")
	}
	r.idle()
}

func TestHTTPDeleteRange(t *testing.T) {
	r := newWebRig(t, server.Config{})
	for _, key := range []string{"a1", "a2", "b1", "b2"} {
		r.do("PUT"+webKeys+"/"+key, key[1:]).is(204)
	}
	for _, query := range []string{"", "?prefix=", "?from=&to=", "?all=false", "?where=true", "?prefx=a", "?all&prefix=a", "?all&where=", "?all&limit=1", "?prefix=a;x"} {
		r.do("DELETE"+webKeys+query, "").invalid()
	}
	r.do("DELETE"+webKeys+"?prefix=a", "").is(204).with("Lattice-State", "healthy")
	r.do("DELETE"+webKeys+"?all&where="+url.QueryEscape(`text == "1"`), "").equals(`{"count":1}` + "\n")
	r.do("GET"+webKeys+"/b2", "").equals("2")
	r.do("DELETE"+webKeys+"?all=true", "").is(204)
	r.do("GET"+webKeys+"?stream", "").equals("")
}

func TestHTTPBatch(t *testing.T) {
	r := newWebRig(t, server.Config{})
	var first struct{ Version string }
	r.do(webBatch+"?ttl=1h", `{"ops":[{"key":"k","value":"","if_absent":true},{"key_base64":"/w==","value_base64":"AA==","ttl":"never"}]}`).is(200).into(&first)
	r.do("GET"+webKeys+"?to=l", "").has(`"value":"","version":"`+first.Version, "expires_at", "ttl_seconds")
	r.do("GET"+webKeys+"/%FF", "").equals("\x00").with("Lattice-TTL-Seconds", "")
	r.do(webBatch, `{"ops":[{"key":"new","value":"v"},{"op":"check","key":"k","if_absent":true}]}`).fails(412, "VERSION_MISMATCH")
	r.do(webBatch, `{"ops":[{"op":"delete","key":"k","if_version":"`+first.Version+`"}]}`).is(200)
	r.do(webBatch, `{"ops":[]}`).is(200)
	r.do(webBatch, `{"ops":[{"key":"z","value":"\ud83d\ude00\\ud83d"}]}`).is(200)
	r.do("GET"+webKeys+"/z", "").equals("\U0001F600\\ud83d")
	for op, named := range map[string]string{
		`{"key":"\udcff","value":""}`: "UTF-8", `{"key":"k","values":"v"}`: "values", `{"key":"k"}`: "ops[1]", `{"value":"v"}`: "key_base64", `null`: "key",
		`{"key":"k","key_base64":"aw==","value":""}`: "either key", `{"key":"k","value":7}`: "number", `{"op":"put"}`: "put",
		`{"op":"delete","key":"k","value":""}`: "no value", `{"op":"check","key":"k"}`: "if_version", `{"key":"` + "\xff" + `"}`: "UTF-8",
		`{"key":"k","value":"","ttl":"soon"}`: "soon", `{"key":"k","value":"","if_version":""}`: "version", strings.Repeat("[", 99): "nested",
	} {
		r.do(webBatch, `{"ops":[{"key":"new","value":"v"},`+op+`]}`).invalid(named)
	}
	for _, body := range []string{"", "{}", "[]", `{"ops":[]}{"ops":[]}`} {
		r.do(webBatch, body).invalid("batch")
	}
	r.do("GET"+webKeys+"?to=z&stream", "").equals("")
}

func TestHTTPCallsByName(t *testing.T) {
	r := newWebRig(t, server.Config{})
	for range 2 {
		r.do("POST /v1/rpc/Increment", `{"tree":"a","key":"aw==","amount":2}`, "Idempotency-Key: 1").has(`"count":"2"`).with("Lattice-State", "healthy")
	}
	r.do("GET"+webKeys, "").has(`"type":"counter"`)
	r.do("POST /v1/rpc/Set", `{"tree":"a","options":{"request_id":"2"}}`, "Idempotency-Key: 1").invalid("differ")
	r.do("POST /v1/rpc/Get", `{"tre":"a"}`).invalid(`\"tre\"`)
	r.do("POST /v1/rpc/Nothing", "").fails(404, "NOT_FOUND", "Nothing")
	r.do("GET /v1/trees", "").equals(`{"trees":["a"],"aliases":{}}` + "\n")
	r.do("GET /v1/trees?tenant=acme", "").has(`"trees":[]`)
	r.do("GET /v1/status", "").has(`"state":"STATE_HEALTHY"`)

	r.do("POST /v1/rpc/OpenCursor", `{"tree":"b","cursor":"c"}`).is(200)
	r.do("POST /v1/rpc/ReadFeed", `{"tree":"b","cursor":"c"}`).equals("")
	r.do("GET /v1/trees/b/state", "").has(`"state":"healthy"`, `"name":"c"`)
	long := strings.Repeat("AAAA", 10_000)
	r.do("POST /v1/rpc/BulkLoad", `{"tree":"b","entries":[{"key":"YQ==","value":"`+long+`"}]}`+"\r\n\n"+`{"entries":[{"key":"Yg=="}]}`).has(`"count":"2"`)
	r.do("POST /v1/rpc/ReadFeed", `{"tree":"b","cursor":"c"}`).has(long, `"Yg=="`)
	r.do("POST /v1/rpc/BulkLoad", "").invalid("no request")
	r.idle()
}

// writer opens a stream of writes, and waits for one to be durable.
func (r *webRig) writer() (to *io.PipeWriter, next func() *webReply) {
	r.t.Helper()
	from, to := io.Pipe()
	r.t.Cleanup(func() { _ = to.Close() })
	next = r.lines("POST /v1/rpc/Write", io.MultiReader(strings.NewReader(`{"tree":"a","writes":[{"entries":[{"key":"aw=="}]}]}`+"\n"), from))
	next().is(200).has(`"count":"1"`)
	return to, next
}

func TestHTTPWriteIsAnsweredWhileItIsSent(t *testing.T) {
	r := newWebRig(t, server.Config{})
	to, next := r.writer()
	_, _ = io.WriteString(to, `{"writes":[{"delete":"aw=="}]}`+"\n")
	next().has(`"count":"2"`)
	_, _ = io.WriteString(to, "nonsense\n")
	next().has(`{"error":{`, `"reason":"INVALID"`)
	r.ok(to.Close())
	end := next()
	end.must(errors.Is(end.err, io.ErrUnexpectedEOF), "no proper end")
	r.idle()
}
