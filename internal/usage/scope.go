package usage

import "github.com/lattice-kv/lattice/internal/quota"

// A Scope is what limits apply to: the account of one tree, or those of a tenant's
// trees. The zero value is empty. It is guarded by the book's mutex.
type Scope struct {
	members []*Account
	ofTree  bool // and that tree's account is open
	figures
	due int64 // no member has an earlier deadline to take account of

	limits *quota.Limits // nil if it has none on keys or bytes
	grace  bool          // they do not apply until it has been counted
	// Until tightUntil its writes look up what they replace, and so leave no debts.
	tightUntil int64
	progress   *Progress // nil if nobody is waiting
}

// figures is what an account adds to its scopes.
type figures struct {
	total              quota.Tally
	unknown, unsettled int // accounts
}

// Progress tells a caller when to look at a scope again.
type Progress struct {
	Made chan struct{}
	// Err is then why the scope cannot be counted, or nil.
	Err error
}

// complete reports whether all of its trees have accounts.
func (s *Scope) complete() bool { return s.ofTree || s.limits != nil }

// change replaces one member's figures.
func (s *Scope) change(from, to figures) {
	more := to.total.Minus(from.total)
	s.total, s.unknown, s.unsettled = s.total.Plus(more), s.unknown+to.unknown-from.unknown, s.unsettled+to.unsettled-from.unsettled
	s.grace = s.grace && s.unknown > 0
	if more.Keys < 0 || more.Bytes < 0 || to.unknown < from.unknown || to.unsettled < from.unsettled {
		s.wake(nil)
	}
}

func (s *Scope) watch() *Progress {
	if s.progress == nil {
		s.progress = &Progress{Made: make(chan struct{})}
	}
	return s.progress
}

func (s *Scope) wake(err error) {
	if s.progress != nil {
		s.progress.Err = err
		close(s.progress.Made)
		s.progress = nil
	}
}

// bound returns its usage at some time, which must not be earlier than the last.
func (s *Scope) bound(now int64) bound {
	if s.due <= now {
		due := int64(never)
		for _, a := range s.members {
			a.advance(now)
			due = min(due, a.due())
		}
		s.due = due
	}
	switch {
	case s.unknown > 0:
		return bound{}
	case s.unsettled > 0 || s.due <= now:
		return bound{s.total, quota.AtMost}
	}
	return bound{s.total, quota.Exact}
}

// standing returns what its writes are judged against.
func (s *Scope) standing(now int64) quota.Standing {
	if s.limits == nil || s.grace {
		return quota.Standing{}
	}
	b := s.bound(now)
	return quota.Standing{Limits: s.limits, Used: b.total, Certainty: b.certainty}
}
