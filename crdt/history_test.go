package crdt_test

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/lattice-kv/lattice/crdt"
)

var (
	types = []crdt.Type{crdt.Counter, crdt.Set, crdt.Map, crdt.Register, crdt.MultiRegister}
	// The last is long enough for its length to take two bytes.
	texts = []string{"", "a", "b", "\xff\x00", string(make([]byte, 128))}
)

// An event is a delta, with all that the specification needs to know of it.
type event struct {
	crdt.Delta
	at   crdt.Dot
	past knowledge
}

type knowledge map[*event]bool

// A replica is a state, and every event that has reached it.
type replica struct {
	state crdt.State
	knows knowledge
}

// maximal returns the writes to a field that no known event on that field had seen, oldest first.
func (k knowledge) maximal(field string) (writes []*event) {
	for e := range k {
		replaced := false
		for later := range k {
			replaced = replaced || later.Field == field && later.past[e]
		}
		if e.Field == field && !e.Remove && !replaced {
			writes = append(writes, e)
		}
	}
	slices.SortFunc(writes, func(a, b *event) int {
		return cmp.Or(cmp.Compare(a.at.Clock, b.at.Clock), cmp.Compare(a.at.Replica, b.at.Replica))
	})
	return writes
}

// specified returns what a CRDT should read as, from its events alone.
func (k knowledge) specified(typ crdt.Type) (lines []string) {
	if typ == crdt.Counter {
		var sum int64
		for e := range k {
			sum += e.Amount
		}
		return []string{fmt.Sprint(sum)}
	}
	for _, field := range slices.Sorted(slices.Values(texts)) {
		writes := k.maximal(field)
		if typ != crdt.MultiRegister {
			writes = writes[max(len(writes)-1, 0):]
		}
		for _, e := range writes {
			lines = append(lines, field+"="+string(e.Value))
		}
	}
	return lines
}

func read(t *rapid.T, s crdt.State) (lines []string) {
	switch {
	case s.Type == crdt.Counter:
		n, err := s.Count()
		must(t, err)
		return []string{fmt.Sprint(n)}
	case s.Type.Keyed():
		for name, value := range s.All() {
			lines = append(lines, name+"="+string(value))
		}
	default:
		for _, value := range s.Values() {
			lines = append(lines, "="+string(value))
		}
	}
	return lines
}

func drawDelta(t *rapid.T, typ crdt.Type) crdt.Delta {
	field, value := rapid.SampledFrom(texts).Draw(t, "field"), []byte(rapid.SampledFrom(texts).Draw(t, "value"))
	return rapid.SampledFrom(map[crdt.Type][]crdt.Delta{
		crdt.Counter:       {crdt.Increment(rapid.Int64Range(-1<<50, 1<<50).Draw(t, "amount"))},
		crdt.Set:           {crdt.Add(field), crdt.Remove(field)},
		crdt.Map:           {crdt.Put(field, value), crdt.Delete(field)},
		crdt.Register:      {crdt.Assign(value)},
		crdt.MultiRegister: {crdt.AssignMulti(value)},
	}[typ]).Draw(t, "delta")
}

// drawHistory returns every state that some replicas pass through, as they apply deltas by
// clocks that disagree and join one another's states, stale ones included.
func drawHistory(t *rapid.T, typ crdt.Type) []replica {
	history := []replica{{crdt.State{Type: typ}, knowledge{}}}
	replicas := slices.Repeat(history, rapid.IntRange(2, 4).Draw(t, "replicas"))
	clocks := make([]uint64, len(replicas))
	for range 40 {
		i := rapid.IntRange(0, len(replicas)-1).Draw(t, "replica")
		next := replica{knows: maps.Clone(replicas[i].knows)}
		if rapid.IntRange(0, 2).Draw(t, "action") == 2 {
			other := history[len(history)-1-rapid.IntRange(0, len(history)-1).Draw(t, "age")]
			next.state = apply(t, replicas[i].state, crdt.Merge(other.state), crdt.Dot{})
			maps.Copy(next.knows, other.knows)
		} else {
			at := crdt.Dot{Replica: uint64(i), Clock: rapid.Uint64Max(30).Draw(t, "clock")}
			e := &event{drawDelta(t, typ), at, replicas[i].knows}
			if !e.Remove {
				clocks[i] = max(clocks[i]+1, at.Clock)
				e.at.Clock = clocks[i]
			}
			next.state, next.knows[e] = apply(t, replicas[i].state, e.Delta, at), true
		}
		replicas[i], history = next, append(history, next)
	}
	return history
}

func forEachHistory(t *testing.T, check func(*rapid.T, []replica)) {
	t.Helper()
	for _, typ := range types {
		t.Run(typ.String(), rapid.MakeCheck(func(t *rapid.T) { check(t, drawHistory(t, typ)) }))
	}
}

// A failer is a test of either kind.
type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

func must(t failer, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// memory describes all that a state can reach, spare capacity included.
func memory(s crdt.State) []byte {
	s.Seen, s.Fields = s.Seen[:cap(s.Seen)], slices.Clone(s.Fields[:cap(s.Fields)])
	for i, f := range s.Fields {
		s.Fields[i].Values = f.Values[:cap(f.Values)]
	}
	return s.Encode()
}

// derive returns a valid state that was made from two others, and left them as they were.
func derive(t failer, a, b crdt.State, from func() (crdt.State, error)) crdt.State {
	t.Helper()
	before := append(memory(a), memory(b)...)
	s, err := from()
	must(t, cmp.Or(err, s.Check()))
	if !bytes.Equal(before, append(memory(a), memory(b)...)) {
		t.Fatalf("an input was changed in making %v", s)
	}
	return s
}

func apply(t failer, s crdt.State, d crdt.Delta, at crdt.Dot) crdt.State {
	t.Helper()
	return derive(t, s, *cmp.Or(d.State, &s), func() (crdt.State, error) { return s.Apply(d, at) })
}

func join(t failer, a, b crdt.State) crdt.State {
	t.Helper()
	return derive(t, a, b, func() (crdt.State, error) { return crdt.Join(a, b) })
}

func wantSame(t failer, what string, got, want crdt.State) {
	t.Helper()
	if !bytes.Equal(got.Encode(), want.Encode()) {
		t.Fatalf("%s:\n got %v\nwant %v", what, got, want)
	}
}
