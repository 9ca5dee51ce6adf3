package admit

import (
	"container/heap"
	"math"
)

// A rota shares service by bytes: among parties, and again among each one's lanes.
// Whoever will have been served the least goes first. The zero value is empty.
type rota[T any] struct {
	places places[T] // those with tickets
	served int64     // the virtual time of the last one served

	round           int64 // the round that current counts
	current, before usage
}

// usage is what all of a rota's places have taken in a round.
type usage struct{ places, bytes int64 }

// A place is where one stands in a rota.
type place[T any] struct {
	of     T
	served int64 // virtual time: bytes taken, brought up to the rota's when it wakes
	// turn is the virtual time at which its next piece would be done. So a small write
	// need not wait for a round of large ones.
	turn  int64
	index int // in the heap, plus one; zero if it is not there

	round            int64 // the round that used counts
	used, usedBefore int64
}

// noTurn is the turn, and the next piece, of one who has nothing ready.
const noTurn = math.MaxInt64

func (r *rota[T]) len() int { return len(r.places) }

// first returns whose turn it is, unless nobody has anything ready.
func (r *rota[T]) first() (of T, ok bool) {
	if len(r.places) == 0 || r.places[0].turn == noTurn {
		return of, false
	}
	return r.places[0].of, true
}

// update says whether a place has tickets, and the size of its next piece.
func (r *rota[T]) update(p *place[T], of T, waiting bool, next int64) {
	asleep := p.index == 0 || p.turn == noTurn
	if p.of, p.turn = of, noTurn; next != noTurn {
		if asleep {
			p.served = max(p.served, r.served) // Being idle earns no credit.
		}
		p.turn = p.served + next
	}
	switch {
	case waiting && p.index == 0:
		heap.Push(&r.places, p)
	case waiting && len(r.places) > 1:
		heap.Fix(&r.places, p.index-1)
	case !waiting && p.index != 0:
		heap.Remove(&r.places, p.index-1)
	}
}

// serve charges a place. An update must follow.
func (r *rota[T]) serve(p *place[T], cost, round int64, inTurn bool) {
	if inTurn {
		r.served = max(r.served, p.served)
	}
	r.current, r.before = r.usage(round)
	if r.round = round; p.round != round {
		p.used, p.usedBefore = p.usage(round)
		p.round = round
		r.current.places++
	}
	p.served, p.used, r.current.bytes = p.served+cost, p.used+cost, r.current.bytes+cost
}

// usage returns what has been taken in a round and in the one before.
func (r *rota[T]) usage(round int64) (current, before usage) {
	return recall(r.current, r.before, round-r.round)
}

func (p *place[T]) usage(round int64) (current, before int64) {
	return recall(p.used, p.usedBefore, round-p.round)
}

// recall shifts the counts of two rounds on by some more.
func recall[C usage | int64](current, before C, rounds int64) (C, C) {
	var none C
	switch rounds {
	case 0:
		return current, before
	case 1:
		return none, current
	}
	return none, none
}

// modest reports whether, with so much more, a place will have used under half of the
// round's mean, or no more than a trifle.
func (r *rota[T]) modest(p *place[T], cost, trifle, round int64) bool {
	all, _ := r.usage(round)
	used, _ := p.usage(round)
	return used+cost <= max(all.bytes/(2*(all.places+1)), trifle)
}

// share returns what a place has taken in a round and the last, and whether that is as
// much as half of the mean.
func (r *rota[T]) share(p *place[T], round int64) (bytes int64, over bool) {
	all, allBefore := r.usage(round)
	used, usedBefore := p.usage(round)
	bytes = used + usedBefore
	return bytes, bytes > 0 && 2*bytes*max(all.places, allBefore.places) >= all.bytes+allBefore.bytes
}

// longest returns the one with the most by some measure. The rota must not be empty.
func (r *rota[T]) longest(size func(T) int64) T {
	longest := r.places[0].of
	for _, p := range r.places {
		if size(p.of) > size(longest) {
			longest = p.of
		}
	}
	return longest
}

// places is a heap, by turn.
type places[T any] []*place[T]

func (h places[T]) Len() int           { return len(h) }
func (h places[T]) Less(i, j int) bool { return h[i].turn < h[j].turn }

func (h places[T]) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].index, h[j].index = i+1, j+1
}

func (h *places[T]) Push(x any) {
	p := x.(*place[T])
	*h = append(*h, p)
	p.index = len(*h)
}

func (h *places[T]) Pop() any {
	last := len(*h) - 1
	p := (*h)[last]
	(*h)[last], *h, p.index = nil, (*h)[:last], 0
	return p
}
