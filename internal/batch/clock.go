package batch

import "cmp"

// A batch for several trees has one version, and may give a key another value in each. Merged
// into one tree, those values must not share it. So each tree's share has a rank, from 1, which
// is stored with its values; and a copy in another tree goes by a clock just after the batch's, which
// is later the lower the rank.
//
//	ranked (1 bit) | the batch's clock, whose low 9 bits are zero | rank (9 bits)
const (
	// MaxRank is the most trees that a batch can be for.
	MaxRank = 256

	ranked   = 1 << 63
	rankMask = 2*MaxRank - 1
)

// SharedClock returns the first clock from a reading on that a batch for several trees can have.
func SharedClock(from uint64) uint64 { return (from + rankMask) &^ rankMask }

// NextClock returns the first that another batch can have, after one with some clock.
func NextClock(clock uint64) uint64 {
	if clock == SharedClock(clock) {
		clock += MaxRank // Copies of its values may have these.
	}
	return clock + 1
}

// Ranked returns the Op.Clock of a set in a batch whose clock is a SharedClock.
func Ranked(rank uint16) uint64 { return ranked | uint64(rank) }

// A Stamp is the clock of a value as it is stored.
type Stamp uint64

// Stamp returns that of a Set, given its batch's clock.
func (op *Op) Stamp(clock uint64) Stamp {
	if op.Clock&ranked != 0 {
		return Stamp(clock | op.Clock)
	}
	return Stamp(cmp.Or(op.Clock, clock))
}

// Clock returns that of the value's version.
func (s Stamp) Clock() uint64 {
	if s&ranked != 0 {
		return uint64(s) &^ (ranked | rankMask)
	}
	return uint64(s)
}

// Travelling returns the clock by which the value is compared with other trees', and copied to them.
func (s Stamp) Travelling() uint64 {
	if s&ranked != 0 {
		return s.Clock() + MaxRank + 1 - uint64(s&rankMask)
	}
	return uint64(s)
}
