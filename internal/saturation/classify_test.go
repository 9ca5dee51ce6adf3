package saturation

import (
	"testing"
	"time"
)

const (
	ms     = time.Millisecond
	window = 200 * ms
)

// A scenario runs the classifier in virtual time, on the default thresholds.
type scenario struct {
	*testing.T
	Config
	log, pin Stopwatch
	shared   Shared
	own      Own
	verdict  Verdict
	now      time.Duration
	warnings int
}

func newScenario(t *testing.T) *scenario {
	t.Helper()
	return &scenario{T: t, Config: Config{
		ThrottledRatio: 0.75, DispatchTimeout: 10 * time.Second, DispatchTimeoutThreshold: 1, ProviderFailureThreshold: 1,
		FlushLatencyThreshold: time.Second, DrainLagThreshold: 30 * time.Second, PinLatencyThreshold: Never,
		FlushLatencyWindows: 3, DrainLagWindows: 3, PinLatencyWindows: 3,
		LagHolderLogInterval: 10 * time.Minute, RecoveryWindow: time.Second,
	}}
}

func (s *scenario) judge(endOfWindow bool) {
	s.shared.EndOfWindow, s.shared.Log, s.shared.Pin = endOfWindow, s.log.Read(s.now), s.pin.Read(s.now)
	if s.verdict = s.Classify(&s.shared, s.own, s.verdict, s.now); s.verdict.WarnOfLag {
		s.warnings++
	}
}

// wait lets time pass, with a sample at the end of each window.
func (s *scenario) wait(d time.Duration) {
	end := s.now + d
	for next := s.now.Truncate(window) + window; next <= end; next += window {
		s.now = next
		s.judge(true)
		s.log.NextWindow()
		s.pin.NextWindow()
	}
	s.now = end
}

func (s *scenario) flush(took time.Duration) {
	s.log.Begin(s.now)
	s.wait(took)
	s.log.Succeed(s.now)
	s.judge(false)
}

func (s *scenario) fail(batches int) {
	s.log.Begin(s.now)
	s.log.Fail(batches)
	s.judge(false)
}

func (s *scenario) want(state State, cause Cause) {
	s.Helper()
	if v := s.verdict; v.State != state || v.Cause != cause {
		s.Fatalf("at %v: %v for %v, want %v for %v", s.now, v.State, v.Cause, state, cause)
	}
}

