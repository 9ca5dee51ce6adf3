package saturation

import "time"

// Config holds a tree's thresholds.
type Config struct {
	ThrottledRatio float64
	SaturateAtCap  bool

	DispatchTimeout          time.Duration
	DispatchTimeoutThreshold int
	ProviderFailureThreshold int

	FlushLatencyThreshold, DrainLagThreshold, PinLatencyThreshold time.Duration
	FlushLatencyWindows, DrainLagWindows, PinLatencyWindows       int

	LagHolderLogInterval time.Duration
	RecoveryWindow       time.Duration
}

// nearBound is the Backlog at which a tree is Throttled.
const nearBound = 0.9

// A Condition is the state that one cause calls for, and since when it has called
// for any but Healthy.
type Condition struct {
	State State
	Since time.Duration
}

// A Verdict is a State and its reasons. The zero value is Healthy.
type Verdict struct {
	State State
	Cause Cause
	// Since is when the State began.
	Since      time.Duration
	Conditions [Causes]Condition
	// WarnOfLag says that it is time to log who is holding the tree back.
	WarnOfLag bool

	slowFlushes, lagging, slowPins int // consecutive windows
	lagPressure, diskPressure      float64
	warnedAt                       time.Duration
	recovering                     bool
	recoveredAt                    time.Duration
}

// Has reports whether a cause is active.
func (v *Verdict) Has(c Cause) bool { return v.Conditions[c].State != Healthy }

// AtRest reports whether nothing is active or building up, so that the verdict
// stays as it is for as long as the inputs are quiet.
func (v *Verdict) AtRest() bool {
	return v.State == Healthy && v.slowFlushes+v.lagging+v.slowPins == 0
}

// NeedsProbe reports whether only a good append can clear the verdict.
func (v *Verdict) NeedsProbe() bool {
	return v.Has(CauseDispatchTimeouts) || v.Has(CauseFlushLatency)
}

// Classify returns the verdict that follows previous.
func (c *Config) Classify(shared *Shared, own Own, previous Verdict, now time.Duration) Verdict {
	v := previous
	v.WarnOfLag = false
	c.judgeAcute(&v, shared, now)
	if shared.EndOfWindow {
		c.judgeLatency(&v, shared, now)
		c.judgeQueues(&v, own, now)
		c.judgeLag(&v, own.Lag, now)
	}

	v.State, v.Cause = Healthy, CauseNone
	for cause, condition := range v.Conditions {
		if condition.State > v.State {
			v.State, v.Cause = condition.State, Cause(cause)
		}
	}
	if previous.State == Saturated {
		v.recovering, v.recoveredAt = true, now
	}
	if v.recovering = v.recovering && now-v.recoveredAt < c.RecoveryWindow; v.recovering {
		v.State = max(v.State, Throttled)
	}
	if v.State != previous.State {
		v.Since = now
	}
	return v
}

// set gives a cause a state if it is active, and clears it otherwise.
func (v *Verdict) set(cause Cause, active bool, state State, now time.Duration) {
	if !active {
		v.Conditions[cause] = Condition{}
		return
	}
	if !v.Has(cause) {
		v.Conditions[cause].Since = now
	}
	v.Conditions[cause].State = state
}

// judgeAcute trips on a threshold, and then holds until an append is good.
func (c *Config) judgeAcute(v *Verdict, in *Shared, now time.Duration) {
	failing := in.Log.Failing && (in.Log.Failures >= c.ProviderFailureThreshold || v.Has(CauseProviderFailures))
	v.set(CauseProviderFailures, failing, Saturated, now)

	timedOut := in.Log.Pending >= c.DispatchTimeout && max(in.Batches, 1) >= c.DispatchTimeoutThreshold ||
		v.Has(CauseDispatchTimeouts) && in.Log.bad(c.DispatchTimeout)
	v.set(CauseDispatchTimeouts, timedOut, Saturated, now)

	v.set(CauseDiskSpace, in.Disk != Healthy, in.Disk, now)
	v.diskPressure = in.DiskPressure
}

func (c *Config) judgeLatency(v *Verdict, in *Shared, now time.Duration) {
	v.slowFlushes = in.Log.slowRun(v.slowFlushes, c.FlushLatencyThreshold)
	slow := v.slowFlushes >= c.FlushLatencyWindows ||
		v.Has(CauseFlushLatency) && c.FlushLatencyThreshold != Never && in.Log.bad(c.FlushLatencyThreshold)
	v.set(CauseFlushLatency, slow, Saturated, now)

	if in.Pin.Failures > 0 && c.PinLatencyThreshold != Never {
		v.slowPins++
	} else {
		v.slowPins = in.Pin.slowRun(v.slowPins, c.PinLatencyThreshold)
	}
	v.set(CauseMaterialiserPinLatency, v.slowPins >= c.PinLatencyWindows, Throttled, now)
}

// judgeQueues trips at a level and clears at half of it, so that a load which
// hovers about the level does not make the state flap.
func (c *Config) judgeQueues(v *Verdict, in Own, now time.Duration) {
	over := func(cause Cause, value, level float64) bool {
		return value >= level || v.Has(cause) && value >= level/2
	}
	if in.AtCap && c.SaturateAtCap {
		v.set(CauseAdmissionDepth, true, Saturated, now)
	} else {
		v.set(CauseAdmissionDepth, over(CauseAdmissionDepth, in.Depth, c.ThrottledRatio), Throttled, now)
	}
	v.set(CauseBacklog, over(CauseBacklog, in.Backlog, nearBound), Throttled, now)
}

func (c *Config) judgeLag(v *Verdict, lag, now time.Duration) {
	if lag <= c.DrainLagThreshold {
		v.lagging = 0
	} else if v.lagging++; v.lagging == 1 || now-v.warnedAt >= c.LagHolderLogInterval {
		v.WarnOfLag, v.warnedAt = true, now
	}
	v.lagPressure = float64(lag)/float64(c.DrainLagThreshold) - 1
	v.set(CauseMaterialiserDrainLag, v.lagging >= c.DrainLagWindows, Throttled, now)
}
