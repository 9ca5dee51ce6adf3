package wire

import (
	"errors"
	"strings"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/lattice-kv/lattice"
	pb "github.com/lattice-kv/lattice/api/lattice/v1"
)

// Dimension converts a dimension.
func Dimension(d lattice.Dimension) pb.Dimension { return pb.Dimension(d + 1) }

// FromDimension is the inverse of Dimension.
func FromDimension(d pb.Dimension) lattice.Dimension { return lattice.Dimension(d) - 1 }

// Quota converts a quota.
func Quota(q lattice.Quota) *pb.Quota {
	limit := func(n int64) *int64 {
		if n == lattice.Unlimited {
			return nil
		}
		return &n
	}
	return &pb.Quota{
		Dimension: Dimension(q.Dimension), Used: q.Used, Limit: limit(q.Limit), Advisory: limit(q.Advisory),
		Refused: q.Refused, WouldRefuse: q.WouldRefuse,
	}
}

// FromQuota is the inverse of Quota.
func FromQuota(q *pb.Quota) lattice.Quota {
	limit := func(n *int64) int64 {
		if n == nil {
			return lattice.Unlimited
		}
		return *n
	}
	return lattice.Quota{
		Dimension: FromDimension(q.Dimension), Used: q.Used, Limit: limit(q.Limit), Advisory: limit(q.Advisory),
		Refused: q.Refused, WouldRefuse: q.WouldRefuse,
	}
}

// FromUsage returns the usage that some quotas add up to.
func FromUsage(from *pb.Usage) lattice.Usage {
	u := lattice.Usage{Quotas: Each(from.Quotas, FromQuota)}
	for i, used := range []*int64{&u.Keys, &u.Bytes, &u.Memory, &u.Trees} {
		if i < len(u.Quotas) {
			*used = u.Quotas[i].Used
		}
	}
	return u
}

// Change converts a change of state.
func Change(c lattice.Change) *pb.Change {
	return &pb.Change{Tree: c.Tree, Previous: pb.State(c.Previous), New: pb.State(c.New), Cause: pb.Cause(c.Cause), ObservedAt: timestamppb.New(c.ObservedAt)}
}

// FromChange is the inverse of Change.
func FromChange(c *pb.Change) lattice.Change {
	return lattice.Change{
		Tree: c.Tree, Previous: lattice.State(c.Previous), New: lattice.State(c.New),
		Cause: lattice.Cause(c.Cause), ObservedAt: c.ObservedAt.AsTime(),
	}
}

// CursorStatus converts a cursor's status.
func CursorStatus(c lattice.CursorStatus) *pb.CursorStatus {
	return &pb.CursorStatus{Tree: c.Tree, Name: c.Name, Lag: Duration(c.Lag), HoldsLog: c.HoldsLog, Gap: c.Gap, Fresh: c.Fresh}
}

func fromCursorStatus(c *pb.CursorStatus) lattice.CursorStatus {
	return lattice.CursorStatus{Tree: c.Tree, Name: c.Name, Lag: c.Lag.AsDuration(), HoldsLog: c.HoldsLog, Gap: c.Gap, Fresh: c.Fresh}
}

// TreeStatus converts a tree's status.
func TreeStatus(s lattice.TreeStatus) *pb.TreeStatus {
	return &pb.TreeStatus{
		State: pb.State(s.State), Cause: pb.Cause(s.Cause), Age: Duration(s.Age), QueuedWrites: int64(s.QueuedWrites), QueuedBytes: s.QueuedBytes,
		Accepted: s.Accepted, Refused: s.Refused, Paced: s.Paced, Cursors: Each(s.Cursors, CursorStatus),
	}
}

// FromTreeStatus is the inverse of TreeStatus.
func FromTreeStatus(s *pb.TreeStatus) lattice.TreeStatus {
	return lattice.TreeStatus{
		State: lattice.State(s.State), Cause: lattice.Cause(s.Cause), Age: s.Age.AsDuration(), QueuedWrites: int(s.QueuedWrites), QueuedBytes: s.QueuedBytes,
		Accepted: s.Accepted, Refused: s.Refused, Paced: s.Paced, Cursors: Each(s.Cursors, fromCursorStatus),
	}
}

// Status converts a store's status.
func Status(s lattice.Status) *pb.Status {
	return &pb.Status{
		State: pb.State(s.State), SignalOff: s.SignalOff, DiskFree: s.DiskFree, DiskReserve: s.DiskReserve,
		Conditions: Each(s.Conditions, condition), Transitions: Each(s.Transitions, Change), Cursors: Each(s.Cursors, CursorStatus),
		QueuedBytes: s.QueuedBytes, RecentBytes: s.RecentBytes, CompactionDebt: s.CompactionDebt, Compacting: s.Compacting, Snapshots: int64(s.Snapshots),
	}
}

// FromStatus is the inverse of Status. A condition's error keeps only its words.
func FromStatus(s *pb.Status) lattice.Status {
	return lattice.Status{
		State: lattice.State(s.State), SignalOff: s.SignalOff, DiskFree: s.DiskFree, DiskReserve: s.DiskReserve,
		Conditions: Each(s.Conditions, fromCondition), Transitions: Each(s.Transitions, FromChange), Cursors: Each(s.Cursors, fromCursorStatus),
		Stats: lattice.Stats{
			QueuedBytes: s.QueuedBytes, RecentBytes: s.RecentBytes, CompactionDebt: s.CompactionDebt, Compacting: s.Compacting, Snapshots: int(s.Snapshots),
		},
	}
}

func condition(c lattice.Condition) *pb.Condition {
	to := &pb.Condition{Cause: pb.Cause(c.Cause), State: pb.State(c.State), Age: Duration(c.Age), Trees: int64(c.Trees)}
	if c.Err != nil {
		to.Error = strings.ToValidUTF8(c.Err.Error(), "\uFFFD")
	}
	to.Culprits = Each(c.Culprits, func(c lattice.Culprit) *pb.Culprit {
		return &pb.Culprit{Tree: c.Tree, Tenant: c.Tenant, Bytes: c.Bytes, Cursor: c.Cursor, Lag: Duration(c.Lag)}
	})
	return to
}

func fromCondition(c *pb.Condition) lattice.Condition {
	to := lattice.Condition{Cause: lattice.Cause(c.Cause), State: lattice.State(c.State), Age: c.Age.AsDuration(), Trees: int(c.Trees)}
	if c.Error != "" {
		to.Err = errors.New(c.Error)
	}
	to.Culprits = Each(c.Culprits, func(c *pb.Culprit) lattice.Culprit {
		return lattice.Culprit{Tree: c.Tree, Tenant: c.Tenant, Bytes: c.Bytes, Cursor: c.Cursor, Lag: c.Lag.AsDuration()}
	})
	return to
}
