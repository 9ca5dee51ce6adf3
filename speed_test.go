package lattice_test

import (
	"context"
	"encoding/binary"
	"errors"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/lattice-kv/lattice"
	"github.com/lattice-kv/lattice/latticetest"
)

// These time the calls that have no peer to be compared with.

func check(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func openForSpeed(b *testing.B, fs vfs.FS) (*lattice.DB, *lattice.Tree) {
	b.Helper()
	db, err := lattice.Open(b.TempDir(), &lattice.Options{FS: fs})
	check(b, err)
	b.Cleanup(func() { check(b, db.Close()) })
	tree, err := db.Tree("events")
	check(b, err)
	check(b, tree.Set(b.Context(), "first", nil))
	b.ReportAllocs()
	return db, tree
}

func BenchmarkPoll(b *testing.B) {
	db, tree := openForSpeed(b, nil)
	signal, ctx := db.Signal(), b.Context()
	for name, poll := range map[string]func(){
		"Tree.State":        func() { tree.State() },
		"Signal.State":      func() { signal.State("events") },
		"ApplyBackPressure": func() { _ = signal.ApplyBackPressure(ctx, "events") },
	} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				poll()
			}
		})
	}
}

func BenchmarkRefusal(b *testing.B) {
	disk := latticetest.NewDisk(vfs.Default)
	_, tree := openForSpeed(b, disk)
	defer disk.Fail(nil, latticetest.OpSync, "log/*").Heal()
	_ = tree.Set(b.Context(), "doubtful", nil)
	for b.Loop() {
		if err := tree.Set(b.Context(), "key", nil, lattice.NoWait()); !errors.Is(err, lattice.ErrSaturated) {
			b.Fatal(err)
		}
	}
}

// writeEvents makes n writes of 100 bytes, with ascending keys, from one loop.
func writeEvents(ctx context.Context, tree *lattice.Tree, n int) error {
	w, values := tree.NewWriter(), noise(0, 40*kib)
	for i := range n {
		key := binary.BigEndian.AppendUint64(make([]byte, 0, 8), uint64(i))
		if _, err := w.Set(ctx, string(key), values[i%400*100:][:100]); err != nil {
			return err
		}
	}
	return w.Close(ctx)
}

func BenchmarkWriter(b *testing.B) {
	_, tree := openForSpeed(b, nil)
	b.ResetTimer()
	check(b, writeEvents(b.Context(), tree, b.N))
}

func BenchmarkFeed(b *testing.B) {
	const events = 2_000_000
	_, tree := openForSpeed(b, nil)
	cursor, err := tree.Cursor(b.Context(), "reader")
	check(b, err)
	check(b, writeEvents(b.Context(), tree, events))
	for b.Loop() {
		for _, err := range cursor.Read(b.Context()) {
			check(b, err)
		}
	}
	b.ReportMetric(float64(b.N)*events/b.Elapsed().Seconds(), "events/s")
}
