package table

import "sync"

// Every load adds a sublevel that reads must search until compaction merges
// it away, and Pebble does nothing to slow loads down. So past easySublevels a
// load is geared to compaction: each byte of it waits for compaction to write
// some, and more for each further sublevel. At maxSublevels it waits for all
// of it. It never waits while none is running, or one damaged table, which
// cannot be compacted, would stop all writes.
const (
	easySublevels = 6
	maxSublevels  = 32
)

// toll returns the bytes that compaction must write for each byte loaded.
func toll(sublevels int) float64 {
	return float64(max(min(sublevels, maxSublevels)-easySublevels, 0)) / 2
}

// A backlog tracks the work that compaction has yet to do.
type backlog struct {
	mu          sync.Mutex
	progress    sync.Cond
	sublevels   int
	debt        int64
	tableBytes  int64
	compactions int
	owed        float64 // bytes of compaction that the load is waiting for
	geared      bool    // cleared to let a load finish when the DB is stopping
}

// maxCredit lets loads and compaction run a little out of step.
const maxCredit = 8 << 20

func (b *backlog) init() { b.progress.L = &b.mu }

func (b *backlog) update(change func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if change(); !b.blockedLocked() {
		b.progress.Broadcast()
	}
}

func (b *backlog) gear(on bool)  { b.update(func() { b.geared = on }) }
func (b *backlog) running(n int) { b.update(func() { b.compactions = n }) }

func (b *backlog) compacted(bytes int) {
	b.update(func() { b.owed = max(b.owed-float64(bytes), -maxCredit) })
}

func (b *backlog) measured(sublevels int, debt, tableBytes int64) {
	b.update(func() { b.sublevels, b.debt, b.tableBytes = sublevels, debt, tableBytes })
}

func (b *backlog) depth() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.sublevels
}

func (b *backlog) blockedLocked() bool {
	return b.compactions > 0 && b.geared && (b.sublevels >= maxSublevels || b.owed > 0)
}

// loaded waits until compaction has paid for bytes of a load.
func (b *backlog) loaded(bytes int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.owed += toll(b.sublevels) * float64(bytes)
	for b.blockedLocked() {
		b.progress.Wait()
	}
	b.owed = min(b.owed, 0)
}

// Backlog is the state of compaction.
type Backlog struct {
	Debt       int64 // an estimate of the bytes that it has yet to write
	Compacting bool
	// Pressure rises from 0, where loads begin to wait for it, to 1, where they stop.
	Pressure   float64
	TableBytes int64
	// EntryBytes is about the most that deleting a key frees, as of when the tables were last idle.
	EntryBytes int64
}

// Backlog returns the present backlog, without waiting for the disk.
func (db *DB) Backlog() Backlog {
	b := &db.backlog
	b.mu.Lock()
	defer b.mu.Unlock()
	return Backlog{b.debt, b.compactions > 0, toll(b.sublevels) / toll(maxSublevels), b.tableBytes, db.entryBytes.Load()}
}
