package admit

import (
	"math"
	"time"
)

// Room returns how much more the active arena may take, given how full it is.
//
// While no other arena is sealed it may fill at will. Otherwise it fills in
// step with the fraction of the sealed one that has been written, so that it is
// full just as it can be sealed. Writers feel a slow materialiser as a steady
// drag, and never as a full stop.
func Room(fill, limit int64, sealed bool, written float64) int64 {
	if !sealed {
		return math.MaxInt64
	}
	return int64(allowance(limit, written)) - fill
}

// Backlog returns how much of its room the active arena has used, where 1 is all.
func Backlog(fill, limit int64, sealed bool, written float64) float64 {
	if !sealed {
		return 0
	}
	return float64(fill) / allowance(limit, written)
}

func allowance(limit int64, written float64) float64 {
	// The head start covers the sort before the first write, and the tail the
	// syncs after the last.
	const headStart = 0.25
	return float64(limit) * (headStart + (1-headStart)*written)
}

// groupTime is the time that a group should take besides its sync. Beside a flood,
// a quiet tree's write takes up to two groups.
const groupTime = 6 * time.Millisecond

const minGroupBytes = 32 << 10

// A GroupSizer finds the size of group that takes the log groupTime or, on a
// disk whose syncs are very slow, half as long as a sync.
type GroupSizer struct {
	size, max int64
	sync      time.Duration // what an append takes however small it is
	// probed says that the size has met its limit since that was first known.
	probed bool
}

// NewGroupSizer returns a sizer that never goes above limit.
func NewGroupSizer(limit int64) GroupSizer {
	return GroupSizer{size: min(4*minGroupBytes, limit), max: limit}
}

// Size returns the size for the next group.
func (g *GroupSizer) Size() int64 { return g.size }

// Observe learns from an append.
func (g *GroupSizer) Observe(cost int64, took time.Duration) {
	// If even the smallest groups are slow, it is the sync that takes the time.
	if took < g.sync || g.size <= minGroupBytes {
		g.sync = took
	}
	target := max(groupTime, g.sync/2)
	fits := int64(float64(cost) * float64(target) / float64(max(took-g.sync, time.Microsecond)))
	// Tables are written in bursts, so the log's share of the disk can halve at any
	// moment. The size falls quickly and rises slowly. A small group says nothing.
	if took-g.sync > target {
		g.size, g.probed = max(min(fits, g.size), g.size/2), g.probed || g.sync > 0
	} else if cost > g.size/2 {
		step := g.size / 8
		if !g.probed && g.sync > groupTime {
			step = g.size // It fell only to find the sync's time, and callers are queuing.
		}
		g.size = min(max(fits, g.size), g.size+step)
	}
	g.size = min(max(g.size, minGroupBytes), g.max)
}
