package quota

import (
	"math"
	"time"
)

// A bucket holds what has been asked for lately, and drains at its limit. It has
// room for one second's worth.
type bucket struct {
	level float64
	at    time.Duration
}

func (b *bucket) drain(limit int64, now time.Duration) {
	if now > b.at {
		b.level, b.at = max(b.level-float64(limit)*(now-b.at).Seconds(), 0), now
	}
}

// resize follows a change of limit. Under a lower one the bucket takes as long to empty
// as it would have, so that what the old limit allowed is no debt under the new.
func (b *bucket) resize(from, to int64) {
	switch {
	case to == Unlimited:
		b.level = 0
	case to < from:
		b.level = b.level * float64(to) / float64(from)
	}
}

// wait returns how long it will be until there is room for an amount. One that is
// larger than the bucket passes on credit, when that is empty.
func (b *bucket) wait(limit, n int64) (wait time.Duration, fits bool) {
	over := b.level + float64(min(n, limit)-limit)
	switch {
	case n == 0 || limit == Unlimited || limit > 0 && over < 1e-9:
		return 0, true
	case limit == 0:
		return 0, false
	}
	// The margin is for rounding, which must not refuse a caller who has waited.
	return time.Duration(min(over/float64(limit), math.MaxInt32)*float64(time.Second)) + time.Microsecond, false
}

// Rates is what a tenant has asked for lately. The zero value is nothing.
type Rates struct{ enforced, advisory [len(rates)]bucket }

var rates = [...]Dimension{OpsPerSecond, BytesPerSecond}

// A Charge is what a request costs, in ops and in bytes.
type Charge [len(rates)]int64

// Drain brings the rates up to some time.
func (r *Rates) Drain(l *Limits, now time.Duration) {
	for i, d := range rates {
		r.enforced[i].drain(l.Enforced[d], now)
		r.advisory[i].drain(l.Advisory[d], now)
	}
}

// Change puts the rates under other limits, at some time.
func (r *Rates) Change(from, to *Limits, now time.Duration) {
	r.Drain(from, now)
	for i, d := range rates {
		r.enforced[i].resize(from.Enforced[d], to.Enforced[d])
		r.advisory[i].resize(from.Advisory[d], to.Advisory[d])
	}
}

// Judge judges a request by the enforced rates.
func (r *Rates) Judge(l *Limits, c Charge, now time.Duration) (v Verdict) {
	r.Drain(l, now)
	for i, d := range rates {
		wait, fits := r.enforced[i].wait(l.Enforced[d], c[i])
		// The breach that is named is the one that will last the longest.
		if !fits && (!v.Refused || v.Breach.RetryAfter != 0 && (wait == 0 || wait > v.Breach.RetryAfter)) {
			v.Refused, v.Breach = true, Breach{true, d, r.Used(l, d), c[i], l.Enforced[d], wait}
		}
	}
	return v
}

// Take judges a request and, unless it is refused, charges for it.
func (r *Rates) Take(l *Limits, c Charge, now time.Duration) (v Verdict) {
	if v = r.Judge(l, c, now); v.Refused {
		return v
	}
	for i, d := range rates {
		if _, fits := r.advisory[i].wait(l.Advisory[d], c[i]); !fits {
			v.Advised = v.Advised.With(d)
		}
	}
	r.add(l, c, v.Advised, 1)
	return v
}

// Refund undoes a Take that gave some advice, for a request that came to nothing.
func (r *Rates) Refund(l *Limits, c Charge, advised Set) { r.add(l, c, advised, -1) }

func (r *Rates) add(l *Limits, c Charge, advised Set, sign int64) {
	for i, d := range rates {
		if l.Enforced[d] != Unlimited {
			r.enforced[i].level = max(r.enforced[i].level+float64(sign*c[i]), 0)
		}
		if l.Advisory[d] != Unlimited && !advised.Has(d) {
			r.advisory[i].level = max(r.advisory[i].level+float64(sign*c[i]), 0)
		}
	}
}

// Used returns how much of a second's allowance is spent, as of the last Drain.
func (r *Rates) Used(l *Limits, d Dimension) int64 {
	b := &r.enforced[d-OpsPerSecond]
	if l.Enforced[d] == Unlimited {
		b = &r.advisory[d-OpsPerSecond]
	}
	return int64(math.Ceil(b.level))
}
