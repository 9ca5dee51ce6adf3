package server_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/lattice-kv/lattice"
	"github.com/lattice-kv/lattice/server"
)

func webLiveHeap() int64 {
	var m runtime.MemStats
	runtime.GC()
	runtime.GC() // Pools are emptied by the second.
	runtime.ReadMemStats(&m)
	return int64(m.HeapAlloc)
}

// It measures the heap, so no test may be parallel with it.
func TestHTTPMemoryLevelsOffAtAHungDisk(t *testing.T) {
	const clients, budget, requestMemory = 200, 32 << 20, 8 << 20
	r := newWebRig(t, server.Config{RequestMemory: requestMemory, Store: lattice.Options{MemoryBudget: budget}})
	r.do("PUT"+webKey, "v").is(204)
	value := bytes.Repeat([]byte("v"), 1<<20)
	hang, before := r.hang(), webLiveHeap()

	var running sync.WaitGroup
	replies := make(chan *webReply, clients)
	for i := range clients {
		running.Go(func() {
			var body io.Reader = bytes.NewReader(value)
			if i%4 == 0 {
				body = io.MultiReader(body) // chunked
			}
			replies <- r.try(fmt.Sprint("PUT", webKey, i), body)
		})
	}
	<-hang.Hit()
	for ; len(replies) < clients-2*requestMemory>>20; time.Sleep(100 * time.Millisecond) {
		// One request may overdraw, and a chunked one doubles.
		if held := r.gauge("request_memory_bytes"); held > requestMemory+2<<20 {
			t.Fatalf("the intake holds %v bytes", held)
		}
		// Both ends of each connection are in this process.
		if grown := webLiveHeap() - before; grown > budget+requestMemory+clients*128<<10 {
			t.Fatalf("the heap has grown by %d MiB", grown>>20)
		}
	}
	r.do("GET"+webKey, "").equals("v")
	r.do("GET /readyz", "").is(200)
	hang.Heal()
	running.Wait()
	close(replies)
	for got := range replies {
		if got.status != 204 {
			got.fails(503, "SATURATED")
		}
	}
	r.idle()
}

func TestHTTPCountsJSONByItsEntries(t *testing.T) {
	r := newWebRig(t, server.Config{})
	r.do("PUT"+webKey, "v").is(204)
	hang, reply := r.hang(), make(chan *webReply, 1)
	go func() {
		reply <- r.do("POST /v1/rpc/SetMany", `{"tree":"a","entries":[`+strings.Repeat(`{"key":"aw"},`, 9999)+`{"key":"aw"}]}`)
	}()
	<-hang.Hit()
	if held := r.gauge("request_memory_bytes"); held < 10_000*256 {
		t.Errorf("the intake holds only %v bytes", held)
	}
	hang.Heal()
	(<-reply).is(200)
}

func TestHTTPBoundsCalls(t *testing.T) {
	r := newWebRig(t, server.Config{MaxCalls: 8})
	got := &webReply{status: 200}
	for i := 0; i < 9 && got.status == 200; i++ {
		got = r.lines("POST /v1/rpc/Watch", strings.NewReader(`{"tree":"a"}`))()
	}
	got.fails(503, "SATURATED")
	r.do("PUT"+webKey, "v").is(204)
	r.do("GET /healthz", "").is(200)
}

func TestHTTPIdleConnectionsMakeWay(t *testing.T) {
	r := newWebRig(t, server.Config{MaxConnections: 3})
	for range 10 {
		conn := r.raw(webHead("GET /healthz"))
		r.ok(conn.SetDeadline(time.Now().Add(time.Minute)))
		r.read(conn).is(200)
	}
}

func TestHTTPRefusalReachesAClientThatIsStillSending(t *testing.T) {
	t.Parallel()
	r, value := newWebRig(t, server.Config{RequestMemory: 1 << 20}), strings.Repeat("v", 8<<20)
	head := webHead("PUT"+webKey, fmt.Sprint("Content-Length: ", len(value)))
	r.raw(head)
	r.until("the room to be taken", func() bool { return r.gauge("request_memory_bytes") > 0 })
	var running sync.WaitGroup
	defer running.Wait()
	for _, expect := range []string{"Expect:", "Expect: 100-continue"} {
		running.Go(func() {
			curl := exec.CommandContext(t.Context(), "curl", "-q", "-sS", "--noproxy", "*", "-X", "PUT", "-H", expect, "--data-binary", "@-", r.url+webKey[1:])
			curl.Stdin = strings.NewReader(value)
			if out, err := curl.CombinedOutput(); !errors.Is(err, exec.ErrNotFound) && !bytes.Contains(out, []byte(`"status":503`)) {
				t.Errorf("curl with %s printed %q (%v)", expect, out, err)
			}
		})
	}
	r.do("PUT"+webKey, value).fails(503, "SATURATED")
	r.do("PUT /v1/trees/b/keys/k", value[:64<<10]).is(204)
}

