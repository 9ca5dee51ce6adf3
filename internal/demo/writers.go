package demo

import (
	"context"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lattice-kv/lattice"
)

const (
	keySize   = 16
	valueSize = 100
	batchKeys = 100
	batchSize = batchKeys * (keySize + valueSize)
)

// pace turns a rate into whole calls, carrying the fraction over.
type pace struct{ owed float64 }

func (p *pace) due(calls float64) int {
	p.owed += calls
	n := int(p.owed)
	p.owed -= float64(n)
	return n
}

// meter collects what became of a writer's calls.
type meter struct {
	mu    sync.Mutex
	tally tally
}

// measure makes one call under the deadline, and records its outcome and how
// long after start that came.
func (m *meter) measure(ctx context.Context, start time.Time, call func(context.Context) error) error {
	m.mu.Lock()
	m.tally.offered++
	m.mu.Unlock()

	ctx, cancel := context.WithDeadline(ctx, start.Add(deadline))
	defer cancel()
	err := call(ctx)
	took := time.Since(start)

	m.mu.Lock()
	defer m.mu.Unlock()
	m.tally.record(err, took)
	return err
}

// take returns the tally since the last take.
func (m *meter) take() tally {
	m.mu.Lock()
	defer m.mu.Unlock()
	t := m.tally
	m.tally = tally{}
	return t
}

// busyWriter writes batches of new keys, rising like event ids, with values
// that do not compress.
type busyWriter struct {
	meter
	tree    *lattice.Tree
	pace    pace
	batches atomic.Uint64
	// unsent holds refused batches, which are offered again so that the cores
	// go to the store and not to making up data.
	unsent sync.Pool
}

type batch [batchKeys]lattice.Entry

func (w *busyWriter) write(ctx context.Context) {
	b, ok := w.unsent.Get().(*batch)
	if !ok {
		b = newBatch(w.batches.Add(1))
	}
	err := w.measure(ctx, time.Now(), func(ctx context.Context) error { return w.tree.SetMany(ctx, b[:]) })
	if lattice.IsRefusal(err) {
		w.unsent.Put(b)
	}
}

func newBatch(n uint64) *batch {
	ids := make([]byte, 0, batchKeys*keySize/2)
	for i := range uint64(batchKeys) {
		ids = binary.BigEndian.AppendUint64(ids, n*batchKeys+i)
	}
	keys := hex.EncodeToString(ids)
	values := make([]byte, 0, batchKeys*valueSize)
	for len(values) < cap(values) {
		values = binary.LittleEndian.AppendUint64(values, rand.Uint64())
	}
	var b batch
	for i := range b {
		b[i] = lattice.Entry{Key: keys[i*keySize:][:keySize], Value: values[i*valueSize:][:valueSize]}
	}
	return &b
}

// quietWriter sets one small key at a time.
type quietWriter struct {
	meter
	tree *lattice.Tree
	pace pace
	keys atomic.Uint64
}

// write counts its latency from when it was due, so that time spent waiting
// for a core is included.
func (w *quietWriter) write(ctx context.Context, due time.Time) {
	key := fmt.Sprintf("%0*d", keySize, w.keys.Add(1))
	_ = w.measure(ctx, due, func(ctx context.Context) error { return w.tree.Set(ctx, key, make([]byte, valueSize)) })
}
