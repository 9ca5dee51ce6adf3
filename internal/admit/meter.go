package admit

import (
	"math"
	"time"
)

// meterMemory is the time in which an observation loses most of its weight.
const meterMemory = time.Second

// A meter measures how fast the queue drains, which is the rate of the slowest
// stage behind it. It goes by the time in which writes were left waiting. At
// other times the rate is that of the callers, and is only a lower bound.
type meter struct {
	// Decaying sums: of bytes and of time with a backlog, and of all bytes.
	bytes, seconds, all float64

	backlog bool          // the last group left writes waiting
	taken   int64         // the cost of that group
	at      time.Duration // when it was taken
}

func (m *meter) observe(taken int64, backlog bool, now time.Duration) {
	keep := math.Exp(-float64(now-m.at) / float64(meterMemory))
	m.bytes, m.seconds, m.all = m.bytes*keep, m.seconds*keep, m.all*keep+float64(taken)
	if m.backlog {
		m.bytes, m.seconds = m.bytes+float64(m.taken), m.seconds+(now-m.at).Seconds()
	}
	m.backlog, m.taken, m.at = backlog, taken, now
}

// time returns how long so many bytes take to drain, or zero if the queue has no
// backlog. It never looks much further ahead than it has looked back.
func (m *meter) time(bytes int64) time.Duration {
	if !m.backlog || m.seconds == 0 {
		return 0
	}
	rate := max(m.bytes/m.seconds, m.all/meterMemory.Seconds(), 1)
	return time.Duration(min(float64(bytes)/rate, 20*m.seconds) * float64(time.Second))
}
