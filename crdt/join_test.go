package crdt_test

import (
	"errors"
	"maps"
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/lattice-kv/lattice/crdt"
	"github.com/lattice-kv/lattice/internal/fault"
)

func wantLaws(t failer, a, b, c crdt.State) {
	t.Helper()
	wantSame(t, "idempotence", join(t, a, a), a)
	wantSame(t, "commutativity", join(t, a, b), join(t, b, a))
	wantSame(t, "associativity", join(t, join(t, a, b), c), join(t, a, join(t, b, c)))
}

func TestJoinIsIdempotentCommutativeAndAssociative(t *testing.T) {
	forEachHistory(t, func(t *rapid.T, history []replica) {
		for three := range slices.Chunk(rapid.Permutation(history).Draw(t, "order")[:30], 3) {
			wantLaws(t, three[0].state, three[1].state, three[2].state)
		}
	})
}

func TestReplicasConvergeOnWhatIsSpecified(t *testing.T) {
	forEachHistory(t, func(t *rapid.T, history []replica) {
		all, shuffled := replica{history[0].state, knowledge{}}, history[0].state
		for i, r := range rapid.Permutation(history).Draw(t, "order") {
			all.state, shuffled = join(t, all.state, history[i].state), join(t, r.state, shuffled)
			maps.Copy(all.knows, r.knows)
		}
		wantSame(t, "in another order", shuffled, all.state)
		for i, r := range append(history, all) {
			if got, want := read(t, r.state), r.knows.specified(r.state.Type); !slices.Equal(got, want) {
				t.Fatalf("state %d reads %q, want %q", i, got, want)
			}
		}
	})
}

// patch returns what a delta changed.
func patch(before, after crdt.State) crdt.State {
	p := crdt.State{Type: after.Type, Seen: after.Seen, Patch: after.Type.Keyed()}
	if !p.Patch {
		return after
	}
	for was, is := range crdt.Pairs(before, after) {
		if !was.Equal(*is) {
			p.Fields = append(p.Fields, *is)
		}
	}
	return p
}

func TestPatchesJoinedInOrderEqualTheWhole(t *testing.T) {
	forEachHistory(t, func(t *rapid.T, history []replica) {
		source, follower := history[0].state, history[0].state
		// This one has writes of its own, and some that the source has yet to see.
		start := rapid.SampledFrom(history).Draw(t, "peer").state
		peer := start
		for _, r := range history {
			next := join(t, source, r.state)
			p := next
			if rapid.Bool().Draw(t, "patch") {
				next = apply(t, source, drawDelta(t, source.Type), crdt.Dot{Replica: 9})
				p = roundTrip(t, patch(source, next))
			}
			source, follower, peer = next, join(t, follower, p), join(t, peer, p)
			wantSame(t, "a follower", follower, source)
			wantSame(t, "a peer", peer, join(t, start, source))
			wantSame(t, "a patch that is repeated", join(t, peer, p), peer)
		}
	})
}

func wantError(t *testing.T, what string, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func errOf[T any](_ T, err error) error { return err }

func counter(t failer, replica uint64, amount int64) crdt.State {
	return apply(t, crdt.State{Type: crdt.Counter}, crdt.Increment(amount), crdt.Dot{Replica: replica})
}

func TestACounterNeverWraps(t *testing.T) {
	for limit, step := range map[int64]int64{math.MaxInt64: 1, math.MinInt64: -1} {
		full := counter(t, 1, limit)
		for _, replica := range []uint64{1, 2} {
			wantError(t, "one more", errOf(full.Apply(crdt.Increment(step), crdt.Dot{Replica: replica})), fault.ErrInvalid)
		}
		over := join(t, full, counter(t, 2, step))
		wantError(t, "Count after a join", errOf(over.Count()), fault.ErrInvalid)
		if n, err := apply(t, over, crdt.Increment(-step), crdt.Dot{Replica: 3}).Count(); n != limit || err != nil {
			t.Errorf("brought back: Count = %d, %v; want %d", n, err, limit)
		}
	}
}

func TestNoDeltaMakesAStateThatCannotBeDecoded(t *testing.T) {
	empty := crdt.State{Type: crdt.Set}
	wantError(t, "a clock past the last", errOf(empty.Apply(crdt.Add("a"), crdt.Dot{Clock: math.MaxInt64 + 1})), fault.ErrInvalid)
	last := apply(t, empty, crdt.Add("a"), crdt.Dot{Clock: math.MaxInt64})
	wantError(t, "a write after the last", errOf(last.Apply(crdt.Add("a"), crdt.Dot{Clock: 1})), fault.ErrInvalid)

	crowded := empty
	for replica := range uint64(crdt.MaxReplicas) {
		crowded.Seen = append(crowded.Seen, crdt.Dot{Replica: replica + 1, Clock: 1})
	}
	apply(t, crowded, crdt.Add("a"), crdt.Dot{Replica: 1})
	wantError(t, "a write by one more replica", errOf(crowded.Apply(crdt.Add("a"), crdt.Dot{})), fault.ErrTooLarge)
	wantError(t, "a join with one more replica", errOf(crdt.Join(crowded, last)), fault.ErrTooLarge)
}

func TestTypesDoNotMix(t *testing.T) {
	set := crdt.State{Type: crdt.Set}
	wantError(t, "Apply", errOf(set.Apply(crdt.Increment(1), crdt.Dot{})), fault.ErrWrongType)
	wantError(t, "Join", errOf(crdt.Join(set, crdt.State{Type: crdt.Map})), fault.ErrWrongType)
	wantError(t, "Count", errOf(set.Count()), fault.ErrWrongType)
	for name, d := range map[string]crdt.Delta{
		"no type":                {},
		"a member with a value":  {Type: crdt.Set, Value: []byte("v")},
		"a member with a number": {Type: crdt.Set, Amount: 1},
		"a counter's field":      {Type: crdt.Counter, Field: "f"},
		"a register's removal":   {Type: crdt.Register, Remove: true},
		"a merge and more":       {Type: crdt.Set, State: &set, Field: "f"},
		"a merge of another":     {Type: crdt.Map, State: &set},
	} {
		wantError(t, name, d.Check(), fault.ErrInvalid)
	}
}
