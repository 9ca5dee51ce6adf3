// Package saturation decides how much pressure a tree is under. It has no
// clock and does no I/O.
package saturation

import "time"

// State is how much pressure a tree is under. A greater State is worse.
type State int32

// The states.
const (
	Healthy State = iota
	Throttled
	Saturated
)

func (s State) String() string {
	return name(s, "healthy", "throttled", "saturated")
}

// Cause is the input that decided a State.
type Cause int32

// The causes.
const (
	CauseNone Cause = iota
	CauseAdmissionDepth
	CauseDispatchTimeouts
	CauseProviderFailures
)

func (c Cause) String() string {
	return name(c, "none", "admission_depth", "dispatch_timeouts", "provider_failures")
}

func name[T ~int32](v T, names ...string) string {
	if v < 0 || int(v) >= len(names) {
		return "unknown"
	}
	return names[v]
}

// Config holds the thresholds.
type Config struct {
	ThrottledRatio float64
	RecoveryWindow time.Duration
}

// Inputs is what has been observed.
type Inputs struct {
	// Depth is the greatest use of the admission window since the last verdict,
	// where 1 is all of it.
	Depth float64
	// TimedOut and Failing say that an append outlasted its timeout or failed,
	// and that none has worked since.
	TimedOut, Failing bool
}

// A Verdict is a State and its reason. The zero value is Healthy.
type Verdict struct {
	State State
	Cause Cause
	// Since is when the State began.
	Since time.Duration

	recovering  bool
	recoveredAt time.Duration
}

// Classify returns the verdict that follows previous. Times are readings of a
// monotonic clock.
func (c Config) Classify(in Inputs, previous Verdict, now time.Duration) Verdict {
	v := previous
	if previous.State == Saturated {
		v.recovering, v.recoveredAt = true, now
	}
	v.recovering = v.recovering && now-v.recoveredAt < c.RecoveryWindow

	switch {
	case in.Failing:
		v.State, v.Cause = Saturated, CauseProviderFailures
	case in.TimedOut:
		v.State, v.Cause = Saturated, CauseDispatchTimeouts
	case in.Depth >= c.ThrottledRatio:
		v.State, v.Cause = Throttled, CauseAdmissionDepth
	case v.recovering:
		v.State, v.Cause = Throttled, CauseNone
	default:
		v.State, v.Cause = Healthy, CauseNone
	}
	if v.State != previous.State {
		v.Since = now
	}
	return v
}
