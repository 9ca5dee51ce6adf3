package quota

import "testing"

func TestOnlyExactGrowthPastALimitIsRefused(t *testing.T) {
	l := None()
	l.Enforced[Keys], l.Advisory[Keys] = 10, 5
	advised := Set(0).With(Keys)
	for name, c := range map[string]struct {
		used, more int64
		certainty  Certainty
		want       Verdict
	}{
		"up to the advice":      {4, 1, Exact, Verdict{}},
		"up to the limit":       {9, 1, Exact, Verdict{Advised: advised}},
		"past it":               {9, 2, Exact, Verdict{Refused: true, Breach: Breach{Current: 9, Requested: 2, Limit: 10}, Advised: advised}},
		"over, and not growing": {20, 0, Exact, Verdict{}},
		"over, and shrinking":   {20, -1, Unknown, Verdict{}},
		"a bound that fits":     {4, 1, AtMost, Verdict{}},
		"a bound past advice":   {9, 1, AtMost, Verdict{AdviceDoubtful: true}},
		"a bound past both":     {9, 2, AtMost, Verdict{Doubtful: true, AdviceDoubtful: true}},
		"no figure":             {0, 1, Unknown, Verdict{Doubtful: true, AdviceDoubtful: true}},
	} {
		var got Verdict
		got.Judge(&Standing{&l, Tally{Keys: c.used}, c.certainty}, false, Tally{Keys: c.more, Bytes: 1 << 40}, Exact)
		if got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
		if got.Undecided(true) != c.want.Doubtful || got.Undecided(false) != c.want.AdviceDoubtful {
			t.Errorf("%s: undecided when lenient: %v; when not: %v", name, got.Undecided(true), got.Undecided(false))
		}
	}
}

func TestATreesLimitIsNamedBeforeItsTenantsUnlessItIsInDoubt(t *testing.T) {
	l := None()
	l.Enforced[Bytes] = 10
	for certainty, ofTenant := range map[Certainty]bool{Exact: false, AtMost: true} {
		var v Verdict
		v.Judge(&Standing{&l, Tally{Bytes: 10}, certainty}, false, Tally{Bytes: 1}, Exact)
		v.Judge(&Standing{&l, Tally{Bytes: 10}, Exact}, true, Tally{Bytes: 1}, Exact)
		if !v.Refused || v.Breach.OfTenant != ofTenant || v.Breach.Dimension != Bytes || v.Undecided(false) {
			t.Errorf("with certainty %d: %+v", certainty, v)
		}
	}
}
