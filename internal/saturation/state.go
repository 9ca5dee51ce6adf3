// Package saturation decides how much pressure a tree is under. It has no
// clock and does no I/O: times are passed in, as readings of a monotonic clock.
package saturation

import "time"

// Never is longer than any process runs, and safe to add to a time. As a
// threshold, it turns an input off.
const Never = 100 * 365 * 24 * time.Hour

// State is how much pressure a tree is under. A greater State is worse.
type State int32

// The states.
const (
	Healthy State = iota
	Throttled
	Saturated

	States = iota // how many there are
)

func (s State) String() string {
	return name(s, "healthy", "throttled", "saturated")
}

// Cause is an input that can put a tree under pressure.
type Cause int32

// The causes. Of those that call for the worst state, a Verdict names the first.
const (
	CauseNone Cause = iota
	CauseDiskSpace
	CauseProviderFailures
	CauseDispatchTimeouts
	CauseFlushLatency
	CauseAdmissionDepth
	CauseMaterialiserDrainLag
	CauseMaterialiserPinLatency
	CauseBacklog

	Causes = iota // how many there are
)

func (c Cause) String() string {
	return name(c, "none", "disk_space", "provider_failures", "dispatch_timeouts", "flush_latency",
		"admission_depth", "materialiser_drain_lag", "materialiser_pin_latency", "backlog")
}

func name[T ~int32](v T, names ...string) string {
	if v < 0 || int(v) >= len(names) {
		return "unknown"
	}
	return names[v]
}
