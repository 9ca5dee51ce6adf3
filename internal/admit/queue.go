// Package admit decides which writes may wait, which goes next, and how much
// may go. It has no clock, no lock and no I/O: times are passed in, as readings
// of a monotonic clock.
//
// Each tree has a Lane, in which its writes pass a Gate and keep their order.
// The lanes of a tenant are one Party. The party that will have been served the
// fewest bytes goes first, and within it the lane that will have.
package admit

import (
	"iter"
	"slices"
	"time"
)

// Limits bounds a Queue.
type Limits struct {
	Bytes int64 // cost, over all lanes; one very large ticket may exceed it
	Count int   // tickets, over all lanes
	// Reserve is the cost that quiet lanes may take in a round while the
	// others are held.
	Reserve int64
}

// A Queue holds the writes that are waiting to be sequenced.
type Queue[W any] struct {
	limits  Limits
	parties rota[*Party[W]]
	count   int
	ready   int // of count, those past their gates
	bytes   int64
	credit  int64 // the part of bytes that is not charged to the limit
	meter   meter

	started []*Ticket[W]  // those partly taken, oldest first
	held    bool          // the last group spent the room
	roomAt  time.Duration // when there last was any

	round   int64
	reserve int64 // what is left of it
}

// NewQueue returns an empty queue.
func NewQueue[W any](limits Limits) *Queue[W] {
	q := &Queue[W]{limits: limits}
	q.NewRound()
	return q
}

// Len returns the number of tickets.
func (q *Queue[W]) Len() int { return q.count }

// Ready returns the number of tickets that are past their gates.
func (q *Queue[W]) Ready() int { return q.ready }

// Bytes returns the cost of all tickets.
func (q *Queue[W]) Bytes() int64 { return q.bytes }

// Tickets appends every ticket to a slice.
func (q *Queue[W]) Tickets(all []*Ticket[W]) []*Ticket[W] {
	for l := range q.lanes() {
		all = l.tickets(all)
	}
	return all
}

// lanes yields those that have tickets.
func (q *Queue[W]) lanes() iter.Seq[*Lane[W]] {
	return func(yield func(*Lane[W]) bool) {
		for _, p := range q.parties.places {
			for _, l := range p.of.lanes.places {
				if !yield(l.of) {
					return
				}
			}
		}
	}
}

func (l *Lane[W]) tickets(all []*Ticket[W]) []*Ticket[W] {
	for _, t := range []*Ticket[W]{l.ready.head, l.parked.head} {
		for ; t != nil; t = t.next {
			all = append(all, t)
		}
	}
	return all
}

// join puts a ticket at the end of one of its lane's lists.
func (q *Queue[W]) join(t *Ticket[W], to *list[W], now time.Duration) {
	l, p := t.lane, t.lane.party()
	to.push(t)
	t.since, p.count, p.bytes = now, p.count+1, p.bytes+t.Cost
	if to == &l.ready {
		q.ready++
		l.peak.count, l.peak.bytes = max(l.peak.count, to.count), max(l.peak.bytes, to.bytes-to.head.Cost)
	}
	if to.count == 1 {
		q.seat(l)
	}
}

// leave is the inverse of join.
func (q *Queue[W]) leave(t *Ticket[W]) {
	l, p, from := t.lane, t.lane.party(), t.list
	if l.reserver == t {
		t.eachLane(func(l *Lane[W]) { l.reserver = nil })
	}
	if from.remove(t); from == &l.ready {
		q.ready--
	}
	p.count, p.bytes = p.count-1, p.bytes-t.Cost
	q.seat(l)
}

// seat puts a lane that has changed, and its party, where they now belong.
func (q *Queue[W]) seat(l *Lane[W]) {
	p, next := l.party(), int64(noTurn)
	p.lanes.update(&l.place, l, !l.Idle(), l.next())
	if first, ok := p.lanes.first(); ok {
		next = first.next()
	}
	q.parties.update(&p.place, p, p.count > 0, next)
}

// Remove takes a waiting ticket out of the queue.
func (q *Queue[W]) Remove(t *Ticket[W]) {
	if t.round != 0 {
		q.started = slices.DeleteFunc(q.started, func(s *Ticket[W]) bool { return s == t })
		t.hold(nil)
	}
	t.visit(-1)
	q.leave(t)
	q.count, q.bytes = q.count-1, q.bytes-t.Cost
	q.credit -= t.Cost - q.charge(t.Cost)
}

// Refuse removes a ticket that has waited too long, which its lane's Depth shows.
func (q *Queue[W]) Refuse(t *Ticket[W]) {
	t.lane.refused(false)
	q.Remove(t)
}