func TestHTTPCutsOffSlowClientsButNotQuietStreams(t *testing.T) {
	t.Parallel()
	r := newWebRig(t, server.Config{BodyTimeout: time.Second})
	tree, err := r.DB().Tree("large")
	r.ok(err)
	r.ok(tree.Set(t.Context(), "k", make([]byte, lattice.MaxValueSize)))
	r.ok(tree.Set(t.Context(), "l", bytes.Repeat([]byte("v"), 8<<20)))
	r.do("POST /v1/rpc/OpenCursor", `{"tree":"a","cursor":"c"}`).is(200)
	to, acknowledged := r.writer()
	feed := r.lines("POST /v1/rpc/ReadFeed", strings.NewReader(`{"tree":"a","cursor":"c","follow":true}`))
	feed().has("KIND_SET")
	streams := r.gauge("calls")

	for _, path := range []string{"/k", "?stream&from=l"} {
		_, err := r.raw(webHead("GET /v1/trees/large/keys" + path)).Read(make([]byte, 1))
		r.ok(err)
	}
	r.do("PUT /v1/trees/large/keys/meanwhile", "v").is(204)
	header := r.raw("GET / HTTP/1.1\r\n")
	sized := r.raw(webHead("PUT"+webKey, "Content-Length: 100000") + "start")
	chunked := r.raw(webHead(webBatch, "Transfer-Encoding: chunked") + "1\r\n{\r\n")
	r.read(sized).fails(408, "DEADLINE_EXCEEDED")
	r.read(chunked).fails(408, "DEADLINE_EXCEEDED")
	_, _ = io.ReadAll(header) // It ends, one way or another.
	r.until("the readers to be cut off", func() bool { return r.gauge("calls") == streams && r.gauge("request_memory_bytes") == 0 })

	_, _ = io.WriteString(to, `{"writes":[{"delete":"aw=="}]}`+"\n")
	acknowledged().has(`"count":"2"`)
	feed().has("KIND_DELETE")
}

func TestHTTPStoresNoPartOfABody(t *testing.T) {
	r := newWebRig(t, server.Config{})
	for _, start := range []string{webHead("PUT"+webKey, "Content-Length: 9") + "start", webHead("PUT"+webKey, "Transfer-Encoding: chunked") + "5\r\nstart\r\n"} {
		conn := r.raw(start)
		r.ok(conn.(interface{ CloseWrite() error }).CloseWrite())
		r.read(conn).invalid("cut short")
	}
	r.do("GET"+webKey, "").is(404)
}

func TestHTTPDrains(t *testing.T) {
	r := newWebRig(t, server.Config{DrainTimeout: time.Hour})
	to, acknowledged := r.writer()
	watch := r.lines("POST /v1/rpc/Watch", strings.NewReader(`{"tree":"a"}`))
	r.raw("")
	hang, written, stopped := r.hang(), make(chan *webReply, 1), make(chan error, 1)
	go func() { written <- r.do("PUT"+webKey, "v") }()
	<-hang.Hit()
	go func() { stopped <- r.Shutdown() }()

	for _, next := range []func() *webReply{watch, acknowledged} {
		last := next()
		for ; last.err == nil && !strings.Contains(last.body, `{"error"`); last = next() {
			last.has("STATE_")
		}
		last.has(`"reason":"SHUTTING_DOWN"`)
	}
	r.ok(to.Close())
	r.do("GET /readyz", "").fails(503, "SHUTTING_DOWN")
	r.do("GET"+webKey, "").fails(503, "SHUTTING_DOWN")
	r.do("GET /healthz", "").is(200)
	hang.Heal()
	(<-written).is(204)
	r.ok(<-stopped)
	r.do("GET /healthz", "").is(0)
}

func TestHTTPDrainIsBounded(t *testing.T) {
	r := newWebRig(t, server.Config{DrainTimeout: 10 * time.Millisecond, BodyTimeout: time.Hour})
	r.raw(webHead("PUT"+webKey, "Content-Length: 9"))
	r.until("the call to begin", func() bool { return r.gauge("calls") == 2 })
	r.ok(r.Shutdown())
}

func BenchmarkHTTP(b *testing.B) {
	s, err := server.Start(server.Config{Dir: b.TempDir(), GRPC: "127.0.0.1:0", HTTP: "127.0.0.1:0"})
	if err != nil {
		b.Fatal(err)
	}
	defer func() { _ = s.Shutdown() }()
	for _, request := range []string{webHead("PUT"+webKey, "Content-Length: 100") + strings.Repeat("v", 100), webHead("GET" + webKey)} {
		b.Run(request[:3], func(b *testing.B) {
			b.ReportAllocs()
			b.SetParallelism(max(64/runtime.GOMAXPROCS(0), 1))
			b.RunParallel(func(pb *testing.PB) {
				conn, err := net.Dial("tcp", s.HTTPAddr())
				if err != nil {
					b.Error(err)
					return
				}
				defer func() { _ = conn.Close() }()
				// A reply this small comes in one piece.
				for text, reply := []byte(request), make([]byte, 1024); pb.Next(); {
					_, _ = conn.Write(text)
					if _, err := conn.Read(reply); err != nil || !bytes.HasPrefix(reply, []byte("HTTP/1.1 2")) {
						b.Errorf("got %.100q (%v)", reply, err)
					}
				}
			})
		})
	}
}
