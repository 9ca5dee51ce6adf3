package notify

import (
	"testing"

	"pgregory.net/rapid"

	"github.com/lattice-kv/lattice/internal/saturation"
)

func TestAMailboxGivesAnUnbrokenChainThatEndsInTheTruth(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		trees, perTree := []string{"a", "b", "c"}, rapid.IntRange(1, 3).Draw(t, "perTree")
		m, truth, seen := NewMailbox(perTree), map[string]saturation.State{}, map[string]saturation.State{}
		take := func() bool {
			c, ok := m.Take()
			if ok && (c.Previous != seen[c.Tree] || c.New == c.Previous) {
				t.Fatalf("%+v follows %v", c, seen[c.Tree])
			}
			seen[c.Tree] = c.New
			return ok
		}
		t.Repeat(map[string]func(*rapid.T){
			"take": func(*rapid.T) { take() },
			"put": func(t *rapid.T) {
				tree := rapid.SampledFrom(trees).Draw(t, "tree")
				next := (truth[tree] + saturation.State(rapid.IntRange(1, 2).Draw(t, "step"))) % saturation.States
				m.Put(Change{Tree: tree, Previous: truth[tree], New: next})
				if truth[tree] = next; len(m.changes) > perTree*len(trees) {
					t.Fatalf("%d changes are held", len(m.changes))
				}
			},
		})
		for more := true; more; {
			more = take()
		}
		for _, tree := range trees {
			if seen[tree] != truth[tree] {
				t.Fatalf("%s ends on %v, and is %v", tree, seen[tree], truth[tree])
			}
		}
	})
}
