package quota

import "time"

// A Tally is keys and their bytes, or a change in them.
type Tally struct{ Keys, Bytes int64 }

// Plus returns the sum of two tallies.
func (t Tally) Plus(u Tally) Tally { return Tally{t.Keys + u.Keys, t.Bytes + u.Bytes} }

// Minus returns their difference.
func (t Tally) Minus(u Tally) Tally { return Tally{t.Keys - u.Keys, t.Bytes - u.Bytes} }

// Certainty is how far a figure can be trusted.
type Certainty uint8

// The degrees of certainty.
const (
	Unknown Certainty = iota
	AtMost
	Exact
)

// A Standing is the usage of a tree or a tenant, beside its limits.
type Standing struct {
	Limits    *Limits // nil if it has none
	Used      Tally
	Certainty Certainty
}

// A Breach is why a request does not fit.
type Breach struct {
	OfTenant                  bool
	Dimension                 Dimension
	Current, Requested, Limit int64
	// RetryAfter is zero if waiting cannot help.
	RetryAfter time.Duration
}

// A Verdict is what comes of judging a request. The zero value lets it pass.
type Verdict struct {
	// Refused says that it surely passes an enforced limit, and Breach which.
	Refused bool
	Breach  Breach
	// Advised is where it surely passes an advisory limit.
	Advised Set
	// Doubtful says that it may pass an enforced limit, and AdviceDoubtful an
	// advisory one. Only exact figures can tell.
	Doubtful, AdviceDoubtful bool
}

// Weigh judges an amount against one dimension's limits. Only growth can pass a
// limit, and an upper bound can admit but never refuse.
func (v *Verdict) Weigh(l *Limits, ofTenant bool, d Dimension, used, more int64, c Certainty) {
	passes := func(limit int64) bool { return more > 0 && limit != Unlimited && (c == Unknown || used+more > limit) }
	switch {
	case !passes(l.Enforced[d]):
	case c != Exact:
		v.Doubtful = true
	case !v.Refused:
		v.Refused, v.Breach = true, Breach{OfTenant: ofTenant, Dimension: d, Current: used, Requested: more, Limit: l.Enforced[d]}
	}
	switch {
	case !passes(l.Advisory[d]):
	case c != Exact:
		v.AdviceDoubtful = true
	default:
		v.Advised = v.Advised.With(d)
	}
}

// Undecided reports whether better figures are needed. A lenient judge does without
// them for the sake of an advisory limit.
func (v *Verdict) Undecided(lenient bool) bool {
	return !v.Refused && (v.Doubtful || v.AdviceDoubtful && !lenient)
}

// Judge weighs a batch's change, which is known with some certainty, against the standing
// of its tree or its tenant.
func (v *Verdict) Judge(s *Standing, ofTenant bool, change Tally, c Certainty) {
	if s.Limits != nil {
		v.Weigh(s.Limits, ofTenant, Keys, s.Used.Keys, change.Keys, min(c, s.Certainty))
		v.Weigh(s.Limits, ofTenant, Bytes, s.Used.Bytes, change.Bytes, min(c, s.Certainty))
	}
}

// Within reports whether usage is no more than some fraction of every limit.
func (s *Standing) Within(fraction float64) bool {
	return s.Limits == nil || s.Certainty != Unknown &&
		float64(s.Used.Keys) <= fraction*float64(s.Limits.Lowest(Keys)) &&
		float64(s.Used.Bytes) <= fraction*float64(s.Limits.Lowest(Bytes))
}
