package overview

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/lattice-kv/lattice"
	pb "github.com/lattice-kv/lattice/api/lattice/v1"
	"github.com/lattice-kv/lattice/internal/spell"
	"github.com/lattice-kv/lattice/internal/wire"
)

const (
	defaultTrees = 50
	maxTrees     = 500
	maxListed    = 100 // of limits, and of cursors
)

func (s *scene) overview(r *pb.OverviewRequest) *pb.Overview {
	o := &pb.Overview{At: timestamppb.New(s.at), Tenant: s.tenant, State: pb.State(s.State), Findings: s.findings()}
	match := strings.ToLower(r.Match)
	matches := func(name string) bool { return match == "" || strings.Contains(strings.ToLower(name), match) }
	s.listTrees(o, r, matches)
	s.listLimits(o, matches)
	o.Headline = headline(o)

	for _, c := range s.Transitions {
		if !known(r, c.ObservedAt) {
			o.Transitions = append(o.Transitions, &pb.Transition{
				At: timestamppb.New(c.ObservedAt), Tree: c.Tree, Previous: pb.State(c.Previous), New: pb.State(c.New), Why: why(c.New, c.Cause),
			})
		}
	}
	cursors := slices.SortedStableFunc(slices.Values(s.Cursors), func(a, b lattice.CursorStatus) int {
		return cmp.Or(trueFirst(a.Gap, b.Gap), cmp.Compare(b.Lag, a.Lag))
	})
	o.Cursors, o.CursorCount = wire.Each(first(cursors, maxListed), wire.CursorStatus), int32(len(cursors))
	if s.tenant == "" {
		o.Machine = &pb.Machine{
			DiskFree: s.DiskFree, DiskReserve: s.DiskReserve, QueuedBytes: s.QueuedBytes, RecentBytes: s.RecentBytes,
			CompactionDebt: s.CompactionDebt, Compacting: s.Compacting, Snapshots: int64(s.Snapshots),
		}
	}
	return o
}

// known reports whether the caller has what happened at some time.
func known(r *pb.OverviewRequest, at time.Time) bool {
	return r.After != nil && !at.After(r.After.AsTime())
}

func (s *scene) since(age time.Duration) *timestamppb.Timestamp {
	return timestamppb.New(s.at.Add(-age))
}

func (s *scene) listTrees(o *pb.Overview, r *pb.OverviewRequest, matches func(string) bool) {
	// Most trees of a large store are at rest, and those are in order already.
	var active, resting []*tree
	for i := range s.trees {
		t := &s.trees[i]
		switch t.State {
		case lattice.Throttled:
			o.Throttled++
		case lattice.Saturated:
			o.Saturated++
		}
		switch {
		case !matches(t.Name):
		case t.State != lattice.Healthy || t.accepted+t.refused > 0 || t.QueuedWrites > 0:
			active = append(active, t)
		default:
			resting = append(resting, t)
		}
	}
	slices.SortFunc(active, func(a, b *tree) int {
		return cmp.Or(cmp.Compare(b.State, a.State), cmp.Compare(b.accepted+b.refused, a.accepted+a.refused),
			cmp.Compare(b.QueuedBytes, a.QueuedBytes), cmp.Compare(a.Name, b.Name))
	})
	all := slices.Concat(active, resting)
	o.TreeCount, o.Matched = int32(len(s.trees)), int32(len(all))
	for _, t := range first(all[min(int(r.Offset), len(all)):], min(cmp.Or(int(r.Limit), defaultTrees), maxTrees)) {
		row := &pb.TreeOverview{
			Tree: t.Name, State: pb.State(t.State), Accepted: t.accepted, Refused: t.refused,
			QueuedWrites: int64(t.QueuedWrites), QueuedBytes: t.QueuedBytes,
		}
		if t.State != lattice.Healthy {
			row.Why, row.Since = why(t.State, t.Cause), s.since(t.Age)
		}
		o.Trees = append(o.Trees, row)
	}
}

func (s *scene) listLimits(o *pb.Overview, matches func(string) bool) {
	type use struct {
		tree, tenant string
		quota        *lattice.Quota
		share        float64
	}
	var all []use
	add := func(tree, tenant string, quotas []lattice.Quota) {
		for i := 0; i < len(quotas) && matches(tree+tenant); i++ {
			all = append(all, use{tree, tenant, &quotas[i], share(quotas[i])})
		}
	}
	for i := range s.tenants {
		add("", s.tenants[i].Name, s.tenants[i].Quotas)
	}
	for _, t := range s.trees {
		add(t.Name, "", t.Quotas)
	}
	slices.SortFunc(all, func(a, b use) int {
		if a.share != b.share {
			return cmp.Compare(b.share, a.share)
		}
		return cmp.Or(cmp.Compare(a.tree, b.tree), cmp.Compare(a.tenant, b.tenant), cmp.Compare(a.quota.Dimension, b.quota.Dimension))
	})
	o.LimitCount = int32(len(all))
	o.Limits = wire.Each(first(all, maxListed), func(u use) *pb.LimitUse {
		return &pb.LimitUse{Tree: u.tree, Tenant: u.tenant, Quota: wire.Quota(*u.quota)}
	})
}

// share returns how much of the lower of its limits a quota has used.
func share(q lattice.Quota) float64 {
	if limit := min(q.Limit, q.Advisory); limit > 0 {
		return float64(q.Used) / float64(limit)
	}
	return 1
}

func headline(o *pb.Overview) string {
	of := func(n int32) string {
		if n == o.TreeCount && n > 1 {
			return "all " + spell.Counted(n, "tree")
		} else if n == o.TreeCount {
			return "the only tree"
		}
		return fmt.Sprintf("%s of %s", spell.Rounded(float64(n)), spell.Counted(o.TreeCount, "tree"))
	}
	switch {
	case o.Saturated > 0:
		return "Writes to " + of(o.Saturated) + " are held up or refused."
	case o.Throttled > 0:
		return "Writes to " + of(o.Throttled) + " are being slowed."
	case slices.ContainsFunc(o.Findings, func(f *pb.Finding) bool { return f.State != pb.State_STATE_HEALTHY }):
		return "A first write would meet pressure."
	case len(o.Findings) == 1:
		return "No tree is under pressure, but one thing needs a look."
	case len(o.Findings) > 1:
		return fmt.Sprintf("No tree is under pressure, but %d things need a look.", len(o.Findings))
	case o.TreeCount == 0:
		return "Nothing is wrong. There are no trees yet."
	}
	return "Nothing is wrong."
}

func first[T any](all []T, n int) []T { return all[:min(n, len(all))] }

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}
