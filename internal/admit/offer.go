package admit

import (
	"cmp"
	"time"
)

// Terms are the conditions on which a ticket is offered.
type Terms struct {
	Now time.Duration
	// Patience is the longest predicted wait for its turn. It does not apply at
	// a shut gate, where no prediction can be made.
	Patience time.Duration
	// Hurried says that the call has a deadline, and so would sooner be refused
	// than stand in a long queue that a flood keeps full.
	Hurried   bool
	LaneCount int // the most tickets that its lane may have
}

// Offer adds a ticket to a lane, and reports whether it did. It refuses a
// ticket that would wait longer than its patience, or for which there is no
// room. A lane that is not the longest gets room at the longest one's expense:
// that lane's newest tickets are removed and passed to evicted.
func (q *Queue[W]) Offer(t *Ticket[W], l *Lane[W], terms Terms, evicted func(W)) bool {
	t.stopped = l.gate.Stops(t.Shrinks)
	to, count, bytes := &l.ready, l.ready.count, l.ready.bytes
	if t.stopped || l.gate == Open && l.Parked() {
		to, count, bytes = &l.parked, l.Len(), l.Bytes()
	}
	if count >= terms.LaneCount {
		l.refused(true)
		return false
	}
	if terms.Hurried && l.Swamped() {
		terms.Patience = min(terms.Patience, swampedWait)
	}
	if !t.stopped && q.Wait(l, t.Cost, terms.Now) > terms.Patience {
		l.refused(false)
		return false
	}
	if !q.makeRoom(l, t.Cost, count, bytes, evicted) {
		l.refused(true)
		return false
	}
	t.lane, t.left = l, t.Cost
	t.visit(+1)
	l.peak.admitted++
	q.count, q.bytes = q.count+1, q.bytes+t.Cost
	q.credit += t.Cost - q.charge(t.Cost)
	q.join(t, to, terms.Now)
	return true
}

// makeRoom makes room for a ticket that has so many others ahead of it in its lane.
func (q *Queue[W]) makeRoom(l *Lane[W], cost int64, count int, bytes int64, evicted func(W)) bool {
	for {
		var size measure
		switch {
		case q.count >= q.limits.Count:
			size = func(count int, _ int64) int64 { return int64(count) }
		case q.bytes-q.credit+q.charge(cost) > q.limits.Bytes:
			size = func(_ int, bytes int64) int64 { return bytes }
		default:
			return true
		}
		longest := q.longerThan(l, size(count+1, bytes+cost), count > 0, size)
		// Of two large tickets the first stays, or the larger might never pass.
		if longest == nil || longest.Len() == 1 && q.charge(cost) > q.limits.Bytes/4 {
			return false
		}
		victim := cmp.Or(longest.parked.tail, longest.ready.tail)
		longest.refused(true)
		q.Remove(victim)
		evicted(victim.Write)
	}
}

// A measure picks the limit that has been reached.
type measure func(count int, bytes int64) int64

// longerThan returns the lane that must give way to one that would have some size:
// the longest of a longer party or, failing that, a longer one of its own. Testing
// against the means turns a flood away without a search.
func (q *Queue[W]) longerThan(l *Lane[W], own int64, hasTickets bool, size measure) *Lane[W] {
	ofLane := func(l *Lane[W]) int64 { return size(l.Len(), l.Bytes()) }
	ofParty := func(p *Party[W]) int64 { return size(p.count, p.bytes) }
	p := l.party()
	withOthers := own + ofParty(p) - ofLane(l)
	if !hasTickets && withOthers == own || withOthers <= size(q.count, q.bytes)/int64(q.parties.len()) {
		if longest := q.parties.longest(ofParty); ofParty(longest) > withOthers {
			return longest.lanes.longest(ofLane)
		}
	}
	if p.count > 0 && (!hasTickets || own <= ofParty(p)/int64(p.lanes.len())) {
		if longest := p.lanes.longest(ofLane); ofLane(longest) > own {
			return longest
		}
	}
	return nil
}

// charge returns what a ticket counts for against the limit on bytes. One that
// would take most of it passes on credit, so that it neither can never fit nor
// keeps every other lane out.
func (q *Queue[W]) charge(cost int64) int64 { return min(cost, q.limits.Bytes/4*3) }
