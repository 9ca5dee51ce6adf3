package commit

import (
	"errors"
	"sync/atomic"
	"time"

	"github.com/lattice-kv/lattice/internal/fault"
	"github.com/lattice-kv/lattice/internal/quota"
)

// Totals has the fields of lattice.Totals, which documents them.
type Totals struct {
	Offered, Accepted, Refused int64
	Turns, Appends             int64
	QueueWait, AppendTime      time.Duration
	Appending                  time.Duration
}

type totals struct {
	offered, accepted, refused atomic.Int64

	// Guarded by the pipeline's mutex.
	turns, appends        int64
	queueWait, appendTime time.Duration
}

// ended counts the outcome of a write that was offered.
func (t *totals) ended(err error) {
	if err == nil {
		t.accepted.Add(1)
		return
	}
	_, pressed := errors.AsType[*Refusal](err)
	if _, exceeded := errors.AsType[*Excess](err); pressed || exceeded || errors.Is(err, fault.ErrPaused) {
		t.refused.Add(1)
	}
}

// Totals returns what has become of all writes since the start.
func (p *Pipeline) Totals() Totals {
	p.mu.Lock()
	defer p.mu.Unlock()
	t := &p.signal.totals
	return Totals{
		Accepted: t.accepted.Load(), Refused: t.refused.Load(), Offered: t.offered.Load(),
		Turns: t.turns, QueueWait: t.queueWait, Appends: t.appends, AppendTime: t.appendTime,
		Appending: p.signal.log.Read(p.now()).Pending,
	}
}

// streakGap is how long a subject's limits must refuse nothing for a streak to end.
const streakGap = 30 * time.Second

// A streak is a run of refusals by one subject's own limits. Callers may race to extend it, and
// any one's account will do.
type streak struct {
	since, until atomic.Int64
	dimension    atomic.Int32
}

// A Streak has the fields of lattice.Refusing.
type Streak struct {
	Dimension quota.Dimension
	Age       time.Duration
}

func (s *streak) extend(d quota.Dimension, now time.Duration) {
	if s.until.Swap(int64(now+streakGap)) <= int64(now) {
		s.since.Store(int64(now))
	}
	s.dimension.Store(int32(d))
}

// read returns nil if it has ended.
func (s *streak) read(now time.Duration) *Streak {
	if s.until.Load() <= int64(now) {
		return nil
	}
	return &Streak{quota.Dimension(s.dimension.Load()), max(now-time.Duration(s.since.Load()), 0)}
}

func (s *streak) end() { s.until.Store(0) }
