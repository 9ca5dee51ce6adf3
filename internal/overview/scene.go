package overview

import (
	"cmp"
	"slices"
	"time"

	"github.com/lattice-kv/lattice"
)

// A scene is what one caller may know of a store at one time. It never changes.
type scene struct {
	at     time.Time
	tenant string // empty for an admin
	lattice.Status
	trees   []tree // by name
	tenants []lattice.TenantSurvey
	holders []lattice.SnapshotHolder
	full    streak // of calls for which the server had no room
}

// A tree is one with its writes a second.
type tree struct {
	*lattice.TreeSurvey
	accepted, refused float64
}

func newScene(survey lattice.Survey, now time.Time, before *scene) *scene {
	s := &scene{at: now, Status: survey.Status, trees: make([]tree, len(survey.Trees)), tenants: survey.Tenants, holders: survey.Holders}
	earlier, span := before.trees, now.Sub(before.at)
	for i := range survey.Trees {
		t, was := &survey.Trees[i], &noTree
		for len(earlier) > 0 && earlier[0].Name <= t.Name {
			if earlier[0].Name == t.Name {
				was = earlier[0].TreeSurvey
			}
			earlier = earlier[1:]
		}
		s.trees[i] = tree{t, rate(was.Accepted, t.Accepted, span), rate(was.Refused+was.Barred, t.Refused+t.Barred, span)}
	}
	return s
}

var noTree lattice.TreeSurvey

// find returns the tree of some name, or one with nothing to it.
func (s *scene) find(name string) tree {
	i, found := slices.BinarySearchFunc(s.trees, name, func(t tree, name string) int { return cmp.Compare(t.Name, name) })
	if !found {
		return tree{TreeSurvey: &noTree}
	}
	return s.trees[i]
}

// of returns a tenant's part, which is built from nothing so that nothing of others can be left in it.
func (s *scene) of(tenant string) *scene {
	owns := func(tree string) bool {
		owner, _ := lattice.SplitID(tree)
		return owner == tenant
	}
	own := &scene{
		at: s.at, tenant: tenant,
		trees:   filter(s.trees, func(t tree) bool { return t.Tenant == tenant }),
		tenants: filter(s.tenants, func(tn lattice.TenantSurvey) bool { return tn.Name == tenant }),
		holders: filter(s.holders, func(h lattice.SnapshotHolder) bool { return h.Tenant == tenant }),
		Status: lattice.Status{
			Transitions: filter(s.Transitions, func(c lattice.Change) bool { return owns(c.Tree) }),
			Cursors:     filter(s.Cursors, func(c lattice.CursorStatus) bool { return owns(c.Tree) }),
		},
	}
	for _, t := range own.trees {
		own.State = max(own.State, t.State)
	}
	for _, all := range s.Conditions {
		c := lattice.Condition{Cause: all.Cause, Culprits: filter(all.Culprits, func(c lattice.Culprit) bool { return c.Tenant == tenant })}
		for _, t := range own.trees {
			if t.Cause == c.Cause && t.State != lattice.Healthy {
				c.State, c.Age, c.Trees = max(c.State, t.State), max(c.Age, t.Age), c.Trees+1
			}
		}
		if c.Trees > 0 {
			own.Conditions = append(own.Conditions, c)
		}
	}
	return own
}

func filter[T any](all []T, keep func(T) bool) (kept []T) {
	for _, one := range all {
		if keep(one) {
			kept = append(kept, one)
		}
	}
	return kept
}
