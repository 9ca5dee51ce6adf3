// Package admit decides which writes may wait, which goes next, and how much
// may go. It has no clock, no lock and no I/O: times are passed in, as readings
// of a monotonic clock.
//
// Each tree has a Lane, in which its writes pass a Gate and keep their order.
// Between lanes the one that will have been served the fewest bytes goes first.
package admit

import (
	"container/heap"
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
	limits Limits
	lanes  laneHeap[W] // those with tickets
	count  int
	ready  int // of count, those past their gates
	bytes  int64
	credit int64 // the part of bytes that is not charged to the limit
	served int64 // the virtual time of the last lane served
	meter  meter

	started []*Ticket[W]  // those partly taken, oldest first
	held    bool          // the last group spent the room
	roomAt  time.Duration // when there last was any

	round           int64
	current, before usage // in this round and the last
	reserve         int64 // what is left of it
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
	for _, l := range q.lanes {
		all = l.tickets(all)
	}
	return all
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
	l := t.lane
	idle := l.Idle()
	to.push(t)
	t.since = now
	if to == &l.ready {
		q.ready++
		l.peak.count, l.peak.bytes = max(l.peak.count, to.count), max(l.peak.bytes, to.bytes-to.head.Cost)
	}
	woken := to == &l.ready && to.count == 1
	if woken {
		l.served = max(l.served, q.served) // A lane earns no credit by being idle.
	}
	if idle {
		heap.Push(&q.lanes, l)
	} else if woken {
		heap.Fix(&q.lanes, l.index)
	}
}

// leave is the inverse of join.
func (q *Queue[W]) leave(t *Ticket[W]) {
	l, from := t.lane, t.list
	if from.remove(t); from == &l.ready {
		q.ready--
	}
	if l.Idle() {
		heap.Remove(&q.lanes, l.index)
	} else {
		heap.Fix(&q.lanes, l.index)
	}
}

// Remove takes a waiting ticket out of the queue.
func (q *Queue[W]) Remove(t *Ticket[W]) {
	if t.round != 0 {
		q.started = slices.DeleteFunc(q.started, func(s *Ticket[W]) bool { return s == t })
	}
	q.leave(t)
	q.count, q.bytes = q.count-1, q.bytes-t.Cost
	q.credit -= t.Cost - q.charge(t.Cost)
}

// Refuse removes a ticket that has waited too long, which its lane's Depth shows.
func (q *Queue[W]) Refuse(t *Ticket[W]) {
	t.lane.refused(false)
	q.Remove(t)
}
