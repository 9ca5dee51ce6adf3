package commit

import (
	"context"
	"time"

	"github.com/lattice-kv/lattice/internal/admit"
)

// An alarm wakes the monitor. It is guarded by the pipeline's mutex.
type alarm struct {
	timer *time.Timer
	at    time.Duration
}

// setLocked has the monitor wake by some time.
func (a *alarm) setLocked(at, now time.Duration) {
	if at < a.at {
		a.at = at
		a.timer.Reset(at - now)
	}
}

// monitor is the monitor's goroutine. It samples the signal, and ends the waits
// that have run out of time.
func (p *Pipeline) monitor(ctx context.Context) {
	defer p.alarm.timer.Stop()
	// With the signal off, sampling still lets go of idle trees.
	interval := p.cfg.SampleInterval
	if interval == Never {
		interval = time.Second
	}
	var tickets []*admit.Ticket[*request]
	for sampleAt := interval; ; {
		select {
		case <-p.alarm.timer.C:
		case <-ctx.Done():
			return
		}
		p.mu.Lock()
		now := p.now()
		var warnings []warning
		if now >= sampleAt {
			warnings, sampleAt = p.sampleLocked(now), now+interval
		}
		timedOut, timeoutAt := p.checkAppendLocked(now)
		tickets = p.queue.Tickets(tickets[:0])
		// Looking at every ticket must stay a small part of the time.
		expiryAt := max(p.expireLocked(tickets, now), now+time.Duration(len(tickets))*2*time.Microsecond)
		clear(tickets)
		p.wakeLocked() // A marker or a seal may be due.
		p.alarm.at = Never
		p.alarm.setLocked(min(now+markerDelay, sampleAt, timeoutAt, expiryAt), now)
		p.mu.Unlock()

		if timedOut {
			p.cfg.Logger.Warn("the log is not answering")
		}
		for _, w := range warnings {
			p.cfg.Logger.Warn("consumers are falling behind", "tree", w.tree, "lag", w.lag, "holders", w.holders)
		}
	}
}

// checkAppendLocked answers the callers whose append has taken too long, and
// returns when that will next be so.
func (p *Pipeline) checkAppendLocked(now time.Duration) (timedOut bool, next time.Duration) {
	began, running := p.signal.log.Began()
	if next = Never; !running {
		return false, next
	}
	// The state changes first, so that no caller is told of a timeout and then
	// reads Healthy.
	timedOut = p.reactLocked(now)
	if at := began + p.cfg.Policy.Signal.DispatchTimeout; at > now {
		next = at
	}
	p.flight.abandonIf(func(r *request) error {
		at, cause := r.overdue(began, now)
		next = min(next, at)
		return cause
	})
	return timedOut, next
}

// expireLocked refuses the queued writes whose budgets are spent, and returns
// when the next one will be.
func (p *Pipeline) expireLocked(tickets []*admit.Ticket[*request], now time.Duration) (next time.Duration) {
	next = Never
	for _, t := range tickets {
		if end, source := t.Write.end(); now >= end {
			p.expelLocked(t.Write, source, now)
		} else {
			next = min(next, end)
		}
	}
	return next
}
