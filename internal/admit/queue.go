// Package admit decides which writes may wait, which goes next, and how much
// may go. It has no clock, no lock and no I/O: times are passed in, as readings
// of a monotonic clock.
//
// Each tree has a Lane, in which its writes keep their order. Between lanes the
// one that has been served the fewest bytes goes first.
package admit

import (
	"container/heap"
	"slices"
	"time"
)

// A Ticket is a write's place in a lane. W is whatever the caller knows it by.
type Ticket[W any] struct {
	Write W
	Cost  int64

	lane       *Lane[W]
	prev, next *Ticket[W]
	left       int64         // the cost not yet taken
	round      int64         // when its first part was taken
	since      time.Duration // its arrival, or the last time a part of it was taken
}

// A Lane is the queue of one tree. The zero value is empty.
type Lane[W any] struct {
	head, tail *Ticket[W]
	count      int
	bytes      int64

	served int64 // virtual time: bytes taken, brought up to the queue's when it wakes
	index  int   // in the heap, while it has tickets

	round int64 // the round that used counts
	used  int64

	peak load // since the last Depth
}

// Idle reports whether the lane is empty.
func (l *Lane[W]) Idle() bool { return l.head == nil }

// Limits bounds a Queue.
type Limits struct {
	Bytes     int64 // cost, over all lanes; one very large ticket may exceed it
	Count     int   // tickets, over all lanes
	LaneCount int   // tickets in one lane
	// Reserve is the cost that quiet lanes may take in a round while the
	// others are held.
	Reserve int64
}

// A Queue holds the writes that are waiting to be sequenced.
type Queue[W any] struct {
	limits Limits
	lanes  laneHeap[W] // those with tickets
	count  int
	bytes  int64
	credit int64 // the part of bytes that is not charged to the limit
	served int64 // the virtual time of the last lane served
	meter  meter

	started []*Ticket[W]  // those partly taken, oldest first
	held    bool          // the last group spent the room
	roomAt  time.Duration // when there last was any

	round      int64
	roundLanes int64
	roundBytes int64
	reserve    int64 // what is left of it
}

// NewQueue returns an empty queue.
func NewQueue[W any](limits Limits) *Queue[W] {
	q := &Queue[W]{limits: limits}
	q.NewRound()
	return q
}

// Len returns the number of tickets.
func (q *Queue[W]) Len() int { return q.count }

// Bytes returns the cost of all tickets.
func (q *Queue[W]) Bytes() int64 { return q.bytes }

func (q *Queue[W]) push(t *Ticket[W], l *Lane[W], now time.Duration) {
	t.lane, t.prev, t.next, t.left, t.since = l, l.tail, nil, t.Cost, now
	if l.Idle() {
		// A lane earns no credit by being idle.
		l.head, l.served = t, max(l.served, q.served)
		heap.Push(&q.lanes, l)
	} else {
		l.tail.next = t
	}
	l.tail = t
	l.count, l.bytes = l.count+1, l.bytes+t.Cost
	q.count, q.bytes = q.count+1, q.bytes+t.Cost
	q.credit += t.Cost - q.charge(t.Cost)
	l.peak.count, l.peak.bytes = max(l.peak.count, l.count), max(l.peak.bytes, l.bytes-l.head.Cost)
}

// Remove takes a waiting ticket out of the queue.
func (q *Queue[W]) Remove(t *Ticket[W]) {
	if t.round != 0 {
		q.started = slices.DeleteFunc(q.started, func(s *Ticket[W]) bool { return s == t })
	}
	l := t.lane
	if t.prev != nil {
		t.prev.next = t.next
	} else {
		l.head = t.next
	}
	if t.next != nil {
		t.next.prev = t.prev
	} else {
		l.tail = t.prev
	}
	t.lane, t.prev, t.next = nil, nil, nil
	l.count, l.bytes = l.count-1, l.bytes-t.Cost
	q.count, q.bytes = q.count-1, q.bytes-t.Cost
	q.credit -= t.Cost - q.charge(t.Cost)
	if l.Idle() {
		heap.Remove(&q.lanes, l.index)
	}
}

// Expire removes the tickets that have got nowhere since cutoff, and passes
// them to expired. It returns the earliest such time among those left, if any.
func (q *Queue[W]) Expire(cutoff time.Duration, expired func(W)) (oldest time.Duration, ok bool) {
	var gone []*Ticket[W]
	for _, l := range q.lanes {
		// Only the head can be newer than a ticket behind it.
		for t := l.head; t != nil; t = t.next {
			if t.since <= cutoff {
				gone = append(gone, t)
				continue
			}
			if !ok || t.since < oldest {
				oldest, ok = t.since, true
			}
			if t != l.head {
				break
			}
		}
	}
	for _, t := range gone {
		t.lane.peak.refused = true
		q.Remove(t)
		expired(t.Write)
	}
	return oldest, ok
}

// laneHeap orders lanes by the service that they have had.
type laneHeap[W any] []*Lane[W]

func (h laneHeap[W]) Len() int           { return len(h) }
func (h laneHeap[W]) Less(i, j int) bool { return h[i].served < h[j].served }

func (h laneHeap[W]) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].index, h[j].index = i, j
}

func (h *laneHeap[W]) Push(x any) {
	l := x.(*Lane[W])
	l.index, *h = len(*h), append(*h, l)
}

func (h *laneHeap[W]) Pop() any {
	last := len(*h) - 1
	l := (*h)[last]
	(*h)[last], *h = nil, (*h)[:last]
	return l
}
