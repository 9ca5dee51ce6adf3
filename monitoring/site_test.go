package monitoring

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/lattice-kv/lattice"
	"github.com/lattice-kv/lattice/latticetest"
	"github.com/lattice-kv/lattice/server"
)

const anyPort = "127.0.0.1:0"

// A site is a server on a disk of its own.
type site struct {
	*server.Server
	t      *testing.T
	ctx    context.Context
	disk   *latticetest.Disk
	tree   *lattice.Tree
	random *rand.ChaCha8
	busy   sync.WaitGroup // its goroutines, which end with ctx
}

// serve starts a server that waits for its disk for ever, so that a stalled test is not an outage.
func serve(t *testing.T, configure func(*server.Config)) *site {
	t.Helper()
	s := &site{t: t, ctx: t.Context(), disk: latticetest.NewDisk(vfs.NewMem()), random: rand.NewChaCha8([32]byte{})}
	s.disk.SetCapacity(1 << 30)
	cfg := server.Config{Dir: "store", GRPC: anyPort, HTTP: anyPort, Store: lattice.Options{
		FS: s.disk, MemoryBudget: lattice.MinMemoryBudget,
		Saturation: lattice.SaturationOptions{SampleInterval: 5 * time.Millisecond, FlushLatencyThreshold: lattice.Off, DrainLagThreshold: lattice.Off},
		Admission:  lattice.AdmissionOptions{DispatchTimeout: lattice.Forever, CallBudget: lattice.Forever, EnvelopeBudget: lattice.Forever},
	}}
	if configure != nil {
		configure(&cfg)
	}
	s.Server = must(server.Start(cfg))
	t.Cleanup(func() { s.busy.Wait(); _ = s.Shutdown() }) // Some have a broken disk.
	s.tree = must(s.DB().Tree("events"))
	return s
}

func (s *site) until(done func() bool) {
	s.t.Helper()
	for start := time.Now(); !done(); time.Sleep(time.Millisecond + time.Since(start)/100) {
		if time.Since(start) > 2*time.Minute {
			s.t.Fatalf("gave up waiting; the store has %+v", s.DB().Status().Conditions)
		}
	}
}

func (s *site) has(cause lattice.Cause) bool {
	for _, c := range s.DB().Status().Conditions {
		if c.Cause == cause {
			return true
		}
	}
	return false
}

func (s *site) await(cause lattice.Cause) { s.until(func() bool { return s.has(cause) }) }

// keep leaves a fault in place until the test ends.
func (s *site) keep(fault *latticetest.Fault) { s.t.Cleanup(fault.Heal) }

func (s *site) write() { check(s.tree.Set(s.ctx, "key", []byte("value"))) }

// offer begins a write that may never end.
func (s *site) offer() { s.busy.Go(func() { _ = s.tree.Set(s.ctx, "key", []byte("value")) }) }

// writeMuch writes 16 KiB that do not compress, over a few of 1,024 keys.
func (s *site) writeMuch() error {
	value := make([]byte, 16<<10)
	_, _ = s.random.Read(value)
	entries := make([]lattice.Entry, 16)
	for i := range entries {
		entries[i] = lattice.Entry{Key: fmt.Sprint(s.random.Uint64() % 1024), Value: value[i<<10:][:1<<10]}
	}
	return s.tree.SetMany(s.ctx, entries)
}

// call makes a request, and returns its reply's status and body. The status is zero if there was none.
func (s *site) call(method, path string) (status int, reply string) {
	response, err := http.DefaultClient.Do(must(http.NewRequestWithContext(s.ctx, method, "http://"+s.HTTPAddr()+path, nil)))
	if err != nil {
		return 0, ""
	}
	defer func() { _ = response.Body.Close() }()
	return response.StatusCode, string(must(io.ReadAll(response.Body)))
}
