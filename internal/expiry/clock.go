// Package expiry tells the time that deadlines are set in, and forecasts when a
// tree will be worth sweeping of its expired entries.
package expiry

import (
	"math"
	"sync/atomic"
	"time"
)

// A Clock counts nanoseconds, from no date in particular. It runs with the
// monotonic clock, so a step of the wall clock expires nothing. It takes the wall
// clock's word only for how long the store was closed, and never runs backwards.
type Clock struct {
	epoch time.Time
	base  atomic.Int64 // its reading at the epoch
	inUse atomic.Bool
	seen  atomic.Int64 // the latest deadline that a reader has seen pass
}

// NewClock returns a clock that starts from a reading. It never reads zero, which
// stands for no time.
func NewClock(from int64) *Clock {
	c := &Clock{epoch: time.Now()}
	c.base.Store(max(from, 1))
	return c
}

// Now reads the clock.
func (c *Clock) Now() int64 { return c.base.Load() + int64(time.Since(c.epoch)) }

// Use says that some entry has, or is about to have, a deadline.
func (c *Clock) Use() { c.inUse.Store(true) }

// InUse reports whether Use or Resume has been called.
func (c *Clock) InUse() bool { return c.inUse.Load() }

// ForRead returns the time as of which a read that starts now sees entries. Until
// some entry has a deadline any time will do, and the clock is not read.
func (c *Clock) ForRead() int64 {
	if c.InUse() {
		return c.Now()
	}
	return c.base.Load()
}

// Hid notes that a reader was not shown an entry, whose deadline had passed.
func (c *Clock) Hid(deadline int64) {
	for seen := c.seen.Load(); seen < deadline && !c.seen.CompareAndSwap(seen, deadline); {
		seen = c.seen.Load()
	}
}

// A Stamp is a reading of the clock beside one of the wall clock. The latest in
// the log is where the next Open carries on from.
type Stamp struct{ Time, Wall int64 }

// Stamp returns a stamp of the present.
func (c *Clock) Stamp() Stamp {
	now := time.Now()
	return Stamp{c.base.Load() + int64(now.Sub(c.epoch)), now.UnixNano()}
}

// Resume moves the clock on to where it would be, had it run since a stamp.
func (c *Clock) Resume(s Stamp) {
	now := c.Stamp()
	c.base.Add(max(s.resumed(now.Wall)-now.Time, 0))
	c.Use()
}

// endOfTime leaves the clock a century to run, whatever the wall clock has said.
const endOfTime = 1 << 62

func (s Stamp) resumed(wall int64) int64 {
	return s.Time + max(min(wall-s.Wall, endOfTime-s.Time), 0)
}

// Outdates reports whether a stamp would no longer do to resume from: the wall
// clock has been stepped, or an entry that was seen to expire might come back.
func (c *Clock) Outdates(s Stamp) bool {
	if !c.InUse() {
		return false
	}
	now := c.Stamp()
	return c.seen.Load() > s.Time || time.Duration(now.Time-s.Time-(now.Wall-s.Wall)).Abs() > time.Second
}

// Deadline returns when an entry that is written at some time expires. It is zero,
// for never, if the TTL is not positive or outlasts the clock.
func Deadline(now int64, ttl time.Duration) int64 {
	if ttl <= 0 || int64(ttl) >= math.MaxInt64-now {
		return 0
	}
	return now + int64(ttl)
}

// Deadline is [Deadline] for a TTL that ran from a time of the wall clock. It may have passed.
func (s Stamp) Deadline(from time.Time, ttl time.Duration) int64 {
	if ttl <= 0 || ttl == math.MaxInt64 {
		return 0
	}
	return Deadline(s.Time, max(from.Add(ttl).Sub(time.Unix(0, s.Wall)), 1))
}
