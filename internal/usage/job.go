package usage

import (
	"slices"
	"time"

	"github.com/lattice-kv/lattice/internal/batch"
	"github.com/lattice-kv/lattice/internal/quota"
	"github.com/lattice-kv/lattice/internal/store"
)

const (
	// A range delete waits while its tree has manyJobs. If too many come at once all the
	// same, the account is made loose instead.
	manyJobs, maxJobsPerTree, maxJobs = 64, 1024, 8192
	// maxScans is how many jobs may outlast their arena, for which each needs a scan.
	maxScans = 512
	// maxCounts is how many trees are counted at once.
	maxCounts = 16
)

// sliceKeys is how many keys a job reads before others get a turn.
const sliceKeys = 4096

// A job reads a range as of a moment: to credit what a range delete removed, or to count
// a whole tree. It is guarded by the book's reading mutex, apart from what it is made with.
type job struct {
	tree     batch.TreeID
	from, to string
	sign     int64
	began    int64

	moment store.Moment // until it has a scan
	scan   *store.Scan
	err    error
}

func (j *job) isCount() bool { return j.sign > 0 }

// open makes the job independent of the arenas.
func (j *job) open(s *store.Store) {
	if j.scan == nil && j.err == nil {
		j.scan, j.err = s.ScanAt(j.moment, j.tree, j.from, j.to)
		j.moment = store.Moment{}
	}
}

func (j *job) close() {
	if j.scan != nil {
		j.scan.Close()
	}
}

func (b *Book) beginJobLocked(a *Account, j *job) {
	if j.isCount() {
		b.settler.counts++
	}
	j.tree, j.began, a.jobs, b.settler.jobs[j] = a.tree, b.clock.Now(), append(a.jobs, j), a
	b.queueLocked(a)
}

func (b *Book) endJobLocked(a *Account, j *job) {
	a.jobs = slices.DeleteFunc(a.jobs, func(other *job) bool { return other == j })
	if delete(b.settler.jobs, j); j.isCount() {
		b.settler.counts--
		b.unblockLocked()
	}
}

// restartLocked leaves an account nothing but its total. That stands in for what a
// count has yet to reach, so writes that are far from a limit need not wait.
func (b *Book) restartLocked(a *Account) {
	guess, unknown := a.total(), a.unknown
	b.resetLocked(a)
	a.guess, a.unknown, a.time = guess, unknown, b.clock.Now()
}

func (b *Book) beginCountLocked(a *Account) {
	b.restartLocked(a)
	b.beginJobLocked(a, &job{moment: b.cfg.Store.Published(), sign: +1})
	a.refresh()
}

// countShare is the most of the time that goes to counts that nobody needs.
const countShare = 10

// work does a slice of a job, for an account that was at some time.
func (b *Book) work(a *Account, j *job, resets int, time int64) {
	b.reading.Lock()
	j.open(b.cfg.Store)
	scan, err := j.scan, j.err
	b.reading.Unlock()

	// A count must find every lot that a later write has cancelled, and a credit must
	// cancel none that was never counted.
	found, more := change{now: time}, false
	if !j.isCount() {
		found.now = b.clock.Now()
	}
	if err == nil {
		more, err = scan.Measure(sliceKeys, func(f batch.Footprint) { found.count(f, j.sign) })
	}
	if !more && scan != nil {
		scan.Close()
	}

	b.mu.Lock()
	defer b.mu.Unlock()
	if a.resets != resets {
		return
	}
	if added := a.active.add(&found, a.time, b.nodes); j.isCount() {
		a.guess = a.guess.Minus(added)
	}
	if b.settler.lots += int64(len(found.lots)); b.settler.lots > b.cfg.ArenaBytes/512 {
		b.crowded.Store(true)
	}
	if b.touchLocked(a); !more {
		b.finishLocked(a, j, err)
	}
	a.refresh()
}

func (b *Book) finishLocked(a *Account, j *job, err error) {
	if b.endJobLocked(a, j); err != nil {
		b.failLocked(a, err)
		return
	}
	now := b.clock.Now()
	if took := now - j.began; j.isCount() {
		a.guess, a.unknown, a.failed = quota.Tally{}, false, false
		a.countAfter = now + max(countShare*took, int64(time.Second))
		b.unsaved.Store(true)
	}
	a.wake(nil)
}
