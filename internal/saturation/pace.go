package saturation

import "time"

const (
	// fullPaceCost is the size of write that is paced for longest.
	fullPaceCost = 64 << 10
	// leastShare is what the smallest write, and the lightest pressure, each
	// leave of the ceiling.
	leastShare = 0.25
)

// Pace returns the least time that a write should take.
//
// It is for the causes that no queue pushes back on. Depth and backlog already
// slow a write by making it wait its turn, and to delay it more for them, or for
// the recovery hold, would only idle the log.
func (v *Verdict) Pace(ceiling time.Duration, cost int64, shrinks bool) time.Duration {
	if v.State != Throttled {
		return 0
	}
	share := func(x float64) float64 { return leastShare + (1-leastShare)*min(max(x, 0), 1) }
	var pressure float64
	if v.Has(CauseMaterialiserDrainLag) {
		pressure = share(v.lagPressure)
	}
	if v.Has(CauseMaterialiserPinLatency) {
		pressure = max(pressure, share(0.5))
	}
	if v.Has(CauseDiskSpace) && !shrinks {
		pressure = max(pressure, share(v.diskPressure))
	}
	return time.Duration(float64(ceiling) * pressure * share(float64(cost)/fullPaceCost))
}
