package quota

import (
	"testing"
	"time"

	"pgregory.net/rapid"
)

func perSecond(ops, bytes int64) *Limits {
	l := None()
	l.Enforced[OpsPerSecond], l.Enforced[BytesPerSecond] = ops, bytes
	return &l
}

// Whatever is asked for, a second's burst and one request on credit are all that pass
// beyond the rate; a refusal costs nothing; and its wait is enough, and hardly more.
func TestRatesKeepTheirPaceAndTheirWord(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		limit := Charge{rapid.Int64Range(1, 1e7).Draw(t, "ops"), rapid.Int64Range(100, 1e10).Draw(t, "bytes")}
		l := perSecond(limit[0], limit[1])
		var (
			r     Rates
			now   time.Duration
			total Charge
		)
		for range 50 {
			now += time.Duration(rapid.Int64Range(0, 1e9).Draw(t, "pause"))
			c := Charge{rapid.Int64Range(1, 1e6).Draw(t, "n"), rapid.Int64Range(0, 32<<20).Draw(t, "size")}
			r.Drain(l, now)
			before := r
			if v := r.Take(l, c, now); v.Refused {
				wait, early := v.Breach.RetryAfter, r
				if r != before || wait <= 0 || wait > time.Millisecond && !early.Take(l, c, now+wait-time.Millisecond).Refused {
					t.Fatalf("a refusal spent something, or asked for too long: %+v", v)
				}
				if now += wait; r.Take(l, c, now).Refused {
					t.Fatalf("refused again after %v", wait)
				}
			}
			for i := range total {
				if total[i] += c[i]; c[i] > 0 && float64(total[i]) > float64(limit[i])*now.Seconds()+float64(max(limit[i], c[i]))+1 {
					t.Fatalf("%d %v passed in %v", total[i], rates[i], now)
				}
			}
		}
	})
}

func TestTheRateThatIsNamedIsTheOneThatLastsLongest(t *testing.T) {
	var r Rates
	l := perSecond(10, 100)
	r.Take(l, Charge{10, 100}, 0)
	for c, want := range map[Charge]Dimension{{5, 10}: OpsPerSecond, {1, 50}: BytesPerSecond} {
		if b := r.Take(l, c, 0).Breach; b.Dimension != want || b.RetryAfter.Round(time.Millisecond) != time.Second/2 {
			t.Errorf("%v: %+v", c, b)
		}
	}
	for l, want := range map[*Limits]Dimension{perSecond(0, 100): OpsPerSecond, perSecond(10, 0): BytesPerSecond} {
		if v := r.Take(l, Charge{1, 1}, 0); !v.Refused || v.Breach.Dimension != want || v.Breach.RetryAfter != 0 {
			t.Errorf("under a limit of zero on %v: %+v", want, v)
		}
	}
}

func TestAnEarlierReadingOfTheClockNeitherFillsNorDrains(t *testing.T) {
	var r Rates
	l := perSecond(10, Unlimited)
	r.Take(l, Charge{6}, time.Hour)
	for _, now := range []time.Duration{0, time.Hour} {
		if r.Drain(l, now); r.Used(l, OpsPerSecond) != 6 {
			t.Errorf("%d used at %v, want 6", r.Used(l, OpsPerSecond), now)
		}
	}
}

func TestAdviceIsWhatEnforcementWouldRefuse(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		enforced, advisory := perSecond(rapid.Int64Range(0, 20).Draw(t, "limit"), Unlimited), None()
		advisory.Advisory = enforced.Enforced
		var (
			strict, lenient Rates
			now             time.Duration
		)
		for range 50 {
			now += time.Duration(rapid.Int64Range(0, 3e8).Draw(t, "pause"))
			c := Charge{rapid.Int64Range(1, 30).Draw(t, "ops")}
			refused, v := strict.Take(enforced, c, now).Refused, lenient.Take(&advisory, c, now)
			if v.Refused || v.Advised.Has(OpsPerSecond) != refused {
				t.Fatalf("enforced, it is refused: %v; advised: %+v", refused, v)
			}
			if rapid.Bool().Draw(t, "refund") {
				if lenient.Refund(&advisory, c, v.Advised); !refused {
					strict.Refund(enforced, c, 0)
				}
			}
		}
	})
}

func TestAChangeOfLimitNeverLengthensADebt(t *testing.T) {
	for limit, want := range map[int64]int64{0: 0, 10: 20, 1000: 2000, 5000: 2000, Unlimited: 0} {
		var r Rates
		from, to := perSecond(1000, Unlimited), perSecond(limit, Unlimited)
		r.Take(from, Charge{3000}, 0)
		if r.Change(from, to, time.Second); r.Used(to, OpsPerSecond) != want {
			t.Errorf("%d used of %d, want %d", r.Used(to, OpsPerSecond), limit, want)
		}
	}
}
