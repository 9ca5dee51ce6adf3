// Package quota decides whether a request fits its limits. It has no clock, no
// lock and no I/O.
package quota

import "math"

// A Dimension is something that can be limited.
type Dimension int

// The dimensions. The values are indexes into stored Limits.
const (
	Keys Dimension = iota
	Bytes
	Memory
	Trees
	OpsPerSecond
	BytesPerSecond

	Dimensions = iota
)

func (d Dimension) String() string {
	if d < 0 || d >= Dimensions {
		return "unknown"
	}
	return [...]string{"keys", "bytes", "memory", "trees", "ops-per-second", "bytes-per-second"}[d]
}

// A Set is some dimensions.
type Set uint8

// With returns the set with one more.
func (s Set) With(d Dimension) Set { return s | 1<<d }

// Has reports whether a dimension is in the set.
func (s Set) Has(d Dimension) bool { return s&(1<<d) != 0 }

// Unlimited is the limit that nothing reaches.
const Unlimited = math.MaxInt64

// Limits has two limits for each dimension. Past the advisory one a request is
// only counted.
type Limits struct{ Enforced, Advisory [Dimensions]int64 }

// None returns the limits of one who has none.
func None() (l Limits) {
	for d := range Dimensions {
		l.Enforced[d], l.Advisory[d] = Unlimited, Unlimited
	}
	return l
}

// Lowest returns the lower of a dimension's two limits.
func (l *Limits) Lowest(d Dimension) int64 { return min(l.Enforced[d], l.Advisory[d]) }

// Has reports whether a dimension has either limit.
func (l *Limits) Has(d Dimension) bool { return l.Lowest(d) != Unlimited }

// Counted reports whether they call for keys and bytes to be counted.
func (l *Limits) Counted() bool { return l.Has(Keys) || l.Has(Bytes) }

// Paced reports whether they limit a rate.
func (l *Limits) Paced() bool { return l.Has(OpsPerSecond) || l.Has(BytesPerSecond) }
