package table

import (
	"sync"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"github.com/lattice-kv/lattice/internal/durable"
)

// burstGap is the longest time between two loads of one burst.
const burstGap = 600 * time.Millisecond

// A scheduler decides when Pebble may start a compaction. It differs from
// Pebble's own in starting none during Open, which would wait for it to end,
// and in holding them back for a while at times.
type scheduler struct {
	backlog *backlog
	space   Space
	poke    func() // has grant called soon
	pebble  pebble.DBForCompaction

	mu      sync.Mutex
	started bool
	hurried bool // Compact is waiting
	running int
	pause   time.Duration
	resume  time.Time

	inLoad   bool
	lastLoad time.Time
}

func (s *scheduler) Register(_ int, db pebble.DBForCompaction) { s.pebble = db }
func (s *scheduler) Unregister()                               { s.allow(false) }
func (s *scheduler) UpdateGetAllowedWithoutPermission()        { s.poke() }

func (s *scheduler) allow(allowed bool) {
	s.mu.Lock()
	s.started = allowed
	s.mu.Unlock()
	s.backlog.gear(allowed)
	s.poke()
}

func (s *scheduler) hurry(hurried bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.hurried = hurried
}

// TrySchedule asks to start a compaction. If refused, Pebble waits for grant.
func (s *scheduler) TrySchedule() (bool, pebble.CompactionGrantHandle) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.started || s.running >= s.pebble.GetAllowedWithoutPermission() || !s.dueLocked(time.Now()) {
		return false, nil
	}
	s.running++
	s.backlog.running(s.running)
	return true, s
}

// dueLocked holds compaction back after a failure, and spares the disk until loads
// have piled up. Till then only one runs, so that the log keeps its share. And none
// starts during a burst of loads, unless space is short or somebody is waiting: one
// afterwards merges what several would have.
func (s *scheduler) dueLocked(now time.Time) bool {
	return !now.Before(s.resume) &&
		(s.backlog.depth() >= easySublevels || s.running == 0 && (!s.inBurstLocked(now) || s.hurried || s.space.Short()))
}

func (s *scheduler) inBurstLocked(now time.Time) bool {
	return s.inLoad || now.Sub(s.lastLoad) < burstGap
}

func (s *scheduler) inBurst() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.inBurstLocked(time.Now())
}

func (s *scheduler) loading(inLoad bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.inLoad, s.lastLoad = inLoad, time.Now()
}

// grant starts the compactions that are waiting, as far as they are allowed.
func (s *scheduler) grant() {
	for {
		if waiting, _ := s.pebble.GetWaitingCompaction(); !waiting {
			return
		}
		if ok, _ := s.TrySchedule(); !ok {
			return
		}
		if !s.pebble.Schedule(s) {
			s.release()
			return
		}
	}
}

func (s *scheduler) release() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.running--
	s.backlog.running(s.running)
}

// ended notes how a compaction ended.
func (s *scheduler) ended(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err == nil {
		s.pause = 0
		return
	}
	s.pause = durable.Backoff(s.pause)
	s.resume = time.Now().Add(s.pause)
}

// The rest makes a scheduler the handle of each compaction that it grants.

func (s *scheduler) Started()                                          {}
func (s *scheduler) MeasureCPU(pebble.CompactionGoroutineKind)         {}
func (s *scheduler) CumulativeStats(pebble.CompactionGrantHandleStats) {}

func (s *scheduler) Done() {
	s.release()
	s.poke()
}
