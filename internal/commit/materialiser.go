package commit

import (
	"context"
	"math"
	"sync/atomic"
	"time"

	"github.com/lattice-kv/lattice/internal/durable"
	"github.com/lattice-kv/lattice/wal"
)

// materialiser is how the committer and the materialiser's goroutine meet.
type materialiser struct {
	work     chan struct{} // gets a value for each seal
	finished chan struct{} // has a value after each arena is done with
	quit     chan struct{}
	pending  atomic.Int32  // arenas sealed and not yet done with
	written  atomic.Uint64 // a float64: the fraction of the sealed arena
	keep     atomic.Uint64 // the wal.Position that the durable pin keeps
}

func (m *materialiser) init() {
	m.work, m.finished, m.quit = make(chan struct{}, 1), make(chan struct{}, 1), make(chan struct{})
}

func (m *materialiser) fraction() float64     { return math.Float64frombits(m.written.Load()) }
func (m *materialiser) setFraction(f float64) { m.written.Store(math.Float64bits(f)) }

// request asks for the sealed arena to be materialised.
func (m *materialiser) request() {
	m.pending.Add(1)
	m.work <- struct{}{}
}

// materialise is the materialiser's goroutine.
func (p *Pipeline) materialise() {
	m := &p.materialiser
	for p.trim(); ; {
		select {
		case <-m.work:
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

// materialiseSealed tries until it succeeds, and reports false if told to quit first.
func (p *Pipeline) materialiseSealed() bool {
	m := &p.materialiser
	for pause := durable.Backoff(0); ; pause = durable.Backoff(pause) {
		pin, err := p.cfg.Store.Materialise(func(fraction float64) {
			if fraction > m.fraction() {
				m.setFraction(fraction)
				p.nudge()
			}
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

func (p *Pipeline) trim() {
	if err := p.cfg.Log.Trim(context.Background(), wal.Position(p.materialiser.keep.Load())); err != nil {
		p.cfg.Logger.Warn("cannot trim the log", "error", err)
	}
}
