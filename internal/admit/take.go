package admit

import "time"

// A Share is a ticket, or a part of one, chosen for a group.
type Share[W any] struct {
	Write W
	Cost  int64
	Final bool // the ticket has left the queue
}

// Take appends the next group to shares. The group costs at most size; a ticket
// that costs more is taken in parts, over several groups.
//
// Room is what the stages behind the log can take now. The group may overdraw
// it by one share. Once it is spent, only quiet lanes are served.
func (q *Queue[W]) Take(shares []Share[W], size, room int64, now time.Duration) []Share[W] {
	var (
		taken int64
		// Lanes that have had their one ticket, and those that wait for a holder.
		resting, obstructed []*Lane[W]
	)
	take := func(t *Ticket[W], cost int64) {
		if t.left == t.Cost && cost < t.Cost {
			t.round, q.started = q.round, append(q.started, t)
			t.hold(t)
		}
		taken, t.left, t.since = taken+cost, t.left-cost, now
		if l := t.lane; l.Singly {
			l.resting, resting = true, append(resting, l)
		}
		if shares = append(shares, Share[W]{t.Write, cost, t.left == 0}); t.left == 0 {
			if q.Remove(t); t.round != 0 {
				obstructed = q.wake(obstructed) // They must not lose their turn to the next holder.
			}
		} else {
			q.seat(t.lane)
		}
	}

	// The log cannot be trimmed past the first part of a ticket. So one that has
	// outlasted a round gets half of each group, however many lanes there are.
	hurry := len(q.started) > 0 && q.started[0].round < q.round && room > 0
	if hurry {
		t := q.started[0]
		q.serve(t, min(t.left, size/2), hurried)
		take(t, min(t.left, size/2))
	}
	for taken < size {
		l, how := q.nextLane(), inTurn
		if l != nil && taken >= room {
			l, how = q.quietLane(), fromReserve
		}
		if l == nil {
			break
		}
		t := l.ready.head
		cost := min(t.left, size-taken)
		if cost < t.left && t.Cost <= size && !hurry {
			break // It will fit a later group whole.
		}
		if t.obstructed(cost < t.left && t.left == t.Cost) {
			l.resting, obstructed = true, append(obstructed, l)
			q.seat(l)
			continue
		}
		q.serve(t, cost, how)
		take(t, cost)
	}
	q.wake(resting)
	q.wake(obstructed)

	if q.held = taken >= room; room > 0 {
		q.roomAt = now
	}
	q.meter.observe(taken, q.ready > 0, now)
	return shares
}

// wake ends the rest of some lanes, and returns the list emptied.
func (q *Queue[W]) wake(lanes []*Lane[W]) []*Lane[W] {
	for _, l := range lanes {
		l.resting = false
		q.seat(l)
	}
	return lanes[:0]
}

// nextLane returns the lane whose turn it is, or nil.
func (q *Queue[W]) nextLane() (l *Lane[W]) {
	if p, ok := q.parties.first(); ok {
		l, _ = p.lanes.first()
	}
	return l
}

// quietLane returns a lane whose next ticket may draw on the reserve, or nil.
func (q *Queue[W]) quietLane() *Lane[W] {
	for l := range q.lanes() {
		if l.next() != noTurn && q.quiet(l, l.ready.head.left) {
			return l
		}
	}
	return nil
}
