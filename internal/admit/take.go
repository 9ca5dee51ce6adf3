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
	var taken int64
	take := func(t *Ticket[W], cost int64) {
		if t.left == t.Cost && cost < t.Cost {
			t.round, q.started = q.round, append(q.started, t)
		}
		taken, t.left, t.since = taken+cost, t.left-cost, now
		q.serve(t.lane, cost)
		if shares = append(shares, Share[W]{t.Write, cost, t.left == 0}); t.left == 0 {
			q.Remove(t)
		}
	}

	// The log cannot be trimmed past the first part of a ticket. So one that has
	// outlasted a round gets half of each group, however many lanes there are.
	hurry := len(q.started) > 0 && q.started[0].round < q.round && room > 0
	if hurry {
		take(q.started[0], min(q.started[0].left, size/2))
	}
	for q.ready > 0 && taken < size {
		l, held := q.lanes[0], taken >= room
		if held {
			if l = q.quietLane(); l == nil {
				break
			}
		}
		t := l.ready.head
		cost := min(t.left, size-taken)
		if cost < t.left && t.Cost <= size && !hurry {
			break // It will fit a later group whole.
		}
		if held {
			q.reserve -= cost
		} else {
			q.served = max(q.served, l.served)
		}
		take(t, cost)
	}

	if q.held = taken >= room; room > 0 {
		q.roomAt = now
	}
	q.meter.observe(taken, q.ready > 0, now)
	return shares
}

// quietLane returns a lane whose next ticket may draw on the reserve, or nil.
func (q *Queue[W]) quietLane() *Lane[W] {
	for _, l := range q.lanes {
		if l.ready.head != nil && q.quiet(l, l.ready.head.left) {
			return l
		}
	}
	return nil
}
