package commit

import (
	"math"
	"sync/atomic"
	"time"

	"github.com/lattice-kv/lattice/internal/durable"
	"github.com/lattice-kv/lattice/internal/store"
	"github.com/lattice-kv/lattice/wal"
)

// materialiser is how the committer and the materialiser's goroutine meet.
type materialiser struct {
	work     chan struct{} // gets a value for each seal
	finished chan struct{} // has a value after each arena is done with
	errands  chan func()   // are run between arenas
	quit     chan struct{}
	pending  atomic.Int32  // arenas sealed and not yet done with
	written  atomic.Uint64 // a float64: the fraction of the sealed arena
	keep     atomic.Uint64 // the wal.Position that the durable pin keeps
	// When it was given the sealed arena, and when it last got further with it.
	askedAt, movedAt atomic.Int64
}

func (m *materialiser) init() {
	m.work, m.finished, m.quit = make(chan struct{}, 1), make(chan struct{}, 1), make(chan struct{})
	m.errands = make(chan func())
}

func (m *materialiser) fraction() float64     { return math.Float64frombits(m.written.Load()) }
func (m *materialiser) setFraction(f float64) { m.written.Store(math.Float64bits(f)) }

// request asks for the sealed arena to be materialised.
func (m *materialiser) request(now time.Duration) {
	m.askedAt.Store(int64(now))
	m.movedAt.Store(int64(now))
	m.pending.Add(1)
	m.work <- struct{}{}
}

// lag returns how long it has had the sealed arena or else, for a tree that is not
// to blame for that, how long it has stood still.
func (m *materialiser) lag(toBlame bool, now time.Duration) time.Duration {
	switch {
	case m.pending.Load() == 0:
		return 0
	case toBlame:
		return now - time.Duration(m.askedAt.Load())
	}
	return now - time.Duration(m.movedAt.Load())
}

// materialise is the materialiser's goroutine.
func (p *Pipeline) materialise() {
	m, tick := &p.materialiser, time.NewTicker(sweepInterval)
	defer tick.Stop()
	for ; ; p.sweep() {
		select {
		case <-m.work:
		case errand := <-m.errands:
			errand()
			continue
		case <-tick.C:
			continue
		case <-m.quit:
			return
		}
		if !p.materialiseSealed() {
			return
		}
		p.nudge()
		p.trim()
		m.pending.Add(-1)
		select {
		case m.finished <- struct{}{}:
		default:
		}
	}
}

const (
	sweepInterval = time.Second
	// sweepsPerArena is how many steps come before an arena that is waiting. With two,
	// the busiest store is at most half expired entries.
	sweepsPerArena = 2
)

// sweep deletes from the tables what can no longer be read.
func (p *Pipeline) sweep() {
	p.sweepBy(p.cfg.Store.Sweep, "cannot remove expired entries from the tables")
	p.sweepBy(func() (bool, error) { return p.cfg.Store.SweepOrphans(p.outwaitFlight) },
		"cannot remove the contents of deleted sets and maps from the tables")
}

// sweepBy takes steps until there are no more, or there is an arena to write.
func (p *Pipeline) sweepBy(step func() (more bool, _ error), warning string) {
	for steps := 0; steps < sweepsPerArena || len(p.materialiser.work) == 0; steps++ {
		if p.isStopping() {
			return
		}
		more, err := step()
		if err != nil && !p.isStopping() {
			p.cfg.Logger.Warn(warning, "error", err)
		}
		if !more || err != nil {
			return
		}
	}
}

// flightPatience is short because a part-written batch may be waiting for the materialiser.
const flightPatience = 250 * time.Millisecond

// outwaitFlight waits until every write that the committer has begun is published or
// abandoned, and reports false if it gave up first.
func (p *Pipeline) outwaitFlight() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	giveUp, record := p.now()+flightPatience, p.flight.record
	outwait := func(busy func() bool) bool {
		for busy() {
			if p.closed || p.now() >= giveUp {
				return false
			}
			p.mu.Unlock()
			time.Sleep(time.Millisecond)
			p.mu.Lock()
		}
		return true
	}
	if !outwait(func() bool { return p.flight.partWrittenBy(record) }) {
		return false
	}
	record = p.flight.record // Their last parts are in this one at the latest.
	return outwait(func() bool { return p.aloftLocked(record) })
}

// partWrittenBy reports whether a batch that began in some record or before it is unfinished.
func (f *flight) partWrittenBy(record wal.Position) bool {
	for _, first := range f.fragmented {
		if first <= record {
			return true
		}
	}
	return false
}

// materialiseSealed tries until it succeeds, and reports false if told to quit first.
func (p *Pipeline) materialiseSealed() bool {
	m := &p.materialiser
	progress := func(fraction float64) {
		if fraction > m.fraction() {
			m.setFraction(fraction)
			m.movedAt.Store(int64(p.now()))
			p.nudge()
		}
	}
	for pause := durable.Backoff(0); ; pause = durable.Backoff(pause) {
		var pin store.Pin
		err := p.timePin(func() (err error) {
			pin, err = p.usage.Materialise(progress)
			return err
		})
		if err == nil {
			m.keep.Store(uint64(pin.Keep))
			return true
		}
		select {
		case <-m.quit:
			return false
		case <-time.After(pause):
			p.cfg.Logger.Warn("cannot write recent writes to tables; they are safe in the log", "error", err)
		}
	}
}

// timePin times one attempt to write tables and their pin.
func (p *Pipeline) timePin(write func() error) error {
	s := &p.signal
	p.mu.Lock()
	s.pin.Begin(p.now())
	p.mu.Unlock()
	err := write()
	p.mu.Lock()
	defer p.mu.Unlock()
	if s.pinErr = err; err != nil {
		s.pin.Fail(1)
	} else {
		s.pin.Succeed(p.now())
	}
	return err
}
