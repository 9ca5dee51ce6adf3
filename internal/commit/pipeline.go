// Package commit is the write path: admit, sequence, log, acknowledge.
//
// Callers queue in Submit. One goroutine, the committer, takes a group from the
// queue, sequences it, appends it to the log, shows it to readers and answers
// its callers. A second materialises sealed arenas. A third, the monitor, keeps
// time for everyone, so that a write needs no timer of its own; it does no I/O,
// and so still speaks when the disk does not. A fourth looks after disk space, and a
// fifth settles the accounts of usage.
package commit

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lattice-kv/lattice/internal/admit"
	"github.com/lattice-kv/lattice/internal/feed"
	"github.com/lattice-kv/lattice/internal/notify"
	"github.com/lattice-kv/lattice/internal/saturation"
	"github.com/lattice-kv/lattice/internal/space"
	"github.com/lattice-kv/lattice/internal/store"
	"github.com/lattice-kv/lattice/internal/usage"
	"github.com/lattice-kv/lattice/wal"
)

// Config configures a Pipeline. A duration that never ends is Never.
type Config struct {
	Log    wal.Log
	Store  *store.Store
	Disk   *space.Keeper
	Logger *slog.Logger

	ArenaBytes     int64
	QueueBytes     int64
	RetentionBytes int64         // of log that cursors may hold
	SampleInterval time.Duration // Never: every tree is always Healthy
	Policy         *Policy       // of the trees that have none of their own
}

// A Policy is the settings that may differ from tree to tree. It is immutable.
type Policy struct {
	Signal  saturation.Config
	Budgets admit.Budgets

	MaxPendingBatches int
	Gate              bool // writes wait while the tree is Saturated
	NoWait            bool // for every write
	ReleaseBatch      int
	ThrottledPace     time.Duration
	ConsumerFreshness time.Duration // zero: every cursor is fresh
}

// Never is longer than any process runs, and safe to add to a time.
const Never = saturation.Never

// A Pipeline takes writes to the log and the store.
type Pipeline struct {
	cfg      Config
	epoch    time.Time
	requests sync.Pool
	hub      *notify.Hub
	usage    *usage.Book // its mutex is taken after mu

	mu      sync.Mutex // never held during I/O
	queue   *admit.Queue[*request]
	control admit.Lane[*request] // for changes to cursors, which no flood or gate may hold up
	admin   admit.Lane[*request] // and likewise to settings
	trees   registry
	flight  flight
	feeds   feed.Book
	signal  signal
	alarm   alarm
	writers writers
	claims  map[string]*Claim
	marks   marks

	countingBytes int64 // the cost of the writes that are waiting for a count
	sleeping      bool  // the committer is waiting for wake
	started       bool
	closed        bool

	landed     atomic.Uint64 // the wal.Position before which all records are visible
	drainArena atomic.Uint64 // the number of one in which a tenant has reached its memory limit
	flushArena atomic.Uint64 // the number of the last that Compact has waited for

	// copying is held while the committer reads callers' memory. It is taken
	// under mu, so a caller that has left under mu need only wait for it. Nobody else
	// waits for it under mu, so the committer may take mu again.
	copying sync.Mutex

	committer    committer
	materialiser materialiser
	disk         disk

	wake       chan struct{} // for the committer
	stopping   chan struct{} // closed with closed
	done       chan struct{} // closed when the committer has finished
	closeErr   error
	stopChores context.CancelFunc
	background sync.WaitGroup
}

// Start replays the log into the store from its pin, and starts taking writes.
func Start(cfg Config, pin store.Pin) (_ *Pipeline, err error) {
	p := &Pipeline{
		cfg:   cfg,
		epoch: time.Now(),
		hub:   notify.NewHub(cfg.Logger),
		queue: admit.NewQueue[*request](admit.Limits{
			Bytes:   cfg.QueueBytes,
			Count:   max(4*cfg.Policy.MaxPendingBatches, 16<<10),
			Reserve: cfg.ArenaBytes / 8,
		}),
		wake:     make(chan struct{}, 1),
		stopping: make(chan struct{}),
		done:     make(chan struct{}),
	}
	p.requests.New = func() any { return &request{answer: make(chan error, 1)} }
	p.flight.fragmented = make(map[*request]wal.Position)
	p.admin.Singly, p.claims = true, map[string]*Claim{}
	if p.usage, err = usage.Open(usage.Config{Store: cfg.Store, ArenaBytes: cfg.ArenaBytes, Crowded: p.nudge}); err != nil {
		return nil, err
	}
	p.committer.init(cfg.ArenaBytes, p.usage.NewDraft())
	p.materialiser.init()
	replayed, err := p.replay(pin)
	if err != nil {
		return nil, fmt.Errorf("replaying the log from record %d, as %s directs: %w", pin.Keep, cfg.Store.Manifest(), err)
	}
	if err := p.load(replayed); err != nil {
		return nil, err
	}
	if cfg.Store.Clock().InUse() {
		p.marks.blindUntil = p.now() + Remembered
	}
	p.landed.Store(uint64(p.committer.next))
	p.alarm.timer, p.started = time.NewTimer(0), true
	p.measureDisk()
	cfg.Store.Start()

	var chores context.Context
	chores, p.stopChores = context.WithCancel(context.Background())
	p.background.Go(func() { p.monitor(chores) })
	p.background.Go(func() { p.tendDisk(chores) })
	p.background.Go(func() { p.hub.Run(chores) })
	p.background.Go(func() { p.usage.Run(chores) })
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
