package overview

import (
	"cmp"
	"fmt"
	"slices"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/lattice-kv/lattice"
	pb "github.com/lattice-kv/lattice/api/lattice/v1"
	"github.com/lattice-kv/lattice/internal/spell"
	"github.com/lattice-kv/lattice/internal/wire"
)

// findings returns all that is wrong, the worst first.
func (s *scene) findings() []*pb.Finding {
	breaches := s.breaches()
	others := []*pb.Finding{
		s.breached("limit_reached", "A limit is refusing writes. Deletes, and writes that shrink usage, still pass.",
			filter(breaches, func(b breach) bool { return !b.passes() })),
		s.breached("rate_limited", "A limit on rate or memory is refusing calls. Each is told when to try again.", filter(breaches, breach.passes)),
		s.paused(), s.gaps(),
	}
	all := append(wire.Each(s.Conditions, s.pressure), filter(others, func(f *pb.Finding) bool { return len(f.Who) > 0 })...)
	if s.at.Before(s.full.until) {
		all = append(all, &pb.Finding{
			Kind: "server_full", Since: timestamppb.New(s.full.since), What: "The server has no room for some calls, and refuses them before the store sees them.",
			Steps: []*pb.Step{do("Deal with what holds calls up, if anything does; or have the clients make fewer at once, or raise max-calls and request-memory")},
		})
	}
	if s.SignalOff {
		all = append(all, &pb.Finding{
			Kind: "signal_off", What: "The signal is off, so every tree reads healthy whatever the disk does.",
			Steps: []*pb.Step{do("Take saturation.sample-interval out of the configuration, and restart the server")},
		})
	}
	return all
}

// A breach is a limit that is refusing calls.
type breach struct {
	kind, name string // of its subject
	lattice.Refusing
	quota lattice.Quota
}

// passes reports whether waiting is enough.
func (b breach) passes() bool {
	return !slices.Contains([]lattice.Dimension{lattice.DimensionKeys, lattice.DimensionBytes, lattice.DimensionTrees}, b.Dimension) && b.quota.Limit > 0
}

// breaches returns them all, the oldest first.
func (s *scene) breaches() (all []breach) {
	add := func(kind, name string, l *lattice.Limited) {
		for _, q := range l.Quotas {
			if l.Refusing != nil && q.Dimension == l.Refusing.Dimension {
				all = append(all, breach{kind, name, *l.Refusing, q})
			}
		}
	}
	for i := range s.tenants {
		add("tenant", s.tenants[i].Name, &s.tenants[i].Limited)
	}
	for _, t := range s.trees {
		add("tree", t.Name, &t.Limited)
	}
	slices.SortStableFunc(all, func(a, b breach) int { return cmp.Compare(b.Age, a.Age) })
	return all
}

func (s *scene) breached(kind, what string, all []breach) *pb.Finding {
	f := &pb.Finding{Kind: kind, What: what}
	name(f, all, breach.describe, func(b breach) []*pb.Step {
		f.Since = s.since(b.Age)
		steps := s.adminOnly(run("Raise the limit", "quota set", "--"+b.kind, b.name, b.Dimension.String()+"=N"))
		if b.Dimension > lattice.DimensionBytes {
			return steps
		}
		tree := "TREE"
		if b.kind == "tree" {
			tree = b.name
		} else if s.tenant == "" {
			tree = "t/" + b.name + "/TREE"
		}
		return append(steps, run("Or delete what is not needed", "delete-range", append([]string{"--prefix", "PREFIX"}, spell.Operands(tree)...)...))
	})
	return f
}

func (b breach) describe() string {
	q := b.quota
	limit := fmt.Sprintf("The %v limit of %s %q is %s", q.Dimension, b.kind, b.name, spell.Limit(q.Dimension, q.Limit))
	if b.passes() { // Its usage changes from moment to moment.
		return limit + "."
	}
	return limit + ", and it is using " + spell.Used(q.Dimension, q.Used, q.Limit) + "."
}

func (s *scene) paused() *pb.Finding {
	f := &pb.Finding{Kind: "tenant_paused", What: "A tenant is paused, so its sets and deletes are refused. Its reads carry on."}
	name(f, filter(s.tenants, func(tn lattice.TenantSurvey) bool { return tn.Paused }),
		func(tn lattice.TenantSurvey) string { return fmt.Sprintf("Tenant %q is paused.", tn.Name) },
		func(tn lattice.TenantSurvey) []*pb.Step {
			return s.adminOnly(run("To take its writes again", "tenant resume", spell.Operands(tn.Name)...))
		})
	return f
}

func (s *scene) gaps() *pb.Finding {
	f := &pb.Finding{Kind: "cursor_gap", What: "A cursor has lost its place in the log, so its consumer has missed writes and can read no more."}
	name(f, filter(s.Cursors, func(c lattice.CursorStatus) bool { return c.Gap }),
		func(c lattice.CursorStatus) string {
			return fmt.Sprintf("Cursor %q of tree %q has a gap.", c.Name, c.Tree)
		},
		func(c lattice.CursorStatus) []*pb.Step {
			return []*pb.Step{
				do("Have its consumer reset the cursor, and then scan the tree"),
				run("Or, if nothing uses it", "cursor drop", spell.Operands(c.Tree, c.Name)...),
			}
		})
	return f
}
