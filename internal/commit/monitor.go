package commit

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/lattice-kv/lattice/internal/saturation"
)

// signal is the health of the log, which every tree shares.
type signal struct {
	log     saturation.Inputs
	verdict saturation.Verdict
}

// monitor is the monitor's goroutine. It samples the signal, and ends the waits
// that have run out of time.
func (p *Pipeline) monitor(ctx context.Context) {
	// It wakes at least this often, so that it learns of a wait before the end.
	period := min(markerDelay, p.cfg.DispatchTimeout, p.cfg.WaitBudget, p.cfg.CallBudget)
	// With the signal off, sampling still lets go of idle trees.
	interval := p.cfg.SampleInterval
	if interval == Never {
		interval = time.Second
	}
	timer := time.NewTimer(0)
	defer timer.Stop()
	for sampleAt := interval; ; {
		select {
		case <-timer.C:
		case <-ctx.Done():
			return
		}
		p.mu.Lock()
		now := p.now()
		timedOut, timeoutAt := p.checkAppendLocked(now)
		expiryAt := p.expireLocked(now)
		if now >= sampleAt {
			p.sampleLocked(now)
			sampleAt = now + interval
		}
		p.wakeLocked() // A marker or a seal may be due.
		p.mu.Unlock()

		if timedOut {
			p.cfg.Logger.Warn("the log is not answering", "timeout", p.cfg.DispatchTimeout)
		}
		timer.Reset(max(min(now+period, sampleAt, timeoutAt, expiryAt)-now, time.Millisecond))
	}
}

// checkAppendLocked gives up on an append that has outlasted DispatchTimeout.
// Otherwise it returns when that will be.
func (p *Pipeline) checkAppendLocked(now time.Duration) (timedOut bool, next time.Duration) {
	if !p.flight.appending || p.signal.log.TimedOut || p.signal.log.Failing {
		return false, Never
	}
	if at := p.flight.since + p.cfg.DispatchTimeout; now < at {
		return false, at
	}
	p.signal.log.TimedOut = true
	p.classifyLocked(now)
	p.flight.abandonAll(fmt.Errorf("the log did not answer in %v", p.cfg.DispatchTimeout))
	return true, Never
}

func (p *Pipeline) appendFailed(err error) {
	p.mu.Lock()
	first := !p.signal.log.Failing
	p.signal.log.Failing = true
	p.classifyLocked(p.now())
	p.flight.abandonAll(err)
	p.mu.Unlock()
	if first {
		p.cfg.Logger.Error("cannot append to the log; retrying until it works", "error", err)
	}
}

// appendWorkedLocked reports whether the log had been failing or timing out.
func (p *Pipeline) appendWorkedLocked() (recovered bool) {
	if p.signal.log == (saturation.Inputs{}) {
		return false
	}
	p.signal.log = saturation.Inputs{}
	p.classifyLocked(p.now())
	return true
}

// gateShutLocked reports whether writes are waiting for the log to work again,
// and not merely for their turn.
func (p *Pipeline) gateShutLocked() bool {
	return p.signal.verdict.State == saturation.Saturated
}

// expireLocked refuses the queued writes whose budgets are spent, and returns
// when the next one will be.
func (p *Pipeline) expireLocked(now time.Duration) (next time.Duration) {
	expire := func(source Source, budget time.Duration) time.Duration {
		oldest, ok := p.queue.Expire(now-budget, func(r *request) { p.answerQueuedLocked(r, p.refusalLocked(r, source, now)) })
		if !ok {
			return Never
		}
		return oldest + budget
	}
	next = Never
	if p.gateShutLocked() {
		if next = p.signal.verdict.Since + p.cfg.WaitBudget; now >= next {
			next = expire(SourceGate, p.cfg.WaitBudget)
		}
	}
	return min(next, expire(SourceCallBudget, p.cfg.CallBudget))
}

func (p *Pipeline) classifyLocked(now time.Duration) {
	if p.cfg.SampleInterval != Never {
		p.signal.verdict = p.cfg.Saturation.Classify(p.signal.log, p.signal.verdict, now)
		p.state.Store(int32(p.signal.verdict.State))
	}
}

// sampleLocked classifies the trees that have had writes lately. The rest are
// Healthy and cost nothing.
func (p *Pipeline) sampleLocked(now time.Duration) {
	p.classifyLocked(now)
	p.trees.busy = slices.DeleteFunc(p.trees.busy, func(t *tree) bool {
		if depth := p.queue.Depth(&t.lane, now); p.cfg.SampleInterval != Never {
			t.verdict = p.cfg.Saturation.Classify(saturation.Inputs{Depth: depth}, t.verdict, now)
			t.state.Store(int32(t.verdict.State))
		}
		inFlight := p.flight.appending && t.takenAt >= p.flight.since
		if inFlight || !t.lane.Idle() || t.verdict.State != saturation.Healthy {
			return false
		}
		p.trees.restLocked(t)
		return true
	})
}
