package admit

import "time"

// windowTime is how long a wait fills a lane's admission window.
const windowTime = 250 * time.Millisecond

// Wait predicts how long a ticket added to the lane would wait for its turn.
func (q *Queue[W]) Wait(l *Lane[W], cost int64, now time.Duration) (wait time.Duration) {
	ahead := l.ready.bytes
	if l.gate == Open {
		ahead = l.Bytes()
	}
	// With no room, the wait for some may well last as long again.
	if q.held && !q.quiet(l, ahead+cost) {
		wait = max(now-q.roomAt, 1)
	}
	// While this lane empties, each other one of its party is served as much, if it has
	// it; and each other party as much as they all are.
	ahead = min(ahead+(ahead+min(cost, minGroupBytes))*(l.width()-1), l.party().bytes)
	// A quiet lane goes in the next group, however slowly the others drain.
	if ahead > minGroupBytes || ahead > 0 && !q.quiet(l, ahead) {
		wait = max(wait, q.meter.time(min(ahead*int64(q.parties.len()), q.bytes)))
	}
	// A head that has waited longer than any healthy append shows a stall that
	// the meter has yet to measure.
	if waited := l.headWait(now); waited > windowTime {
		wait = max(wait, waited)
	}
	return wait
}

func (l *Lane[W]) headWait(now time.Duration) time.Duration {
	if l.ready.head == nil {
		return 0
	}
	return now - l.ready.head.since
}

// load is the worst that a lane has seen over some time.
type load struct {
	count             int
	bytes             int64 // behind the head
	admitted, refused int
	full              bool
}

// refused notes a refusal, unless the gate is to blame. What waits at a gate must
// not count as depth, or it could keep that gate shut.
func (l *Lane[W]) refused(full bool) {
	if l.gate == Open {
		l.peak.refused, l.peak.full = l.peak.refused+1, l.peak.full || full && !l.Parked()
	}
}

// swampedWait is all the queue that a swamped lane needs to keep the log busy.
// More would add latency, memory and work for the garbage collector.
const swampedWait = 100 * time.Millisecond

// Swamped reports whether the lane refused over three times what it let in, between
// the last two calls of Depth. Callers who stay away for half their patience when
// refused cannot keep that up, unless there are too many for the queue anyway.
func (l *Lane[W]) Swamped() bool { return l.swamped }

// Depth returns the greatest use of the lane's admission window since the last
// call, where 1 is all of it, and whether the lane has been full. The window is
// the lane's limit on tickets, its share of the limit on bytes, and windowTime of
// waiting, whichever fills first.
func (q *Queue[W]) Depth(l *Lane[W], laneCount int, now time.Duration) (depth float64, full bool) {
	// A lane that was swamped has a short queue by design, and needs a window to refill it.
	peak, swamped := l.peak, l.swamped
	l.peak, l.swamped = load{count: l.ready.count}, peak.refused > 3*peak.admitted
	if full = peak.full || peak.count >= laneCount; peak.refused > 0 || swamped || l.gate == Open && l.Parked() {
		return 1, full
	}
	return min(1, max(
		float64(peak.count)/float64(laneCount),
		float64(peak.bytes)*float64(int64(max(q.parties.len(), 1))*l.width())/float64(q.limits.Bytes),
		float64(max(q.Wait(l, 0, now), l.headWait(now)))/float64(windowTime),
	)), full
}
