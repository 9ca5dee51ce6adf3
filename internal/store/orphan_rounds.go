package store

import "cmp"

// A round gets one part in so many of the time.
const (
	orphanShare      = 20
	shortOrphanShare = 2 // when the disk is short of space
)

// orphanCredit is how much unused time counts towards that share. It is that
// between two calls on an idle store.
const orphanCredit = int64(sweepPause / 10)

// orphanRounds decides when to look for orphans. Its zero value has a round due.
type orphanRounds struct {
	from []byte // where the round under way has got to; nil between rounds

	// Since the last round began:
	checked  bool  // no arena has been loaded, and nothing has failed
	vacant   bool  // the tables have had no fields to keep
	deadline int64 // the earliest among the live heads, or zero

	endedAt int64 // when the last round did
	rested  int64 // when the steps so far will have been paid for
}

// loaded notes that the tables were given an arena, which may have replaced any head.
func (r *orphanRounds) loaded(hadFields bool) {
	r.vacant = r.vacant && !hadFields
	r.checked = r.checked && r.vacant
}

// due reports whether it is time for a step.
func (r *orphanRounds) due(now int64, short bool) bool {
	switch {
	case now < r.rested:
		return false
	case r.from != nil:
		return true
	case r.endedAt != 0 && now < r.endedAt+int64(sweepPause) && !short:
		return false
	}
	return !r.checked || r.deadline != 0 && r.deadline <= now
}

func (r *orphanRounds) begin(from []byte) {
	r.from, r.checked, r.vacant, r.deadline = from, true, true, 0
}

// kept notes a live head, and its deadline if it has one.
func (r *orphanRounds) kept(deadline int64) {
	r.vacant, r.deadline = false, min(cmp.Or(r.deadline, deadline), cmp.Or(deadline, r.deadline))
}

// failed leaves what a step could not read or delete to another round.
func (r *orphanRounds) failed() { r.checked, r.vacant = false, false }

// reached notes where a step stopped, which is nil at the end of the round.
func (r *orphanRounds) reached(from []byte, now int64) {
	if r.from = from; from == nil {
		r.endedAt = now
	}
}

// spent notes the time that a step took.
func (r *orphanRounds) spent(began, ended int64, short bool) {
	share := int64(orphanShare)
	if short {
		share = shortOrphanShare
	}
	r.rested = max(r.rested, began-orphanCredit) + share*(ended-began)
}
