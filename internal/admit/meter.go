package admit

import (
	"math"
	"time"
)

// meterMemory is the time in which an observation loses most of its weight.
const meterMemory = time.Second

// A meter measures how fast the queue drains, which is the rate of the slowest
// stage behind it. It counts only time in which writes were left waiting: at
// other times the rate is that of the callers, and says nothing of the store.
type meter struct {
	bytes, seconds float64 // decaying sums

	backlog bool          // the last group left writes waiting
	taken   int64         // the cost of that group
	at      time.Duration // when it was taken
}

func (m *meter) observe(taken int64, backlog bool, now time.Duration) {
	if m.backlog || m.bytes > 0 {
		keep := math.Exp(-float64(now-m.at) / float64(meterMemory))
		m.bytes, m.seconds = m.bytes*keep, m.seconds*keep
	}
	if m.backlog {
		m.bytes, m.seconds = m.bytes+float64(m.taken), m.seconds+(now-m.at).Seconds()
	} else if m.bytes < 1 {
		m.bytes, m.seconds = 0, 0
	}
	m.backlog, m.taken, m.at = backlog, taken, now
}

// time returns how long a backlog takes to drain, or zero if the queue has none
// or the rate is not known yet.
func (m *meter) time(bytes int64) time.Duration {
	if !m.backlog || m.bytes < 1 {
		return 0
	}
	return time.Duration(min(float64(bytes)*m.seconds/m.bytes, time.Hour.Seconds()) * float64(time.Second))
}
