package admit

import (
	"time"

	"github.com/lattice-kv/lattice/internal/saturation"
)

// Source is the limit that refused a write.
type Source int

// The sources.
const (
	SourceGate Source = iota + 1
	SourceQueue
	SourceCallBudget
	SourceFanOut
	SourceEnvelope

	Sources = iota + 1 // one more than the greatest
)

func (s Source) String() string {
	if s < SourceGate || s >= Sources {
		return "unknown"
	}
	return [...]string{"gate", "queue", "call budget", "fan-out budget", "envelope budget"}[s-SourceGate]
}

// Budgets bound the waits of a write.
type Budgets struct{ Wait, Call, Envelope time.Duration }

// A Call is what the budgets need to know of a write.
type Call struct {
	// Since is its arrival, or the last time that a part of it went to the log.
	// So a batch that is too large for any budget passes on credit.
	Since time.Duration
	// Arrived and Deadline are when it came, and when its context ends.
	Arrived, Deadline time.Duration
	// Batch says that it has an envelope.
	Batch bool
	// NoWait says that it is let in only if no wait is foreseen.
	NoWait bool
}

// UnforeseenWait is how long a call that was not to wait may find itself queued.
const UnforeseenWait = time.Second

// Patience returns the longest predicted wait with which a call is let in. Half
// of its time is left for the append, and for error in the prediction.
func (b *Budgets) Patience(c *Call) time.Duration {
	if c.NoWait {
		return 0
	}
	return max(min(b.Call, b.EnvelopeEnd(c)-c.Since, c.Deadline-c.Arrived)/2, 1)
}

// EnvelopeEnd returns when a call's envelope is spent.
func (b *Budgets) EnvelopeEnd(c *Call) time.Duration {
	if !c.Batch {
		return saturation.Never
	}
	return c.Since + b.Envelope
}

// End folds the budgets of a queued call into one deadline, and says which set it.
// Under pressure the context narrows them: a call that is unlikely to finish in
// time is better refused than left to end with its outcome unknown.
func (b *Budgets) End(c *Call, stoppedAt time.Duration, stopped, pressure bool) (at time.Duration, source Source) {
	at, source = c.Since+b.Call, SourceCallBudget
	narrow := func(to time.Duration, s Source) {
		if to <= at {
			at, source = to, s
		}
	}
	narrow(b.EnvelopeEnd(c), SourceEnvelope)
	late := c.Deadline - (c.Deadline-c.Arrived)/8
	if c.NoWait {
		narrow(c.Since+UnforeseenWait, SourceCallBudget)
	}
	switch {
	case stopped && c.NoWait:
		narrow(stoppedAt, SourceGate)
	case stopped:
		narrow(min(stoppedAt+b.Wait, late), SourceGate)
	case pressure:
		narrow(late, SourceCallBudget)
	}
	return at, source
}
