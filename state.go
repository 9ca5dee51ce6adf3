package lattice

import "github.com/lattice-kv/lattice/internal/saturation"

// State is how much pressure a tree is under. A greater State is worse.
type State = saturation.State

const (
	// Healthy means that writes go straight through.
	Healthy = saturation.Healthy
	// Throttled means that writes are queueing, or that the log has only just
	// recovered. Slow down, or some will be refused.
	Throttled = saturation.Throttled
	// Saturated means that the log is failing or not answering. Pause.
	Saturated = saturation.Saturated
)

// Cause is why a tree is under pressure.
type Cause = saturation.Cause

const (
	// CauseNone is the absence of pressure.
	CauseNone = saturation.CauseNone
	// CauseAdmissionDepth means that the tree's queue is long.
	CauseAdmissionDepth = saturation.CauseAdmissionDepth
	// CauseDispatchTimeouts means that an append has outlasted DispatchTimeout.
	CauseDispatchTimeouts = saturation.CauseDispatchTimeouts
	// CauseProviderFailures means that appends to the log are failing.
	CauseProviderFailures = saturation.CauseProviderFailures
)

// State returns the pressure that a write to the tree would meet. It is cheap
// enough to call before every write.
func (t *Tree) State() State { return t.db.pipeline.State(&t.handle) }

// Stats is the work that a DB has in hand.
type Stats struct {
	// QueuedBytes is the size of the writes that are waiting for their turn.
	QueuedBytes int64
	// RecentBytes is the memory taken by writes that are not yet in tables.
	RecentBytes int64
	// CompactionDebt estimates the bytes that compaction has yet to write.
	CompactionDebt int64
	// Compacting reports whether a compaction is running.
	Compacting bool
}

// Stats returns the present figures. It never waits for the disk.
func (db *DB) Stats() Stats {
	b := db.store.Backlog()
	return Stats{db.pipeline.QueuedBytes(), b.RecentBytes, b.CompactionDebt, b.Compacting}
}
