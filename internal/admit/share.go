package admit

import "container/heap"

// usage is what all lanes have taken in a round.
type usage struct{ lanes, bytes int64 }

// NewRound begins a round, and refills the reserve. A round lasts as long as an
// arena is being filled.
func (q *Queue[W]) NewRound() {
	q.round, q.before, q.current, q.reserve = q.round+1, q.current, usage{}, q.limits.Reserve
}

// used returns what a lane has taken in this round and in the last.
func (q *Queue[W]) used(l *Lane[W]) (current, before int64) {
	switch l.round {
	case q.round:
		return l.used, l.usedBefore
	case q.round - 1:
		return 0, l.used
	}
	return 0, 0
}

func (q *Queue[W]) serve(l *Lane[W], cost int64) {
	if l.round != q.round {
		l.used, l.usedBefore = q.used(l)
		l.round = q.round
		q.current.lanes++
	}
	l.served, l.used, q.current.bytes = l.served+cost, l.used+cost, q.current.bytes+cost
	heap.Fix(&q.lanes, l.index)
}

// quiet reports whether the reserve would serve a lane so much more. With it,
// the lane must have used under half of the round's mean, or next to nothing;
// or else be sending nothing but deletes to a full disk.
func (q *Queue[W]) quiet(l *Lane[W], cost int64) bool {
	used, _ := q.used(l)
	return cost <= q.reserve &&
		(l.gate == ShutToGrowth || used+cost <= max(q.current.bytes/(2*(q.current.lanes+1)), q.limits.Reserve/256))
}

// Share returns what a lane has taken in this round and the last, and whether
// that is as much as half of the mean, so that it answers for the backlog.
func (q *Queue[W]) Share(l *Lane[W]) (bytes int64, over bool) {
	current, before := q.used(l)
	bytes = current + before
	return bytes, bytes > 0 && 2*bytes*max(q.current.lanes, q.before.lanes) >= q.current.bytes+q.before.bytes
}
