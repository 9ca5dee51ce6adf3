package server_test

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/lattice-kv/lattice/latticetest"
	"github.com/lattice-kv/lattice/server"
)

// A webRig is a server on a disk of its own, and a client of it.
type webRig struct {
	*server.Server
	t      *testing.T
	disk   *latticetest.Disk
	client *http.Client
	url    string
	token  string
}

func newWebRig(t *testing.T, cfg server.Config) *webRig {
	t.Helper()
	r := &webRig{t: t, disk: latticetest.NewDisk(cmp.Or[vfs.FS](cfg.Store.FS, vfs.NewMem()))}
	cfg.GRPC, cfg.HTTP, cfg.Store.FS = "127.0.0.1:0", "127.0.0.1:0", r.disk
	var err error
	r.Server, err = server.Start(cfg)
	r.ok(err)
	r.url, r.client = "http://"+r.HTTPAddr(), &http.Client{
		Transport:     &http.Transport{MaxIdleConnsPerHost: 64},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	t.Cleanup(func() {
		r.client.CloseIdleConnections()
		if err := r.Shutdown(); err != nil {
			t.Log("shutdown:", err)
		}
	})
	return r
}

func (r *webRig) ok(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *webRig) until(what string, done func() bool) {
	r.t.Helper()
	for end := time.Now().Add(time.Minute); !done(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(end) {
			r.t.Fatal("still waiting for", what)
		}
	}
}

func (r *webRig) hang() *latticetest.Fault {
	hang := r.disk.Hang(latticetest.OpSync, "log/*")
	r.t.Cleanup(hang.Heal)
	return hang
}

func (r *webRig) as(token string) *webRig {
	other := *r
	other.token = token
	return &other
}

func (r *webRig) newToken(role, tenant string) string {
	r.t.Helper()
	var made struct{ Secret string }
	r.do("POST /v1/rpc/CreateToken", fmt.Sprintf(`{"role":"ROLE_%s","tenant":%q}`, role, tenant)).is(200).into(&made)
	return made.Secret
}

// open makes a request such as "GET /path", with headers such as "Name: value".
func (r *webRig) open(request string, body io.Reader, headers ...string) (*http.Response, error) {
	method, path, _ := strings.Cut(request, " ")
	req, err := http.NewRequestWithContext(r.t.Context(), method, r.url+path, body)
	if err != nil {
		return nil, err
	}
	if r.token != "" {
		req.Header.Set("Authorization", "Bearer "+r.token)
	}
	for _, h := range headers {
		name, value, _ := strings.Cut(h, ": ")
		req.Header.Add(name, value)
	}
	req.Host = cmp.Or(req.Header.Get("Host"), req.Host)
	return r.client.Do(req)
}

func (r *webRig) try(request string, body io.Reader, headers ...string) *webReply {
	resp, err := r.open(request, body, headers...)
	if err != nil {
		return &webReply{t: r.t, request: request, body: err.Error()}
	}
	defer func() { _ = resp.Body.Close() }()
	return r.replyOf(request, resp)
}

func (r *webRig) replyOf(request string, resp *http.Response) *webReply {
	text, err := io.ReadAll(resp.Body)
	return &webReply{r.t, request, resp.StatusCode, resp.Header, string(text), err}
}

func (r *webRig) do(request, body string, headers ...string) *webReply {
	return r.try(request, strings.NewReader(body), headers...)
}

// lines opens a stream, and returns what reads its next line.
func (r *webRig) lines(request string, body io.Reader) (next func() *webReply) {
	r.t.Helper()
	resp, err := r.open(request, body)
	r.ok(err)
	r.t.Cleanup(func() { _ = resp.Body.Close() })
	from := bufio.NewReader(resp.Body)
	return func() *webReply {
		line, err := from.ReadString('\n')
		return &webReply{r.t, request, resp.StatusCode, resp.Header, line, err}
	}
}

// raw sends the start of a request exactly as it is written.
func (r *webRig) raw(text string) net.Conn {
	r.t.Helper()
	conn, err := net.Dial("tcp", r.HTTPAddr())
	r.ok(err)
	r.t.Cleanup(func() { _ = conn.Close() })
	_, err = io.WriteString(conn, text)
	r.ok(err)
	return conn
}

func webHead(request string, headers ...string) string {
	return strings.Join(append([]string{request + " HTTP/1.1", "Host: localhost"}, headers...), "\r\n") + "\r\n\r\n"
}

func (r *webRig) read(conn net.Conn) *webReply {
	r.t.Helper()
	resp, err := http.ReadResponse(bufio.NewReader(conn), nil)
	r.ok(err)
	defer func() { _ = resp.Body.Close() }()
	return r.replyOf("a raw request", resp)
}

// gauge returns one of the server's own.
func (r *webRig) gauge(name string) float64 {
	r.t.Helper()
	text := r.do("GET /metrics", "").is(200).body
	n, err := strconv.ParseFloat(regexp.MustCompile(`(?m)^lattice_server_` + name + ` (.*)$`).FindStringSubmatch(text)[1], 64)
	r.ok(err)
	return n
}

// idle waits until nothing is held, but for the call that asks.
func (r *webRig) idle() {
	r.t.Helper()
	r.until("calls to end", func() bool { return r.gauge("calls") == 1 && r.gauge("request_memory_bytes") == 0 })
}

type webReply struct {
	t       *testing.T
	request string
	status  int // zero if there was no reply
	header  http.Header
	body    string
	err     error // of reading the body
}

func (p *webReply) must(ok bool, want ...string) *webReply {
	p.t.Helper()
	if !ok {
		p.t.Fatalf("%.200s: got %d %v %.600q (%v), want %.200q", p.request, p.status, p.header, p.body, p.err, want)
	}
	return p
}

func (p *webReply) is(status int) *webReply {
	p.t.Helper()
	return p.must(p.status == status, strconv.Itoa(status))
}

func (p *webReply) equals(body string) *webReply {
	p.t.Helper()
	return p.is(200).must(p.body == body && p.err == nil, body)
}

func (p *webReply) has(parts ...string) *webReply {
	p.t.Helper()
	for _, part := range parts {
		p.must(strings.Contains(p.body, part), part)
	}
	return p
}

func (p *webReply) with(name, value string) *webReply {
	p.t.Helper()
	return p.must(p.header.Get(name) == value, name, value)
}

func (p *webReply) into(v any) {
	p.t.Helper()
	p.must(json.Unmarshal([]byte(p.body), v) == nil, "JSON")
}

// fails checks all that every problem has.
func (p *webReply) fails(status int, reason string, parts ...string) *webReply {
	p.t.Helper()
	p.is(status).with("Content-Type", "application/problem+json").has(parts...)
	p.has(`"reason":"`+reason+`"`, fmt.Sprintf(`"status":%d`, status), `"detail":"`)
	helps := (reason == "SATURATED" || reason == "RATE_LIMITED") && !strings.Contains(p.body, `"partial"`)
	wait, _ := strconv.Atoi(p.header.Get("Retry-After"))
	return p.must((wait > 0) == helps && strings.Contains(p.body, "retry_after_seconds") == helps, "a hint only if waiting can help")
}

func (p *webReply) invalid(parts ...string) {
	p.t.Helper()
	p.fails(400, "INVALID", parts...)
}
