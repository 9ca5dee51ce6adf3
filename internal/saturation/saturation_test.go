package saturation

import (
	"testing"
	"time"
)

func TestClassify(t *testing.T) {
	const ms = time.Millisecond
	cfg := Config{ThrottledRatio: 0.75, RecoveryWindow: time.Second}
	var v Verdict
	for _, step := range []struct {
		at    time.Duration
		in    Inputs
		state State
		cause Cause
		since time.Duration
	}{
		{0, Inputs{Depth: 0.74}, Healthy, CauseNone, 0},
		{200 * ms, Inputs{Depth: 0.75}, Throttled, CauseAdmissionDepth, 200 * ms},
		{400 * ms, Inputs{Depth: 1}, Throttled, CauseAdmissionDepth, 200 * ms},
		{600 * ms, Inputs{}, Healthy, CauseNone, 600 * ms},
		{700 * ms, Inputs{Depth: 1, TimedOut: true}, Saturated, CauseDispatchTimeouts, 700 * ms},
		{800 * ms, Inputs{TimedOut: true, Failing: true}, Saturated, CauseProviderFailures, 700 * ms},
		{5000 * ms, Inputs{}, Throttled, CauseNone, 5000 * ms},
		{5200 * ms, Inputs{Depth: 1}, Throttled, CauseAdmissionDepth, 5000 * ms},
		{5999 * ms, Inputs{}, Throttled, CauseNone, 5000 * ms},
		{6000 * ms, Inputs{}, Healthy, CauseNone, 6000 * ms},
	} {
		if v = cfg.Classify(step.in, v, step.at); v.State != step.state || v.Cause != step.cause || v.Since != step.since {
			t.Errorf("at %v with %+v: %v (%v) since %v; want %v (%v) since %v",
				step.at, step.in, v.State, v.Cause, v.Since, step.state, step.cause, step.since)
		}
	}
}

func TestNoRecoveryWindow(t *testing.T) {
	if v := (Config{ThrottledRatio: 1}).Classify(Inputs{}, Verdict{State: Saturated}, 0); v.State != Healthy {
		t.Errorf("state = %v", v.State)
	}
}
