package lattice

import (
	"cmp"
	"slices"
	"time"

	"github.com/lattice-kv/lattice/internal/commit"
	"github.com/lattice-kv/lattice/internal/saturation"
)

// Status says what is wrong with a store, since when, and who is causing it.
type Status struct {
	// State is the worst of any tree.
	State State
	// SignalOff says that every tree reads Healthy because SampleInterval is Off.
	SignalOff bool
	// Conditions is every active cause, the worst first.
	Conditions []Condition
	// Transitions is the last 256 changes of state, the oldest first.
	Transitions []Change
	// Cursors is those of all trees, by tree and then the greatest Lag first.
	Cursors []CursorStatus
	// DiskFree and DiskReserve are zero if free space is not measured.
	DiskFree, DiskReserve int64
	Stats
}

// A Condition is a cause that is active.
type Condition struct {
	Cause Cause
	// State is the worst that it calls for, and Age how long it has been active.
	State State
	Age   time.Duration
	// Trees is how many it applies to.
	Trees int
	// Culprits is who is causing it, the worst first. It is empty when the disk is.
	Culprits []Culprit
	// Err is the failure behind it, if there is one.
	Err error
}

// A Culprit is a tree that writes too much, or a cursor that reads too little.
type Culprit struct {
	// Tenant is empty if the tree has none.
	Tree, Tenant string
	// Bytes is what the tree has queued, and has written lately.
	Bytes int64
	// Cursor is empty if the tree itself is to blame.
	Cursor string
	Lag    time.Duration
}

// CursorStatus describes a cursor.
type CursorStatus struct {
	Tree, Name string
	// Lag is the time from its first uncommitted batch to its tree's last write. It
	// is zero if there is a gap.
	Lag time.Duration
	// HoldsLog says that the log is being kept for it.
	HoldsLog bool
	// Gap says that it is past the retention, and will get [ErrCursorGap].
	Gap bool
	// Fresh says that it has been opened or committed within ConsumerFreshness.
	Fresh bool
}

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
	// Snapshots is how many are open, those of tenants included.
	Snapshots int
}

// Stats returns the part of [DB.Status] whose cost does not grow with the number
// of trees.
func (db *DB) Stats() Stats {
	b := db.store.Backlog()
	return Stats{db.pipeline.QueuedBytes(), b.ActiveBytes + b.SealedBytes, b.Debt, b.Compacting, db.snapshots.len()}
}

// Status describes the store as it is now. It never waits for the disk.
func (db *DB) Status() Status {
	return db.status(new(db.pipeline.Report()))
}

func (db *DB) status(r *commit.Report) Status {
	s := Status{State: r.State, SignalOff: r.SignalOff, DiskFree: r.Disk.Free, DiskReserve: r.Disk.Reserve, Stats: db.Stats()}
	for cause := range Cause(saturation.Causes) {
		if c := condition(r, cause); c.State != Healthy {
			s.Conditions = append(s.Conditions, c)
		}
	}
	slices.SortStableFunc(s.Conditions, func(a, b Condition) int { return cmp.Compare(b.State, a.State) })
	for _, c := range r.Transitions {
		s.Transitions = append(s.Transitions, Change(c))
	}
	for i := range r.Trees {
		s.Cursors = append(s.Cursors, cursorsOf(&r.Trees[i])...)
	}
	slices.SortStableFunc(s.Cursors, func(a, b CursorStatus) int { return cmp.Compare(a.Tree, b.Tree) })
	return s
}

func condition(r *commit.Report, cause Cause) Condition {
	c := Condition{Cause: cause}
	for i := range r.Trees {
		t := &r.Trees[i]
		if !t.Verdict.Has(cause) {
			continue
		}
		own := t.Verdict.Conditions[cause]
		c.State, c.Age = max(c.State, own.State), max(c.Age, t.Now-own.Since)
		if t.Name != "" {
			c.Trees, c.Culprits = c.Trees+1, append(c.Culprits, culprits(t, cause)...)
		}
	}
	slices.SortStableFunc(c.Culprits, func(a, b Culprit) int {
		return cmp.Or(cmp.Compare(b.Lag, a.Lag), cmp.Compare(b.Bytes, a.Bytes), cmp.Compare(a.Tree, b.Tree))
	})
	switch cause {
	case CauseProviderFailures:
		c.Err = r.LogErr
	case CauseBacklog, CauseMaterialiserDrainLag, CauseMaterialiserPinLatency:
		c.Err = r.PinErr
	case CauseDiskSpace:
		c.Err = cmp.Or(r.LogErr, r.PinErr)
	}
	return c
}

// culprits returns a tree's part in a cause that applies to it.
func culprits(t *commit.TreeReport, cause Cause) (found []Culprit) {
	itself := Culprit{Tree: t.Name, Tenant: t.Tenant, Bytes: t.QueuedBytes + t.RecentBytes}
	switch cause {
	case CauseAdmissionDepth, CauseBacklog:
		found = append(found, itself)
	case CauseMaterialiserDrainLag:
		for _, h := range t.Laggards {
			if h.Name != "" || t.OverShare {
				found = append(found, Culprit{Tree: t.Name, Tenant: t.Tenant, Bytes: itself.Bytes, Cursor: h.Name, Lag: h.Lag})
			}
		}
	case CauseDiskSpace:
		if t.OverShare {
			found = append(found, itself)
		}
		for _, c := range cursorsOf(t) {
			if c.HoldsLog {
				found = append(found, Culprit{Tree: t.Name, Tenant: t.Tenant, Bytes: itself.Bytes, Cursor: c.Name, Lag: c.Lag})
			}
		}
	}
	return found
}

func cursorsOf(t *commit.TreeReport) (cursors []CursorStatus) {
	for _, h := range t.Cursors {
		cursors = append(cursors, CursorStatus{Tree: t.Name, Name: h.Name, Lag: h.Lag, HoldsLog: h.Behind && !h.Lost, Gap: h.Lost, Fresh: h.Fresh})
	}
	return cursors
}

// TreeStatus describes a tree.
type TreeStatus struct {
	State State
	Cause Cause
	// Age is how long the tree has been in its state.
	Age time.Duration
	// QueuedWrites and QueuedBytes are what is waiting, at the gate or in the queue.
	QueuedWrites int
	QueuedBytes  int64
	// Accepted, Refused and Paced count its writes since Open, while it has existed.
	// Refused is for pressure; [Tree.Usage] has what limits have refused.
	Accepted, Refused, Paced int64
	// Cursors has the greatest Lag first.
	Cursors []CursorStatus
}

// Status describes the tree as it is now. It never waits for the disk.
func (t *Tree) Status() TreeStatus {
	return treeStatus(new(t.db.pipeline.ReportTree(t.handle)))
}

func treeStatus(r *commit.TreeReport) TreeStatus {
	return TreeStatus{
		State: r.Verdict.State, Cause: r.Verdict.Cause, Age: r.Now - r.Verdict.Since,
		QueuedWrites: r.QueuedWrites, QueuedBytes: r.QueuedBytes,
		Accepted: r.Accepted, Refused: sum(r.Refused[:]), Paced: r.Paced, Cursors: cursorsOf(r),
	}
}
