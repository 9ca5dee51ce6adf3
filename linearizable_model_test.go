package lattice_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/anishathalye/porcupine"

	"github.com/lattice-kv/lattice"
)

// Each tree has three plain keys, a counter and a set.
var (
	gridTrees = [...]string{"a", "b"}
	gridKeys  = [...]string{"0", "1", "2", "counter", "set"}
)

const plainKeys, counterKey, setKey = 3, 3, 4

// A grid is the state of the trees, with zero for no value. A plain key holds the number of the
// deed that wrote it, a counter its sum, and a set a bit for itself and one for each member.
type grid [len(gridTrees)][len(gridKeys)]int

type spot struct{ tree, key int }

func (g *grid) at(s spot) *int { return &g[s.tree][s.key] }

// A deed is one call, or all the attempts of one request, and what came of it.
type deed struct {
	what string
	// apply is the specification of a success, and returns its answer.
	apply func(*grid) string
	// holds has the conditions, each a test of what a key holds.
	holds map[spot]func(int) bool

	called, returned int64
	answer           string
	mismatch         *lattice.MismatchError
	unknown          bool
}

// A chronicle is a history. Few calls return a version, so the deeds' numbers stand for them.
type chronicle struct {
	deeds    []*deed
	versions map[int]lattice.Version
	// The caps, of each tree and of both.
	maxKeys, maxKeysInAll int
	reached               int64 // the latest call that the checker has tried
}

// step returns the states that a deed may leave.
func (c *chronicle) step(before grid, d *deed) []any {
	if m := d.mismatch; m != nil {
		_, tree := lattice.SplitID(m.Tree)
		s := spot{slices.Index(gridTrees[:], tree), slices.Index(gridKeys[:], m.Key)}
		if holds := d.holds[s]; holds == nil || holds(*before.at(s)) || !c.mayHave(*before.at(s), m.Current) {
			return nil
		}
		return []any{before}
	}
	after := before
	answer := d.apply(&after)
	possible := c.fits(after)
	for s, holds := range d.holds {
		possible = possible && holds(*before.at(s))
	}
	switch {
	case d.unknown && possible:
		return []any{before, after}
	case d.unknown:
		return []any{before}
	case possible && answer == d.answer:
		return []any{after}
	}
	return nil
}

func (c *chronicle) mayHave(number int, v lattice.Version) bool {
	known, ok := c.versions[number]
	return (number == 0) == v.IsZero() && (!ok || known == v)
}

func (c *chronicle) fits(g grid) bool {
	inAll := 0
	for _, tree := range g {
		keys := len(slices.DeleteFunc(tree[:], func(n int) bool { return n == 0 }))
		if inAll += keys; keys > c.maxKeys {
			return false
		}
	}
	return inAll <= c.maxKeysInAll
}

func (c *chronicle) verdict() porcupine.CheckResult {
	model := porcupine.NondeterministicModel{
		Init: func() []any { return []any{grid{}} },
		Step: func(state, d, _ any) []any {
			c.reached = max(c.reached, d.(*deed).called)
			return c.step(state.(grid), d.(*deed))
		},
	}
	history := make([]porcupine.Operation, len(c.deeds))
	for i, d := range c.deeds {
		history[i] = porcupine.Operation{Input: d, Call: d.called, Return: d.returned}
	}
	return porcupine.CheckOperationsTimeout(model.ToModel(), history, patience)
}

func (d *deed) String() string {
	outcome := d.answer
	if d.unknown {
		outcome = "unknown"
	} else if d.mismatch != nil {
		outcome = d.mismatch.Error()
	}
	return fmt.Sprintf("[%d, %d] %s: %s", d.called, d.returned, d.what, outcome)
}

func TestChronicleTellsGoodHistoriesFromBad(t *testing.T) {
	write := func(from, to int64, number int) *deed {
		return &deed{called: from, returned: to, apply: func(g *grid) string { g[0][0] = number; return "" }}
	}
	read := func(from, to int64, answer string) *deed {
		return &deed{called: from, returned: to, answer: answer, apply: func(g *grid) string { return fmt.Sprint(g[0][0]) }}
	}
	unknown := func(d *deed) *deed { d.unknown = true; return d }
	ifAbsent := func(d *deed) *deed {
		d.holds = map[spot]func(int) bool{{}: func(n int) bool { return n == 0 }}
		return d
	}
	finding := func(clock uint64, d *deed) *deed {
		d.mismatch = &lattice.MismatchError{Tree: "a", Key: "0", Current: lattice.Version{Clock: clock}}
		return ifAbsent(d)
	}
	const good, bad = porcupine.Ok, porcupine.Illegal
	for name, c := range map[string]struct {
		want  porcupine.CheckResult
		deeds []*deed
	}{
		"a read during a write":   {good, []*deed{write(1, 6, 1), read(2, 3, "0"), read(4, 5, "1")}},
		"a read that goes back":   {bad, []*deed{write(1, 6, 1), read(2, 3, "1"), read(4, 5, "0")}},
		"a lost write":            {bad, []*deed{write(1, 2, 1), read(3, 4, "0")}},
		"a doubt that never came": {good, []*deed{unknown(write(1, 2, 1)), read(3, 4, "0")}},
		"a doubt that came":       {good, []*deed{unknown(write(1, 2, 1)), read(3, 4, "1")}},
		"a doubt that came late":  {bad, []*deed{unknown(write(1, 2, 1)), read(3, 4, "0"), read(5, 6, "1")}},
		"one winner":              {good, []*deed{ifAbsent(write(1, 3, 1)), finding(7, write(2, 4, 2))}},
		"two winners":             {bad, []*deed{ifAbsent(write(1, 3, 1)), ifAbsent(write(2, 4, 2))}},
		"no winner":               {bad, []*deed{finding(7, write(1, 3, 1))}},
		"the wrong winner":        {bad, []*deed{ifAbsent(write(1, 3, 1)), finding(8, write(2, 4, 2))}},
	} {
		history := chronicle{deeds: c.deeds, versions: map[int]lattice.Version{1: {Clock: 7}}, maxKeys: 1, maxKeysInAll: 1}
		wantEqual(t, name, history.verdict(), c.want)
	}
}
