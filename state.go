package lattice

import (
	"time"

	"github.com/lattice-kv/lattice/internal/saturation"
)

// State is how much pressure a tree is under. A greater State is worse.
type State = saturation.State

const (
	// Healthy means that writes go straight through.
	Healthy = saturation.Healthy
	// Throttled means that work is piling up, or that the tree has only just
	// recovered. Slow down, or some writes will be refused.
	Throttled = saturation.Throttled
	// Saturated means that writes cannot be taken now, and wait at the gate. Pause.
	Saturated = saturation.Saturated
)

// Cause is why a tree is under pressure.
type Cause = saturation.Cause

const (
	// CauseNone marks a return to Healthy, and the Throttled that follows Saturated.
	CauseNone = saturation.CauseNone
	// CauseAdmissionDepth means that the tree's queue is long.
	CauseAdmissionDepth = saturation.CauseAdmissionDepth
	// CauseDispatchTimeouts means that an append has outlasted DispatchTimeout.
	CauseDispatchTimeouts = saturation.CauseDispatchTimeouts
	// CauseProviderFailures means that appends to the log are failing.
	CauseProviderFailures = saturation.CauseProviderFailures
	// CauseFlushLatency means that appends to the log are slow, or one is stuck.
	CauseFlushLatency = saturation.CauseFlushLatency
	// CauseMaterialiserDrainLag means that a cursor, or the writing of tables, is
	// far behind the log.
	CauseMaterialiserDrainLag = saturation.CauseMaterialiserDrainLag
	// CauseMaterialiserPinLatency means that writes of tables are slow or failing.
	CauseMaterialiserPinLatency = saturation.CauseMaterialiserPinLatency
	// CauseBacklog means that the tree writes faster than tables can be written or
	// compacted.
	CauseBacklog = saturation.CauseBacklog
	// CauseDiskSpace means that free space is near the reserve, or at it.
	CauseDiskSpace = saturation.CauseDiskSpace
)

// A Change is a tree's move from one State to another.
type Change struct {
	Tree          string
	Previous, New State
	// Cause is the one that calls for the new state. [DB.Status] lists them all.
	Cause      Cause
	ObservedAt time.Time
	// Partition and Shard say where the cause lies, if there is more than one
	// place it could. A DB is one partition of one shard, and leaves them nil.
	Partition, Shard *int
}

// State returns the pressure that a write to the tree would meet. It is cheap
// enough to call before every write.
func (t *Tree) State() State { return t.db.pipeline.State(t.handle) }