var rules = map[string]func(*scenario){
	"depth throttles at the ratio, and clears at half of it": func(s *scenario) {
		for _, step := range []struct {
			depth float64
			state State
			cause Cause
		}{{0.74, Healthy, CauseNone}, {0.75, Throttled, CauseAdmissionDepth}, {0.4, Throttled, CauseAdmissionDepth}, {0.3, Healthy, CauseNone}} {
			s.own.Depth = step.depth
			s.wait(window)
			s.want(step.state, step.cause)
		}
	},
	"a full queue saturates only if asked to": func(s *scenario) {
		s.own = Own{Depth: 1, AtCap: true}
		s.wait(window)
		s.want(Throttled, CauseAdmissionDepth)
		s.SaturateAtCap = true
		s.wait(window)
		s.want(Saturated, CauseAdmissionDepth)
	},
	"a failure shows at once, and holds until an append works": func(s *scenario) {
		s.fail(1)
		s.want(Saturated, CauseProviderFailures)
		s.wait(time.Hour)
		s.want(Saturated, CauseProviderFailures)
		s.flush(ms)
		s.want(Throttled, CauseNone)
	},
	"failures count within a window, and across windows until one works": func(s *scenario) {
		s.ProviderFailureThreshold = 3
		s.fail(2)
		s.flush(ms)
		s.wait(window)
		s.fail(2)
		s.wait(window)
		s.want(Healthy, CauseNone)
		s.fail(0)
		s.want(Saturated, CauseProviderFailures)
	},
	"a timeout holds until an append is quick": func(s *scenario) {
		s.FlushLatencyThreshold = Never
		s.log.Begin(s.now)
		s.wait(10*time.Second - ms)
		s.want(Healthy, CauseNone)
		s.wait(ms)
		s.want(Saturated, CauseDispatchTimeouts)
		s.log.Succeed(s.now)
		s.wait(time.Hour)
		s.want(Saturated, CauseDispatchTimeouts)
		s.flush(ms)
		s.want(Throttled, CauseNone)
	},
	"a timeout needs enough writes in it": func(s *scenario) {
		s.FlushLatencyThreshold, s.DispatchTimeoutThreshold, s.shared.Batches = Never, 3, 2
		s.flush(time.Minute)
		s.want(Healthy, CauseNone)
		s.shared.Batches = 3
		s.flush(time.Minute)
		s.want(Saturated, CauseDispatchTimeouts)
	},
	"a flush that is still in flight counts as slow": func(s *scenario) {
		s.log.Begin(s.now)
		s.wait(1200 * ms)
		s.want(Healthy, CauseNone)
		s.wait(window)
		s.want(Saturated, CauseFlushLatency)
	},
	"flushes that are each longer than a window add up": func(s *scenario) {
		s.flush(1100 * ms)
		s.want(Healthy, CauseNone)
		s.flush(1100 * ms)
		s.flush(1100 * ms)
		s.want(Saturated, CauseFlushLatency)
	},
	"a quick window ends a run of slow ones": func(s *scenario) {
		for range 10 {
			s.flush(1010 * ms)
			for range 400 {
				s.flush(ms)
				s.want(Healthy, CauseNone)
			}
		}
	},
	"slowness is not cured by silence": func(s *scenario) {
		s.flush(3 * time.Second)
		s.wait(time.Hour)
		s.want(Saturated, CauseFlushLatency)
		if !s.verdict.NeedsProbe() {
			s.Error("no probe is asked for")
		}
		s.flush(ms)
		s.wait(window)
		s.want(Throttled, CauseNone)
	},
	"lag throttles after three windows, and never saturates": func(s *scenario) {
		s.own.Lag = time.Hour
		s.wait(2 * window)
		s.want(Healthy, CauseNone)
		s.wait(time.Hour)
		s.want(Throttled, CauseMaterialiserDrainLag)
		s.own.Lag = 30 * time.Second
		s.wait(window)
		s.want(Healthy, CauseNone)
	},
	"lag is warned of at once, then at intervals, and afresh after recovery": func(s *scenario) {
		for _, step := range []struct {
			lag, wait, interval time.Duration
			warnings            int
		}{
			{time.Hour, window, 10 * time.Minute, 1},
			{time.Hour, 25 * time.Minute, 10 * time.Minute, 3},
			{0, window, 10 * time.Minute, 3},
			{time.Hour, time.Hour, Never, 4},
		} {
			s.own.Lag, s.LagHolderLogInterval = step.lag, step.interval
			if s.wait(step.wait); s.warnings != step.warnings {
				s.Fatalf("%d warnings by %v, want %d", s.warnings, s.now, step.warnings)
			}
		}
	},
	"slow or failing pins throttle only if asked to": func(s *scenario) {
		s.pin.Fail(1)
		s.wait(time.Minute)
		s.want(Healthy, CauseNone)
		s.PinLatencyThreshold = time.Second
		s.wait(3 * window)
		s.want(Throttled, CauseMaterialiserPinLatency)
		s.pin.Begin(s.now)
		s.pin.Succeed(s.now)
		s.wait(2 * window)
		s.want(Healthy, CauseNone)
		s.pin.Begin(s.now)
		s.wait(time.Minute)
		s.want(Throttled, CauseMaterialiserPinLatency)
	},
	"a backlog throttles near its bound": func(s *scenario) {
		s.own.Backlog = 0.8
		s.wait(window)
		s.want(Healthy, CauseNone)
		s.own.Backlog = 1.2
		s.wait(window)
		s.want(Throttled, CauseBacklog)
	},
	"the disk throttles, then saturates, with no wait for a sample": func(s *scenario) {
		for _, state := range []State{Throttled, Saturated} {
			s.shared.Disk = state
			s.judge(false)
			s.want(state, CauseDiskSpace)
		}
	},
	"the worst cause is named, and each keeps its own age": func(s *scenario) {
		s.own.Depth = 1
		s.wait(time.Second)
		s.fail(1)
		s.want(Saturated, CauseProviderFailures)
		if c := s.verdict.Conditions; c[CauseAdmissionDepth] != (Condition{Throttled, window}) || c[CauseProviderFailures].Since != time.Second {
			s.Errorf("conditions: %v", c)
		}
		s.flush(ms)
		s.want(Throttled, CauseAdmissionDepth)
	},
	"the recovery hold lasts its window": func(s *scenario) {
		s.fail(1)
		s.flush(0)
		s.wait(time.Second - window)
		s.want(Throttled, CauseNone)
		s.wait(window)
		s.want(Healthy, CauseNone)
		if !s.verdict.AtRest() {
			s.Error("not at rest")
		}
	},
	"the recovery hold can be off, or for ever": func(s *scenario) {
		for hold, state := range map[time.Duration]State{0: Healthy, Never: Throttled} {
			s.RecoveryWindow = hold
			s.fail(1)
			s.flush(0)
			s.want(state, CauseNone)
			s.wait(time.Hour)
			s.want(state, CauseNone)
		}
	},
	"pacing grows with lag and with size, up to its ceiling": func(s *scenario) {
		var last time.Duration
		for _, step := range []struct {
			lag  time.Duration
			cost int64
		}{{31 * time.Second, 100}, {45 * time.Second, 100}, {45 * time.Second, 1 << 15}, {time.Hour, 1 << 30}} {
			s.own.Lag = step.lag
			s.wait(time.Second)
			pace := s.verdict.Pace(25*ms, step.cost, false)
			if pace <= last {
				s.Errorf("a pace of %v follows one of %v", pace, last)
			}
			last = pace
		}
		if last != 25*ms {
			s.Errorf("the longest pace is %v", last)
		}
	},
	"pacing leaves alone what a queue already slows, and deletes on a full disk": func(s *scenario) {
		s.own, s.shared.Disk = Own{Depth: 1, Backlog: 1}, Throttled
		s.wait(window)
		if set, deletion := s.verdict.Pace(25*ms, 100, false), s.verdict.Pace(25*ms, 100, true); set == 0 || deletion != 0 {
			s.Errorf("a set is paced for %v, and a delete for %v", set, deletion)
		}
	},
}

func TestRules(t *testing.T) {
	for name, rule := range rules {
		t.Run(name, func(t *testing.T) { rule(newScenario(t)) })
	}
}
