// Package space keeps a store from filling its disk, and gives it room to work
// in when something else does.
package space

import "github.com/lattice-kv/lattice/internal/saturation"

// A Reading is the disk's free space, and how much of that must stay free. The
// zero value is that of a file system which does not say.
type Reading struct{ Free, Reserve int64 }

// A Level is what a Reading means for writes. The zero value is ample space.
type Level struct {
	// State is Throttled within one reserve of the reserve, and Saturated at it.
	State saturation.State
	// Pressure runs from 0 to 1 while the State is Throttled.
	Pressure float64
	// Slack is how much may be logged before the disk is measured again. Zero is
	// any amount.
	Slack int64
}

// minSlack keeps deletes moving on a full disk.
const minSlack = 32 << 10

// Judge returns the level that follows previous. Pending is the space that
// writes already in the log will take in tables.
func (r Reading) Judge(pending int64, previous Level) Level {
	if r.Reserve == 0 {
		return Level{}
	}
	headroom := r.Free - pending - r.Reserve
	// A byte logged is also a byte pending, so this uses half of the headroom.
	l := Level{Slack: max(headroom/4, minSlack), Pressure: 1 - float64(headroom)/float64(r.Reserve)}
	// Each state is left a little further out than it was entered.
	margin := func(s saturation.State) int64 {
		if previous.State >= s {
			return r.Reserve / 4
		}
		return 0
	}
	switch {
	case headroom <= margin(saturation.Saturated):
		l.State = saturation.Saturated
	case headroom <= r.Reserve+margin(saturation.Throttled):
		l.State = saturation.Throttled
	}
	return l
}

const (
	minReserve = 1 << 20
	// minBallast is enough to open a store and log a few thousand deletes.
	minBallast = 256 << 10
)

// FitArena returns an arena's size on a disk. Every other size in the tables follows
// from it, so on a small disk this is what lets loads and compactions fit the reserve.
func FitArena(arenaBytes, diskBytes int64) int64 {
	return min(arenaBytes, max(diskBytes/32, minReserve/4))
}

// defaultReserve has room for one arena and one compaction.
func defaultReserve(arenaBytes, diskBytes int64) int64 {
	return max(min(4*arenaBytes, diskBytes/8), minReserve)
}

// logFloor is the free space that tables leave for the log.
func (r Reading) logFloor() int64 { return min(r.Reserve/8, 1<<20) }

// ballastFor returns the ballast that a store of some size should hold. A small
// store needs little, and one that is short of space takes only the least.
func (r Reading) ballastFor(storeBytes int64, level Level) int64 {
	if r.Reserve == 0 || r.Free < 2*minBallast+r.logFloor() {
		return 0
	}
	size := int64(minBallast)
	for level.State == saturation.Healthy && size < min(4*storeBytes, r.Reserve) {
		size *= 2
	}
	return min(size, max(r.Reserve/2, minBallast))
}
