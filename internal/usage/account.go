package usage

import (
	"container/list"

	"github.com/lattice-kv/lattice/internal/batch"
	"github.com/lattice-kv/lattice/internal/quota"
)

// An Account is the usage of one tree. It is the sum of three layers, which mirror the
// store's. It is guarded by the book's mutex.
type Account struct {
	tree    batch.TreeID
	own     Scope
	tenant  *Scope // nil if it has none
	slot    int    // among the tenant's members
	figures figures

	base, sealed, active layer
	// guess is what is counted for entries that a count under way has yet to reach.
	guess quota.Tally
	// loose says that it is too high by an amount that only a count can find, and
	// unknown that it is not even a bound.
	loose, unknown bool
	jobs           []*job
	turns          int // that its jobs have had
	resets         int // work that was begun before the last is void

	// It leaves out what had expired by time. The deadlines of the base layer are on the
	// disk, in the lots that were saved with arenas first to saved. Those before horizon
	// have been read.
	time, horizon int64
	first, saved  uint64

	touched uint64 // the last arena that it is to be saved with
	atSeal  bound
	onDisk  bool
	wipe    bool // lots from before first may be on the disk
	trim    bool // and so may lots that have passed

	queued       *list.Element
	wanted       bool  // a caller is waiting for it to be exact
	watchedUntil int64 // its exact figure has been asked for lately
	worthPaying  int64 // so many more debts cost less than a count for the next time
	countAfter   int64 // the earliest time for a count that nobody needs
	blocked      bool  // it is in settler.blocked
	failed       bool  // the last count did
	closed       bool
}

// A bound is an account's total, and how far that can be trusted.
type bound struct {
	total     quota.Tally
	certainty quota.Certainty
}

// Scope returns the scope of the tree's own limits.
func (a *Account) Scope() *Scope { return &a.own }

func (a *Account) total() quota.Tally {
	return a.base.tally.Plus(a.sealed.tally).Plus(a.active.tally).Plus(a.guess)
}

func (a *Account) debts() int { return a.sealed.debts() + a.active.debts() }

// counting reports whether it needs scans to be exact.
func (a *Account) counting() bool { return a.loose || len(a.jobs) > 0 }

// due returns the first deadline that it has yet to take account of.
func (a *Account) due() int64 { return min(a.horizon, a.base.due(), a.sealed.due(), a.active.due()) }

// advance stops counting what has expired, as far as the deadlines have been read.
func (a *Account) advance(now int64) {
	if a.due() > now {
		return
	}
	a.time, a.trim = max(a.time, min(now, a.horizon-1)), a.trim || a.base.due() <= now
	a.base.expire(a.time)
	a.sealed.expire(a.time)
	a.active.expire(a.time)
	a.refresh()
}

// refresh brings its scopes up to date. It follows every change.
func (a *Account) refresh() {
	before := a.figures
	a.figures = figures{total: a.total()}
	if a.unknown {
		a.figures.unknown = 1
	}
	if a.counting() || a.debts() > 0 {
		a.figures.unsettled = 1
	}
	for _, s := range [...]*Scope{&a.own, a.tenant} {
		if s != nil {
			s.change(before, a.figures)
			s.due = min(s.due, a.due())
		}
	}
}

// wake has those who wait on the account look again or, given an error, give up.
func (a *Account) wake(err error) {
	if a.own.wake(err); a.tenant != nil {
		a.tenant.wake(err)
	}
}

// standings returns those of the tree and of its tenant.
func (a *Account) standings(now int64) (tree, tenant quota.Standing) {
	if a.tenant != nil {
		tenant = a.tenant.standing(now)
	}
	return a.own.standing(now), tenant
}

// within reports whether it has used no more than a fraction of any limit.
func (a *Account) within(fraction float64, now int64) bool {
	tree, tenant := a.standings(now)
	return tree.Within(fraction) && tenant.Within(fraction)
}
