package client_test

import (
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/lattice-kv/lattice/client"
	"github.com/lattice-kv/lattice/server"
)

func benchTree(b *testing.B, opts *client.Options) *client.Tree {
	b.Helper()
	s := must(server.Start(server.Config{Dir: b.TempDir(), GRPC: anyPort, HTTP: anyPort}))
	db := must(client.Dial(b.Context(), s.GRPCAddr(), opts))
	b.Cleanup(func() { _, _ = db.Close(), s.Shutdown() })
	return must(db.Tree("a"))
}

// crowd shares the calls among 64 callers. Its allocations include the server's.
func crowd(b *testing.B, call func(i int64) error) {
	b.Helper()
	var (
		next    atomic.Int64
		callers sync.WaitGroup
	)
	b.ReportAllocs()
	b.ResetTimer()
	for range 64 {
		callers.Go(func() {
			for i := next.Add(1); i <= int64(b.N); i = next.Add(1) {
				if err := call(i); err != nil {
					b.Error(err)
					return
				}
			}
		})
	}
	callers.Wait()
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "calls/s")
}

func BenchmarkSet(b *testing.B) {
	for name, opts := range map[string]*client.Options{"retries": nil, "no-retries": noRetries} {
		b.Run(name, func(b *testing.B) {
			a, value := benchTree(b, opts), make([]byte, 100)
			crowd(b, func(i int64) error { return a.Set(b.Context(), strconv.FormatInt(i, 10), value) })
		})
	}
}

func BenchmarkGet(b *testing.B) {
	a := benchTree(b, nil)
	must(a.BulkLoad(b.Context(), numbered(1, never)))
	crowd(b, func(int64) error { return failure(a.Get(b.Context(), "000000")) })
}

func BenchmarkWriter(b *testing.B) {
	w, value := benchTree(b, nil).NewWriter(), make([]byte, 100)
	b.ResetTimer()
	for i := range b.N {
		must(w.Set(b.Context(), strconv.Itoa(i), value))
	}
	if err := w.Close(b.Context()); err != nil {
		b.Fatal(err)
	}
}

func BenchmarkBulkLoad(b *testing.B) {
	a := benchTree(b, nil)
	b.ResetTimer()
	must(a.BulkLoad(b.Context(), numbered(b.N, never)))
}
