package overview

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/lattice-kv/lattice"
	pb "github.com/lattice-kv/lattice/api/lattice/v1"
	"github.com/lattice-kv/lattice/internal/spell"
)

// pressure explains an active cause.
func (s *scene) pressure(c lattice.Condition) *pb.Finding {
	words := causes[c.Cause]
	what := strings.ToUpper(words.brief[:1]) + words.brief[1:]
	switch {
	case c.Cause == lattice.CauseDiskSpace && s.DiskReserve > 0:
		what += fmt.Sprintf(": %s is free, and the reserve is %s", spell.RoundedSize(s.DiskFree), spell.RoundedSize(s.DiskReserve))
	case c.Err != nil:
		what += ": " + strings.ToValidUTF8(c.Err.Error(), "\uFFFD")
	}
	f := &pb.Finding{Kind: c.Cause.String(), State: pb.State(c.State), Since: s.since(c.Age), What: what + ". " + words.means}

	name(f, filter(c.Culprits, func(c lattice.Culprit) bool { return c.Cursor != "" }), describeCursor, func(c lattice.Culprit) []*pb.Step {
		return []*pb.Step{run("If its consumer cannot catch up, drop the cursor and what it has not read", "cursor drop", spell.Operands(c.Tree, c.Cursor)...)}
	})
	writers := s.writers(c.Culprits)
	switch c.Cause {
	case lattice.CauseDiskSpace:
		name(f, writers, writer.describe, s.stopGrowth)
		name(f, s.holders, describeHolder, func(lattice.SnapshotHolder) []*pb.Step {
			return []*pb.Step{do("Have those snapshots, backups or exports end: until then, deletes free nothing")}
		})
		tree := "TREE"
		if len(writers) > 0 {
			tree = writers[0].tree
		}
		f.Steps = append(f.Steps, run("Delete what is not needed", "delete-range", append([]string{"--prefix", "PREFIX"}, spell.Operands(tree)...)...))
		f.Steps = append(f.Steps, s.adminOnly(run("Then get its space back at once", "compact", spell.Operands(tree)...), do("Or make room on the disk; writes resume by themselves"))...)
	case lattice.CauseAdmissionDepth, lattice.CauseBacklog, lattice.CauseMaterialiserDrainLag:
		name(f, writers, writer.describe, s.slow)
	}
	if len(f.Steps) == 0 || c.Err != nil && c.Cause != lattice.CauseDiskSpace {
		f.Steps = append(f.Steps, s.adminOnly(
			do("Look at the disk and the kernel's log; writes resume by themselves once it works"),
			run("If the disk is failing, copy the data to another while reads still work", "backup", "FILE"))...)
	}
	return f
}

func describeCursor(c lattice.Culprit) string {
	return fmt.Sprintf("Cursor %q of tree %q is %s behind.", c.Cursor, c.Tree, span(c.Lag))
}

func describeHolder(h lattice.SnapshotHolder) string {
	who := "An admin"
	if h.Tenant != "" {
		who = fmt.Sprintf("Tenant %q", h.Tenant)
	}
	return fmt.Sprintf("%s has %s, and has kept old tables on the disk for %s.", who, spell.Counted(h.Open, "open snapshot"), span(h.Age))
}

// A writer is a tenant with all its trees that are to blame, or such a tree of no tenant.
type writer struct {
	tenant  string
	tree    string // the worst
	trees   int
	bytes   int64
	offered float64
}

// writers returns those among some culprits, the worst first.
func (s *scene) writers(culprits []lattice.Culprit) (all []writer) {
	places := map[string]int{}
	for _, c := range culprits {
		if c.Cursor != "" {
			continue
		}
		i, known := places[c.Tenant]
		if !known || c.Tenant == "" {
			i, places[c.Tenant], all = len(all), len(all), append(all, writer{tenant: c.Tenant, tree: c.Tree})
		}
		w, t := &all[i], s.find(c.Tree)
		w.trees, w.bytes, w.offered = w.trees+1, w.bytes+c.Bytes, w.offered+t.accepted+t.refused
	}
	slices.SortStableFunc(all, func(a, b writer) int { return cmp.Compare(b.bytes, a.bytes) })
	return all
}

func (w writer) describe() string {
	who := fmt.Sprintf("Tree %q", w.tree)
	if w.trees > 1 {
		who = fmt.Sprintf("Tenant %q, through %s and most of all %q,", w.tenant, spell.Counted(w.trees, "tree"), w.tree)
	} else if w.tenant != "" {
		who = fmt.Sprintf("Tenant %q, through tree %q,", w.tenant, w.tree)
	}
	if w.offered < 1 {
		return fmt.Sprintf("%s has %s queued or lately written.", who, spell.RoundedSize(w.bytes))
	}
	return fmt.Sprintf("%s makes %s a second, and has %s queued or lately written.", who, spell.Counted(int(w.offered), "write"), spell.RoundedSize(w.bytes))
}

func (s *scene) slow(w writer) []*pb.Step {
	switch {
	case s.tenant != "":
		return []*pb.Step{do("Send less, or have the producer wait as each refusal says")}
	case w.tenant == "":
		return append([]*pb.Step{do("Slow its producer, or have that wait as each refusal says")}, s.stopGrowth(w)...)
	}
	return []*pb.Step{
		run("Limit its rate", "quota set", "--tenant", w.tenant, "bytes-per-second=SIZE"),
		run("To stop its writes, until it is resumed", "tenant pause", spell.Operands(w.tenant)...),
	}
}

// stopGrowth leaves deletes alone, as a pause would not.
func (s *scene) stopGrowth(w writer) []*pb.Step {
	if s.tenant != "" {
		return nil
	}
	flag, name, quotas := "--tree", w.tree, s.find(w.tree).Quotas
	if i := slices.IndexFunc(s.tenants, func(tn lattice.TenantSurvey) bool { return tn.Name == w.tenant }); i >= 0 {
		flag, name, quotas = "--tenant", w.tenant, s.tenants[i].Quotas
	}
	until := "cleared"
	for _, q := range quotas {
		if q.Dimension == lattice.DimensionBytes && q.Limit != lattice.Unlimited {
			until = "put back to " + spell.Limit(q.Dimension, q.Limit)
		}
	}
	return []*pb.Step{run("To stop it growing, until the limit is "+until, "quota set", flag, name, "bytes=0")}
}
