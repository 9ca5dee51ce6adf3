package saturation

import "time"

// Shared is what has been observed of the parts that all trees share.
type Shared struct {
	// EndOfWindow marks a regular sample. Between samples only failures, timeouts
	// and the disk are judged, and the other inputs stand as they were.
	EndOfWindow bool

	Log     Timing
	Batches int    // in the append under way
	Pin     Timing // of the loads that write the pin
	// Disk is the state that free space calls for. While it is Throttled,
	// DiskPressure rises from 0 to 1 as the reserve nears.
	Disk         State
	DiskPressure float64
}

// Own is what has been observed of one tree over a window.
type Own struct {
	// Depth is the greatest use of its admission window, where 1 is all of it.
	Depth float64
	// AtCap says that its queue was full.
	AtCap bool
	// Lag is how far behind its slowest fresh consumer is.
	Lag time.Duration
	// Backlog is how near background work is to its bound, where 1 is at it. It is
	// zero for a tree that has written less than its share.
	Backlog float64
}

// Timing describes an operation that is done one at a time.
type Timing struct {
	Slowest time.Duration // of those that succeeded in this window
	Latest  time.Duration // of the last that succeeded, in any window
	Pending time.Duration // the age of the one under way
	// Failures counts the batches that failed in this window, and in earlier
	// ones if nothing has succeeded since.
	Failures int
	Failing  bool // the last one failed
}

// bad reports whether there is yet to be a good, quick one.
func (t Timing) bad(threshold time.Duration) bool {
	return t.Failing || max(t.Latest, t.Pending) >= threshold
}

// slowRun extends a count of consecutive slow windows. A window in which nothing
// ended, and what is under way is not yet slow, says nothing either way.
func (t Timing) slowRun(run int, threshold time.Duration) int {
	switch {
	case max(t.Slowest, t.Pending) >= threshold:
		return run + 1
	case t.Slowest == 0 && t.Pending > 0:
		return run
	}
	return 0
}

// A Stopwatch gathers a Timing. The zero value is ready.
type Stopwatch struct {
	timing             Timing
	running            bool
	began, beganBefore time.Duration
}

// Begin notes the start of an operation.
func (s *Stopwatch) Begin(now time.Duration) { s.running, s.began, s.beganBefore = true, now, s.began }

// Cancel undoes Begin.
func (s *Stopwatch) Cancel() { s.running, s.began = false, s.beganBefore }

// Began returns when the last operation began, and whether it is under way.
func (s *Stopwatch) Began() (at time.Duration, running bool) { return s.began, s.running }

// Succeed notes its success, and returns how long it took.
func (s *Stopwatch) Succeed(now time.Duration) time.Duration {
	took := max(now-s.began, 1)
	s.running, s.timing.Failing = false, false
	s.timing.Latest, s.timing.Slowest = took, max(s.timing.Slowest, took)
	return took
}

// Fail notes its failure, and how many batches were in it.
func (s *Stopwatch) Fail(batches int) {
	s.running, s.timing.Failing = false, true
	s.timing.Failures += max(batches, 1)
}

// Read returns the timing of the window so far.
func (s *Stopwatch) Read(now time.Duration) Timing {
	t := s.timing
	if s.running {
		t.Pending = max(now-s.began, 1)
	}
	return t
}

// NextWindow begins a window.
func (s *Stopwatch) NextWindow() {
	if s.timing.Slowest = 0; !s.timing.Failing {
		s.timing.Failures = 0
	}
}
