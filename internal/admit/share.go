package admit

// NewRound begins a round, and refills the reserve. A round lasts as long as an
// arena is being filled.
func (q *Queue[W]) NewRound() { q.round, q.reserve = q.round+1, q.limits.Reserve }

// service is how a lane came to be served.
type service uint8

const (
	inTurn service = iota
	hurried
	fromReserve
)

// yieldWeight is how many bytes a busy lane gets for each of one that yields.
const yieldWeight = 4

// serve charges a ticket's lane and its party for a piece.
func (q *Queue[W]) serve(t *Ticket[W], cost int64, how service) {
	l, p := t.lane, t.lane.party()
	p.lanes.serve(&l.place, cost, q.round, how == inTurn)
	q.parties.serve(&p.place, cost, q.round, how == inTurn)
	if t.Yields {
		l.place.served += (yieldWeight - 1) * cost
		p.place.served += (yieldWeight - 1) * cost
	}
	if how == fromReserve {
		q.reserve -= cost
	}
}

// quiet reports whether the reserve would serve a lane so much more. With it, its
// party must have used little; or else it must be sending nothing but deletes to a
// full disk. A lane that has used little in a party that has not gets only as far as
// half of the reserve, since a party may have any number of those.
func (q *Queue[W]) quiet(l *Lane[W], cost int64) bool {
	p, trifle := l.party(), q.limits.Reserve/256
	return cost <= q.reserve && (l.gate == ShutToGrowth || q.parties.modest(&p.place, cost, trifle, q.round) ||
		cost <= q.reserve-q.limits.Reserve/2 && p.lanes.modest(&l.place, cost, trifle, q.round))
}

// Share returns what a lane has taken in this round and the last, and whether it
// answers for the backlog: it has taken as much as half of its party's mean, and the
// party as much as half of the mean of all.
func (q *Queue[W]) Share(l *Lane[W]) (bytes int64, over bool) {
	p := l.party()
	bytes, over = p.lanes.share(&l.place, q.round)
	_, partyOver := q.parties.share(&p.place, q.round)
	return bytes, over && partyOver
}
