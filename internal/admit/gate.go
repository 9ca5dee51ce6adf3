package admit

import (
	"time"

	"github.com/lattice-kv/lattice/internal/saturation"
)

// A Gate says which of a lane's tickets must wait for their tree to recover.
type Gate uint8

// The positions of a gate.
const (
	Open Gate = iota
	// ShutToNew lets the tickets that are already past it drain.
	ShutToNew
	// Shut calls those back as well, unless they are part-written.
	Shut
	// ShutToGrowth is Shut, except to tickets that shrink.
	ShutToGrowth
)

// Next returns the position that a verdict calls for. Without an enabled gate,
// only a full disk stops writes.
func (g Gate) Next(v *saturation.Verdict, enabled, saturateAtCap, diskFull bool) Gate {
	switch {
	case diskFull:
		return ShutToGrowth
	case !enabled:
		return Open
	case v.State == saturation.Saturated && v.Cause == saturation.CauseAdmissionDepth:
		return ShutToNew
	case v.State == saturation.Saturated:
		return Shut
	case v.State == saturation.Throttled && saturateAtCap && g != Open:
		return ShutToNew
	}
	return Open
}

// Stops reports whether a write that arrives now must wait at the gate.
func (g Gate) Stops(shrinks bool) bool { return g != Open && (g != ShutToGrowth || !shrinks) }

// Gate returns the position of the lane's gate.
func (l *Lane[W]) Gate() Gate { return l.gate }

// SetGate moves a lane's gate. Opening it releases nobody: Release does.
func (q *Queue[W]) SetGate(l *Lane[W], g Gate, now time.Duration) {
	if g == l.gate {
		return
	}
	if l.gate = g; g == Open {
		return
	}
	for _, t := range l.tickets(nil) {
		stays := t.list == &l.ready && (g == ShutToNew || t.left < t.Cost)
		if stays || !g.Stops(t.Shrinks) {
			q.move(t, &l.ready, now)
		} else {
			q.move(t, &l.parked, now)
			t.stopped = true
		}
	}
}

// Release lets up to n of the tickets that were stopped through an open gate,
// oldest first. Those that only came to stand behind them follow freely.
func (q *Queue[W]) Release(l *Lane[W], n int, now time.Duration) {
	for t := l.parked.head; t != nil && l.gate == Open && (n > 0 || !t.stopped); t = l.parked.head {
		if t.stopped {
			n--
		}
		q.move(t, &l.ready, now)
	}
}

// Parked reports whether the lane has tickets that Release has yet to let through.
func (l *Lane[W]) Parked() bool { return l.parked.count > 0 }

// move sends a ticket to the end of a list. If that is its own, its clock runs on.
func (q *Queue[W]) move(t *Ticket[W], to *list[W], now time.Duration) {
	if t.list == to {
		now = t.since
	} else if to == &t.lane.ready {
		t.atGate += now - t.since
	}
	q.leave(t)
	q.join(t, to, now)
}

// StoppedAt returns when a ticket came to its gate, if it is there and that is shut.
func (t *Ticket[W]) StoppedAt() (at time.Duration, stopped bool) {
	return t.since, t.list == &t.lane.parked && t.lane.gate != Open
}

// AtGate returns the time that a ticket has spent at its gate.
func (t *Ticket[W]) AtGate(now time.Duration) time.Duration {
	if t.list != nil && t.list == &t.lane.parked {
		return t.atGate + now - t.since
	}
	return t.atGate
}
