// Package commit is the write path: admit, sequence, log, acknowledge.
//
// Callers queue in Submit. One goroutine, the committer, takes a group from the
// queue, sequences it, appends it to the log, shows it to readers and answers
// its callers. A second materialises sealed arenas. A third, the monitor, keeps
// time for everyone, so that a write needs no timer of its own.
package commit

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lattice-kv/lattice/internal/admit"
	"github.com/lattice-kv/lattice/internal/batch"
	"github.com/lattice-kv/lattice/internal/saturation"
	"github.com/lattice-kv/lattice/internal/store"
	"github.com/lattice-kv/lattice/wal"
)

// Config configures a Pipeline. A duration that never ends is Never.
type Config struct {
	Log    wal.Log
	Store  *store.Store
	Logger *slog.Logger

	ArenaBytes        int64
	QueueBytes        int64
	MaxPendingBatches int

	DispatchTimeout time.Duration
	WaitBudget      time.Duration
	CallBudget      time.Duration
	NoWait          bool // for every write

	Saturation     saturation.Config
	SampleInterval time.Duration // Never: every tree is always Healthy
}

// Never is longer than any process runs, and safe to add to a time.
const Never = 100 * 365 * 24 * time.Hour

// A Pipeline takes writes to the log and the store.
type Pipeline struct {
	cfg   Config
	epoch time.Time

	mu       sync.Mutex // never held during I/O
	queue    *admit.Queue[*request]
	trees    registry
	flight   flight
	signal   signal
	sleeping bool // the committer is waiting for wake
	closed   bool

	// copying is held while the committer reads callers' memory. It is taken
	// under mu, so a caller that has left under mu need only wait for it.
	copying sync.Mutex

	committer    committer
	materialiser materialiser

	state       atomic.Int32  // the saturation.State that applies to every tree
	wake        chan struct{} // for the committer
	stopping    chan struct{} // closed with closed
	stopMonitor context.CancelFunc
	done        chan struct{} // closed when the committer has finished
	closeErr    error
	background  sync.WaitGroup
}

// Start replays the log into the store from its pin, and starts taking writes.
func Start(cfg Config, pin store.Pin) (*Pipeline, error) {
	p := &Pipeline{
		cfg:   cfg,
		epoch: time.Now(),
		queue: admit.NewQueue[*request](admit.Limits{
			Bytes:     cfg.QueueBytes,
			Count:     max(4*cfg.MaxPendingBatches, 16<<10),
			LaneCount: cfg.MaxPendingBatches,
			Reserve:   cfg.ArenaBytes / 8,
		}),
		wake:     make(chan struct{}, 1),
		stopping: make(chan struct{}),
		done:     make(chan struct{}),
	}
	p.flight.fragmented = make(map[*request]wal.Position)
	p.committer.init(cfg.ArenaBytes)
	p.materialiser.init()
	if err := p.replay(pin); err != nil {
		return nil, fmt.Errorf("replaying the log from record %d, as %s directs: %w", pin.Keep, cfg.Store.Manifest(), err)
	}
	if err := p.trees.load(cfg.Store); err != nil {
		return nil, err
	}
	cfg.Store.Start()

	var monitoring context.Context
	monitoring, p.stopMonitor = context.WithCancel(context.Background())
	p.background.Go(func() { p.monitor(monitoring) })
	p.background.Go(p.materialise)
	go p.commit()
	return p, nil
}

// now reads the monotonic clock.
func (p *Pipeline) now() time.Duration { return time.Since(p.epoch) }

// QueuedBytes returns the cost of the writes that are not yet sequenced.
func (p *Pipeline) QueuedBytes() int64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.queue.Bytes()
}

// wakeLocked has the committer look for work, if it is not doing so already.
func (p *Pipeline) wakeLocked() {
	if p.sleeping {
		p.sleeping = false
		p.wake <- struct{}{}
	}
}

func (p *Pipeline) nudge() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.wakeLocked()
}

// A Write is one batch for one tree.
type Write struct {
	// Op is the batch, unless Ops is set. The ops' trees are filled in.
	Op  batch.Op
	Ops batch.Ops
	// Cost is the batch.Cost of all of it.
	Cost   int64
	Effect Effect
	NoWait bool
}

// Effect is what a write does to the existence of its tree.
type Effect uint8

// The effects.
const (
	Keeps Effect = iota
	Creates
	Drops
)
