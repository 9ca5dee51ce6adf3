package client

import (
	"container/list"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/lattice-kv/lattice"
)

// A pacer keeps the pace of each tree that is being written to or is under pressure, and holds writes to it.
type pacer struct {
	closed <-chan struct{}

	mu      sync.Mutex
	lanes   map[string]*lane
	sweepAt int // the number of lanes at which the stale are dropped
	// changed, if it is set, is told of each change of state that is heard. It must not block.
	changed func(tree string, previous, state lattice.State)
}

type lane struct {
	pace
	waiting list.List // of chan struct{}, each closed when it is its write's turn
}

func (p *pacer) init(closed <-chan struct{}) { p.closed, p.lanes = closed, map[string]*lane{} }

func (p *pacer) laneLocked(tree string, now time.Time) *lane {
	l := p.lanes[tree]
	if l == nil {
		if len(p.lanes) >= p.sweepAt {
			p.sweepLocked(now)
		}
		l = new(lane)
		p.lanes[tree] = l
	}
	return l
}

func (p *pacer) sweepLocked(now time.Time) {
	for tree, l := range p.lanes {
		if l.wear(now); l.idle() {
			delete(p.lanes, tree)
		}
	}
	p.sweepAt = 2*len(p.lanes) + 64
}

// enter waits for a write's turn, or refuses it if that has not come by some time. Leave must follow.
func (p *pacer) enter(ctx context.Context, tree string, now, by time.Time) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	l := p.laneLocked(tree, now)
	if l.wear(now); l.hasRoom() && l.waiting.Len() == 0 {
		l.inFlight++
	} else if err := p.queueLocked(ctx, tree, l, now, by); err != nil {
		return err
	}
	// It waits out a pause in its place in the window, so that nothing has to wake the queue.
	if pause := l.resume.Sub(now); pause > 0 && l.resume.Before(by) {
		if err := p.waitLocked(ctx, nil, l.resume); err != nil {
			l.release()
			return err
		}
	}
	return nil
}

func (p *pacer) queueLocked(ctx context.Context, tree string, l *lane, since, by time.Time) error {
	// Like the library, it would sooner refuse than let a deadline pass.
	if deadline, ok := ctx.Deadline(); ok && deadline.Before(by) {
		if l.hopeless(l.waiting.Len()) {
			return crowdedOut(tree, 0)
		}
		by = deadline.Add(-deadline.Sub(since) / 10)
	}
	turn := make(chan struct{})
	place := l.waiting.PushBack(turn)
	err := p.waitLocked(ctx, turn, by)
	select {
	case <-turn:
		if err != nil {
			l.release()
		}
		return err
	default:
	}
	if l.waiting.Remove(place); err != nil {
		return err
	}
	return crowdedOut(tree, time.Since(since))
}

func crowdedOut(tree string, waited time.Duration) error {
	return &lattice.SaturatedError{
		Tree: tree, Source: lattice.SourceQueue, Cause: lattice.CauseAdmissionDepth,
		Waited: waited, InQueue: waited, RetryAfter: jitter(maxPause),
	}
}

func (p *pacer) waitLocked(ctx context.Context, turn <-chan struct{}, until time.Time) error {
	p.mu.Unlock()
	defer p.mu.Lock()
	select {
	case <-turn:
	case <-time.After(time.Until(until)):
	case <-ctx.Done():
	case <-p.closed:
		return lattice.ErrClosed
	}
	return ctx.Err()
}

// release gives up a place in the window, and fills that from the queue.
func (l *lane) release() {
	for l.inFlight--; l.hasRoom() && l.waiting.Len() > 0; l.inFlight++ {
		close(l.waiting.Remove(l.waiting.Front()).(chan struct{}))
	}
}

// leave ends a write, which either failed or was told its tree's state.
func (p *pacer) leave(tree string, state lattice.State, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	l := p.lanes[tree]
	previous := l.state
	if err != nil {
		if hint, ok := lattice.RetryAfter(err); ok {
			l.refused(stateBehind(err, l.state), hint, time.Now())
		}
	} else if state != lattice.Healthy || l.state != lattice.Healthy || l.window > 0 {
		l.accepted(state, time.Now())
	}
	l.release()
	p.tellLocked(tree, previous, l.state)
}

// stateBehind returns the state that a refusal shows its tree to be in.
func stateBehind(refusal error, known lattice.State) lattice.State {
	e, ok := errors.AsType[*lattice.SaturatedError](refusal)
	switch {
	case !ok:
		return known
	case e.Source == lattice.SourceGate:
		return lattice.Saturated
	}
	return max(known, lattice.Throttled)
}

// hear takes in a tree's state from anything but a write.
func (p *pacer) hear(tree string, state lattice.State) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if l := p.lanes[tree]; state == lattice.Healthy && (l == nil || l.state == state) {
		return
	}
	now := time.Now()
	l := p.laneLocked(tree, now)
	p.tellLocked(tree, l.state, state)
	l.state, l.heard = state, now
}

func (p *pacer) tellLocked(tree string, previous, state lattice.State) {
	if p.changed != nil && state != previous {
		p.changed(tree, previous, state)
	}
}

func (p *pacer) state(tree string) lattice.State {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.stateLocked(tree)
}

// unhindered reports whether a tree is Healthy, and has its whole window.
func (p *pacer) unhindered(tree string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	l := p.lanes[tree]
	return l == nil || p.stateLocked(tree) == lattice.Healthy && l.window == 0
}

func (p *pacer) stateLocked(tree string) lattice.State {
	l := p.lanes[tree]
	if l == nil || l.state == lattice.Healthy {
		return lattice.Healthy
	}
	previous := l.state
	l.wear(time.Now())
	p.tellLocked(tree, previous, l.state)
	return l.state
}

func (p *pacer) worst() (worst lattice.State) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for tree := range p.lanes {
		worst = max(worst, p.stateLocked(tree))
	}
	return worst
}

func (p *pacer) onChange(changed func(tree string, previous, state lattice.State)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.changed = changed
}
