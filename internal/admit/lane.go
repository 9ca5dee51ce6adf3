package admit

import (
	"slices"
	"time"
)

// A Ticket is a write's place in a lane. W is whatever the caller knows it by.
type Ticket[W any] struct {
	Write W
	Cost  int64
	// Shrinks says that the write takes no disk space in the long run.
	Shrinks bool
	// Yields says that it is charged several times its cost, so that other lanes go first.
	Yields bool
	// Also is the lanes of the other trees that it writes to.
	Also []*Lane[W]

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
	// Party is set before its first use, unless it is to be a party by itself.
	Party *Party[W]
	// Singly keeps it to one ticket in each group.
	Singly bool

	ready  list[W] // past the gate
	parked list[W] // at the gate, or behind others that are
	gate   Gate

	place   place[*Lane[W]]
	resting bool // it is out of the group being taken

	// Nothing else is written to a tree between the parts of one ticket, which holds its lane.
	holder *Ticket[W]
	// No other may take hold before this one, which has been waiting for several lanes at once.
	reserver *Ticket[W]
	guests   int // tickets of other lanes that write to its tree

	peak    load // since the last Depth
	swamped bool
}

// obstructed reports whether another ticket holds one of its lanes or, if it would take hold
// of them itself, has reserved one. It then reserves them all, if it needs to and can.
func (t *Ticket[W]) obstructed(wouldHold bool) bool {
	held := t.anyLane(func(l *Lane[W]) bool { return l.holder != nil && l.holder != t })
	if !held && !wouldHold {
		return false
	}
	reserved := t.anyLane(func(l *Lane[W]) bool { return l.reserver != nil && l.reserver != t })
	if held && !reserved && len(t.Also) > 0 {
		t.eachLane(func(l *Lane[W]) { l.reserver = t })
	}
	return held || reserved
}

func (t *Ticket[W]) anyLane(is func(*Lane[W]) bool) bool {
	return is(t.lane) || slices.ContainsFunc(t.Also, is)
}

func (t *Ticket[W]) eachLane(do func(*Lane[W])) {
	do(t.lane)
	for _, l := range t.Also {
		do(l)
	}
}

// hold gives its lanes a holder.
func (t *Ticket[W]) hold(holder *Ticket[W]) { t.eachLane(func(l *Lane[W]) { l.holder = holder }) }

// visit changes the number of guests of its other lanes.
func (t *Ticket[W]) visit(by int) {
	for _, l := range t.Also {
		l.guests += by
	}
}

// Visited reports whether a ticket of another lane writes to its tree.
func (l *Lane[W]) Visited() bool { return l.guests > 0 }

// Idle reports whether the lane is empty.
func (l *Lane[W]) Idle() bool { return l.Len() == 0 }

// Len returns the number of its tickets.
func (l *Lane[W]) Len() int { return l.ready.count + l.parked.count }

// Bytes returns the cost of its tickets.
func (l *Lane[W]) Bytes() int64 { return l.ready.bytes + l.parked.bytes }

// Waiting appends the writes of its tickets to a slice.
func (l *Lane[W]) Waiting(all []W) []W {
	for _, t := range l.tickets(nil) {
		all = append(all, t.Write)
	}
	return all
}

// next returns the size of its next ticket, or of the first piece of it.
func (l *Lane[W]) next() int64 {
	if l.ready.head == nil || l.resting {
		return noTurn
	}
	return min(l.ready.head.left, minGroupBytes)
}

// A Party is the lanes that share one turn: those of a tenant. The zero value is empty.
type Party[W any] struct {
	lanes rota[*Lane[W]]
	place place[*Party[W]]
	count int
	bytes int64
}

func (l *Lane[W]) party() *Party[W] {
	if l.Party == nil {
		l.Party = new(Party[W])
	}
	return l.Party
}

// width returns how many of its party's lanes have tickets, counting the lane itself.
func (l *Lane[W]) width() int64 {
	if l.Idle() {
		return int64(l.party().lanes.len()) + 1
	}
	return int64(l.party().lanes.len())
}
