package commit

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/lattice-kv/lattice/internal/admit"
	"github.com/lattice-kv/lattice/internal/fault"
	"github.com/lattice-kv/lattice/internal/saturation"
)

// A Refusal is a write turned away for pressure. It has the fields of
// lattice.SaturatedError, which documents them.
type Refusal struct {
	Tree            string
	Source          admit.Source
	Cause           saturation.Cause
	Waited          time.Duration
	RetryAfter      time.Duration
	AtGate, InQueue time.Duration
}

func (*Refusal) Error() string { return fault.ErrSaturated.Error() }

// refuseLocked counts and explains the refusal of a request.
func (p *Pipeline) refuseLocked(r *request, source admit.Source, now time.Duration) error {
	t := r.tree
	if t.exists.Load() {
		t.counts.Refused[source]++
	} else {
		p.trees.unnamed.counts.Refused[source]++ // The name may soon be forgotten.
	}
	e := &Refusal{Tree: r.handle.Name, Source: source, Cause: saturation.CauseAdmissionDepth, Waited: max(now-r.call.Arrived, 0)}
	e.AtGate = min(max(r.ticket.AtGate(now), 0), e.Waited)
	e.InQueue = e.Waited - e.AtGate

	// A queue drains at a measured rate. An outage may well last as long again.
	hint := max(p.queue.Wait(&t.lane, r.load().cost, now), e.Waited) / 2
	switch v := &t.verdict; {
	case v.State == saturation.Saturated:
		e.Cause, hint = v.Cause, max(now-v.Since, 100*time.Millisecond)
	case t.lane.Gate() == admit.ShutToGrowth: // The signal is off.
		e.Cause, hint = saturation.CauseDiskSpace, time.Second
	case t.lane.Swamped() && r.call.Deadline != Never:
		hint = max(hint, t.policy.Budgets.Patience(&r.call)/2)
	}
	hint = min(max(hint, 5*time.Millisecond), 5*time.Second)
	e.RetryAfter = hint/2 + jitter(hint)
	return e
}

// jitter keeps callers who were refused together from coming back together.
func jitter(upTo time.Duration) time.Duration { return rand.N(upTo) }

// expelLocked refuses a request that is in the queue.
func (p *Pipeline) expelLocked(r *request, source admit.Source, now time.Duration) {
	err := p.refuseLocked(r, source, now)
	p.queue.Refuse(&r.ticket)
	p.answerQueuedLocked(r, err)
}

// overdue returns why a sequenced request should wait no longer, or else when
// that will be.
func (r *request) overdue(appendBegan, now time.Duration) (at time.Duration, cause error) {
	if r.write.Patient {
		return Never, nil
	}
	policy := r.tree.policy
	timeout, envelope := appendBegan+policy.Signal.DispatchTimeout, policy.Budgets.EnvelopeEnd(&r.call)
	switch {
	case now >= timeout:
		return Never, fmt.Errorf("the log did not answer in %v", policy.Signal.DispatchTimeout)
	case now >= envelope:
		gate := r.ticket.AtGate(now)
		return Never, fmt.Errorf("the %v ran out: %v at the gate, %v in the queue, %v in the log",
			admit.SourceEnvelope, gate, r.receipt.Queued-gate, now-r.call.Arrived-r.receipt.Queued)
	}
	return min(timeout, envelope), nil
}
