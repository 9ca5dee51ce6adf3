package main

import (
	"context"
	"sync"
	"time"
)

const (
	// callDeadline is how long a call has, from when it was due to be sent.
	callDeadline = time.Second

	// deadlineStep is how finely contexts' deadlines are cut. The calls of one
	// step share a context, which would otherwise cost more than a refusal.
	deadlineStep = time.Millisecond

	// The pacer sleeps long enough to cost little, and briefly enough to notice
	// that the load has ended.
	shortestNap = 250 * time.Microsecond
	longestNap  = 10 * time.Millisecond
)

// openLoop starts calls on a fixed schedule, whatever became of earlier ones.
type openLoop struct {
	perSecond float64
	write     func(ctx context.Context, index int64) error

	idle    chan call // received from by the workers that have no call
	workers sync.WaitGroup
	tally   *tally
}

// call is one write of an openLoop.
type call struct {
	ctx   context.Context
	index int64
	due   time.Time
}

// newOpenLoop returns a loop whose calls are counted in lanes, by laneOf.
func newOpenLoop(perSecond float64, lanes int, write func(context.Context, int64) error) *openLoop {
	return &openLoop{perSecond: perSecond, write: write, idle: make(chan call), tally: newTally(lanes)}
}

// laneOf deals calls to lanes equally. Each round begins at a different lane,
// so that none is always first in a burst or in step with the store's syncs.
func laneOf(index int64, lanes int) int {
	n := uint64(lanes)
	return int((uint64(index)%n + mix(uint64(index)/n)%n) % n)
}

// send starts calls until ctx ends. It does not wait for them.
func (l *openLoop) send(ctx context.Context) {
	defer close(l.idle)
	start := time.Now()
	l.tally.open(start)
	var next call
	var expiry time.Time
	for next.due = start; ctx.Err() == nil; {
		if wait := time.Until(next.due); wait > 0 {
			time.Sleep(min(max(wait, shortestNap), longestNap))
			continue
		}
		if deadline := next.due.Add(callDeadline); deadline.After(expiry) {
			expiry = deadline.Add(deadlineStep)
			next.ctx = expiringAt(expiry)
		}
		l.dispatch(next)
		next.index++
		next.due = start.Add(time.Duration(float64(next.index) / l.perSecond * float64(time.Second)))
	}
	l.tally.close(next.index)
}

func expiringAt(deadline time.Time) context.Context {
	ctx, cancel := context.WithDeadline(context.Background(), deadline)
	_ = cancel // no one call owns the context, and its deadline releases it
	return ctx
}

// dispatch never waits. Workers are kept, because a new goroutine has to grow
// its stack on its way into the store.
func (l *openLoop) dispatch(c call) {
	select {
	case l.idle <- c:
	default:
		l.hire(c)
	}
}

func (l *openLoop) hire(first call) {
	l.workers.Go(func() {
		for c, ok := first, true; ok; c, ok = <-l.idle {
			l.tally.begin(c)
			l.tally.end(c, l.write(c.ctx, c.index))
		}
	})
}

// finish follows send. It waits until every call has returned or is past its
// deadline, and leaves behind those that are stuck.
func (l *openLoop) finish() (outcome, error) {
	returned := make(chan struct{})
	go func() {
		l.workers.Wait()
		close(returned)
	}()
	select {
	case <-returned:
	case <-time.After(time.Until(l.tally.stoppedAt().Add(callDeadline))):
	}
	return l.tally.outcome()
}
