package admit

import "time"

// Offer adds a ticket to a lane, and reports whether it did. It refuses a
// ticket that would wait longer than its patience, or for which there is no
// room. A lane that is not the longest gets room at the longest one's expense:
// that lane's newest tickets are removed and passed to evicted.
func (q *Queue[W]) Offer(t *Ticket[W], l *Lane[W], now, patience time.Duration, evicted func(W)) bool {
	if l.count >= q.limits.LaneCount || q.Wait(l, t.Cost, now) > patience || !q.makeRoom(t, l, evicted) {
		l.peak.refused = true
		return false
	}
	q.push(t, l, now)
	return true
}

func (q *Queue[W]) makeRoom(t *Ticket[W], l *Lane[W], evicted func(W)) bool {
	for {
		var (
			size       func(*Lane[W]) int64
			own, total int64
		)
		switch {
		case q.count >= q.limits.Count:
			size, own, total = func(l *Lane[W]) int64 { return int64(l.count) }, int64(l.count+1), int64(q.count)
		case q.bytes-q.credit+q.charge(t.Cost) > q.limits.Bytes:
			size, own, total = func(l *Lane[W]) int64 { return l.bytes }, l.bytes+t.Cost, q.bytes
		default:
			return true
		}
		// Testing against the mean turns a flood away without a search.
		if !l.Idle() && own > total/int64(len(q.lanes)) {
			return false
		}
		longest := q.lanes[0]
		for _, other := range q.lanes {
			if size(other) > size(longest) {
				longest = other
			}
		}
		if size(longest) <= own {
			return false
		}
		victim := longest.tail
		longest.peak.refused = true
		q.Remove(victim)
		evicted(victim.Write)
	}
}

// charge returns what a ticket counts for against the limit on bytes. One that
// would take most of it passes on credit, so that it neither can never fit nor
// keeps every other lane out.
func (q *Queue[W]) charge(cost int64) int64 { return min(cost, q.limits.Bytes/4*3) }

// Wait predicts how long a ticket added to the lane would wait for its turn.
func (q *Queue[W]) Wait(l *Lane[W], cost int64, now time.Duration) (wait time.Duration) {
	// With no room, the wait for some may well last as long again.
	if q.held && !q.quiet(l, l.bytes+cost) {
		wait = max(now-q.roomAt, 1)
	}
	if l.Idle() {
		return wait
	}
	// A quiet lane goes in the next group, however slowly the others drain.
	if l.bytes > minGroupBytes || !q.quiet(l, l.bytes) {
		// While this lane empties, each other one is served as much, if it has it.
		wait = max(wait, q.meter.time(min(l.bytes*int64(len(q.lanes)), q.bytes)))
	}
	// A head that has waited longer than any healthy append shows a stall that
	// the meter has yet to measure.
	if waited := now - l.head.since; waited > windowTime {
		wait = max(wait, waited)
	}
	return wait
}

// windowTime is how long a wait fills a lane's admission window.
const windowTime = 250 * time.Millisecond

// load is the worst that a lane has seen over some time.
type load struct {
	count   int
	bytes   int64 // behind the head
	refused bool
}

// Depth returns the greatest use of the lane's admission window since the last
// call, where 1 is all of it. The window is the lane's limit on tickets, its
// share of the limit on bytes, and windowTime of waiting, whichever fills first.
func (q *Queue[W]) Depth(l *Lane[W], now time.Duration) float64 {
	peak := l.peak
	l.peak = load{count: l.count}
	if peak.refused {
		return 1
	}
	wait := q.Wait(l, 0, now)
	if !l.Idle() {
		wait = max(wait, now-l.head.since)
	}
	return min(1, max(
		float64(peak.count)/float64(q.limits.LaneCount),
		float64(peak.bytes)*float64(max(len(q.lanes), 1))/float64(q.limits.Bytes),
		float64(wait)/float64(windowTime),
	))
}
