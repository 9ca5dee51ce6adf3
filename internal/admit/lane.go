package admit

import (
	"math"
	"time"
)

// A Ticket is a write's place in a lane. W is whatever the caller knows it by.
type Ticket[W any] struct {
	Write W
	Cost  int64
	// Shrinks says that the write takes no disk space in the long run.
	Shrinks bool

	lane       *Lane[W]
	list       *list[W]
	prev, next *Ticket[W]
	left       int64         // the cost not yet taken
	round      int64         // when its first part was taken
	since      time.Duration // when it joined its list, or a part of it was last taken
	stopped    bool          // the gate has been shut to it
	atGate     time.Duration // in earlier stays there
}

// A list is tickets in order of arrival.
type list[W any] struct {
	head, tail *Ticket[W]
	count      int
	bytes      int64
}

func (l *list[W]) push(t *Ticket[W]) {
	t.list, t.prev, t.next = l, l.tail, nil
	if l.tail == nil {
		l.head = t
	} else {
		l.tail.next = t
	}
	l.tail, l.count, l.bytes = t, l.count+1, l.bytes+t.Cost
}

func (l *list[W]) remove(t *Ticket[W]) {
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
	t.list, t.prev, t.next = nil, nil, nil
	l.count, l.bytes = l.count-1, l.bytes-t.Cost
}

// A Lane is the queue of one tree. The zero value is empty, with its gate open.
type Lane[W any] struct {
	ready  list[W] // past the gate
	parked list[W] // at the gate, or behind others that are
	gate   Gate

	served int64 // virtual time: bytes taken, brought up to the queue's when it wakes
	index  int   // in the heap, while it has tickets

	round            int64 // the round that used counts
	used, usedBefore int64

	peak    load // since the last Depth
	swamped bool
}

// Idle reports whether the lane is empty.
func (l *Lane[W]) Idle() bool { return l.Len() == 0 }

// Len returns the number of its tickets.
func (l *Lane[W]) Len() int { return l.ready.count + l.parked.count }

// Bytes returns the cost of its tickets.
func (l *Lane[W]) Bytes() int64 { return l.ready.bytes + l.parked.bytes }

// turn returns the virtual time at which the lane's next ticket, or the first
// piece of it, would be done. So a small write need not wait for a round of large
// ones. A lane with nothing past the gate comes last.
func (l *Lane[W]) turn() int64 {
	if l.ready.head == nil {
		return math.MaxInt64
	}
	return l.served + min(l.ready.head.left, minGroupBytes)
}

// laneHeap orders lanes by their turns.
type laneHeap[W any] []*Lane[W]

func (h laneHeap[W]) Len() int           { return len(h) }
func (h laneHeap[W]) Less(i, j int) bool { return h[i].turn() < h[j].turn() }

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
