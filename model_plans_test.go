package lattice_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/lattice-kv/lattice"
	"github.com/lattice-kv/lattice/crdt"
)

// keyFor returns a key that mostly holds some type.
func (m *termsModel) keyFor(t crdt.Type) string {
	if m.rng.IntN(15) == 0 {
		t = crdt.Type(m.rng.IntN(6))
	}
	return fmt.Sprint(int(t), oneOf(m.model, "", "x", "y"))
}

func (m *termsModel) text() string {
	return strings.Repeat(oneOf(m.model, "p", "q"), choose(m.model, []choice[int]{{5, 0}, {40, 1 + m.rng.IntN(30)}, {2, 5 * kib}, {1, 150 * kib}}))
}

// condition returns a version for a key, and whether it is the key's.
func (m *termsModel) condition(tree, key string) (v lattice.Version, holds bool) {
	e, err := m.tree(tree).GetEntry(m.t.Context(), key)
	if !errors.Is(err, lattice.ErrNotFound) {
		must(m.t, err)
	}
	if v = e.Version; m.rng.IntN(6) == 0 {
		v = oneOf(m.model, lattice.Version{}, lattice.Version{Clock: v.Clock + 1, Origin: v.Origin}, lattice.Version{Clock: v.Clock, Origin: v.Origin + 1})
	}
	return v, v == e.Version
}

func (m *termsModel) plain(value string) held { return held{value: value, written: m.time} }

// fresh returns a new replica of a state.
func (m *termsModel) fresh(s crdt.State) held {
	return held{state: s, replica: m.rng.Uint64(), written: m.time}
}

func (m *termsModel) batch() plan {
	home, across, holds := m.treeName(), m.rng.IntN(2) == 0, true
	ops, trees := make([]lattice.Op, 1+m.rng.IntN(6)), []string{}
	for i := range ops {
		tree, key := home, m.keyFor(crdt.Bytes)
		ops[i] = oneOf(m.model, lattice.SetOp(key, []byte(m.text())), lattice.SetOp(key, nil), lattice.DeleteOp(key), lattice.Op{Kind: lattice.OpCheck, Key: key})
		if across {
			tree = m.treeName()
			ops[i] = ops[i].In(tree)
		}
		if trees = append(trees, tree); ops[i].Kind == lattice.OpCheck || m.rng.IntN(3) == 0 {
			v, ok := m.condition(tree, key)
			ops[i], holds = ops[i].If(v), holds && ok
		}
	}
	return plan{
		what: fmt.Sprintf("%q: SetManyAtomic(%.20q)", home, fmt.Sprint(len(ops), across, holds)),
		call: func(ctx context.Context, opts ...lattice.WriteOption) (string, error) {
			if across {
				return "", errOf(m.tenant().SetManyAtomic(ctx, ops, opts...))
			}
			return "", errOf(m.tree(home).SetManyAtomic(ctx, ops, opts...))
		},
		apply: func(w world) (string, error) {
			for i, op := range ops {
				switch op.Kind {
				case lattice.OpSet:
					h := m.plain(string(op.Value))
					h.outranked = trees[i] > slices.Min(trees)
					w[trees[i]][op.Key] = h
				case lattice.OpDelete:
					delete(w[trees[i]], op.Key)
				}
			}
			return "", mismatchUnless(holds)
		},
	}
}

func mismatchUnless(holds bool) error {
	if !holds {
		return lattice.ErrVersionMismatch
	}
	return nil
}

func (m *termsModel) setIfVersion() plan {
	tree, key, value, deletes := m.treeName(), m.keyFor(crdt.Bytes), m.text(), m.rng.IntN(3) == 0
	v, holds := m.condition(tree, key)
	return plan{
		what: fmt.Sprintf("%q: set or delete (%v) %q if %v", tree, deletes, key, v),
		call: func(ctx context.Context, opts ...lattice.WriteOption) (string, error) {
			if deletes {
				return "", m.tree(tree).DeleteIfVersion(ctx, key, v, opts...)
			}
			return "", errOf(m.tree(tree).SetIfVersion(ctx, key, []byte(value), v, opts...))
		},
		apply: func(w world) (string, error) {
			if w[tree][key] = m.plain(value); deletes {
				delete(w[tree], key)
			}
			return "", mismatchUnless(holds)
		},
	}
}

func (m *termsModel) getOrSet() plan {
	tree, key, value := m.treeName(), m.keyFor(crdt.Bytes), m.text()
	said := map[bool]string{true: "found ", false: "set "}
	return plan{
		what: fmt.Sprintf("%q: GetOrSet(%q)", tree, key),
		call: func(ctx context.Context, opts ...lattice.WriteOption) (string, error) {
			actual, found, err := m.tree(tree).GetOrSet(ctx, key, []byte(value), opts...)
			return said[found] + string(actual), err
		},
		apply: func(w world) (string, error) {
			h, found := w[tree][key]
			if !found {
				h = m.plain(value)
			}
			w[tree][key] = h
			return said[found] + h.value, h.state.Type.Want(crdt.Bytes)
		},
	}
}

// predicate returns one that goes by whether a key has a value, and by its length.
func (m *termsModel) predicate() (lattice.Predicate, func(held, bool) bool) {
	ifAbsent, spurned := m.rng.IntN(4) > 0, m.rng.IntN(4)
	approves := func(size int, found bool) bool { return found && size%4 != spurned || !found && ifAbsent }
	return func(_ string, current []byte) bool { return approves(len(current), current != nil) },
		func(h held, found bool) bool { return approves(h.size(), found) }
}

func (m *termsModel) setWhere() plan {
	tree, all, entries := m.treeName(), m.rng.IntN(2) == 0, make([]lattice.Entry, 1+m.rng.IntN(4))
	for i := range entries {
		entries[i] = lattice.Entry{Key: m.keyFor(crdt.Bytes), Value: []byte(m.text())}
	}
	p, approves := m.predicate()
	return plan{
		what: fmt.Sprintf("%q: set %d where, all %v", tree, len(entries), all),
		call: func(ctx context.Context, opts ...lattice.WriteOption) (string, error) {
			if all {
				return "", m.tree(tree).SetManyAtomicWhere(ctx, entries, p, opts...)
			}
			written, err := m.tree(tree).SetManyWhere(ctx, entries, p, opts...)
			return strings.Join(written, ","), err
		},
		apply: func(w world) (string, error) {
			var written []string
			for _, e := range entries {
				if h, found := m.world[tree][e.Key]; approves(h, found) {
					w[tree][e.Key], written = m.plain(string(e.Value)), append(written, e.Key)
				}
			}
			if all {
				return "", mismatchUnless(len(written) == len(entries))
			}
			return strings.Join(written, ","), nil
		},
	}
}

func (m *termsModel) someKeys() lattice.Range {
	return lattice.Range{From: oneOf(m.model, "", "", "1", "3"), To: oneOf(m.model, "", "", "2x", "4"), Reverse: m.rng.IntN(2) == 0}
}

func (m *termsModel) deleteWhere() plan {
	tree, r := m.treeName(), m.someKeys()
	p, approves := m.predicate()
	return plan{
		what: fmt.Sprintf("%q: DeleteRangeWhere(%s)", tree, briefRange(r)), inBits: true,
		call: func(ctx context.Context, opts ...lattice.WriteOption) (string, error) {
			deleted, err := m.tree(tree).DeleteRangeWhere(ctx, r, p, opts...)
			return fmt.Sprint(deleted), err
		},
		apply: func(w world) (string, error) {
			maps.DeleteFunc(w[tree], func(key string, h held) bool { return inRange(key, r) && approves(h, true) })
			return fmt.Sprint(len(m.world[tree]) - len(w[tree])), nil
		},
	}
}

func otherThan(tree string) string { return map[string]string{"a": "b", "b": "a"}[tree] }

// delta returns one for the store and the same for the model, whose dots differ.
func (m *termsModel) delta(tree string) (key string, actual, ideal crdt.Delta) {
	field, value := oneOf(m.model, "", "e", "f", "g", fmt.Sprint(m.rng.IntN(1000))), []byte(m.text())
	d := oneOf(m.model, crdt.Increment(m.rng.Int64N(9)-3), crdt.Add(field), crdt.Add(field), crdt.Remove(field),
		crdt.Put(field, value), crdt.Delete(field), crdt.Assign(value), crdt.AssignMulti(value))
	key, from := m.keyFor(d.Type), otherThan(tree)
	if theirs := m.world[from][key].state; theirs.Type != crdt.Bytes && m.rng.IntN(6) == 0 {
		return key, crdt.Merge(m.read(m.tree(from))[key].state), crdt.Merge(theirs)
	}
	return key, d, d
}

func (m *termsModel) deltas() plan {
	tree, n := m.treeName(), oneOf(m.model, 1, 1, 2, 6)
	actual, ideal := make([]lattice.KeyDelta, n), make([]crdt.Delta, n)
	what := fmt.Sprintf("%q: deltas", tree)
	for i := range actual {
		actual[i].Key, actual[i].Delta, ideal[i] = m.delta(tree)
		what += fmt.Sprintf("; %q %v %q %v, merge %v", actual[i].Key, ideal[i].Type, ideal[i].Field, ideal[i].Remove, ideal[i].State != nil)
	}
	return plan{
		what: what,
		call: func(ctx context.Context, opts ...lattice.WriteOption) (string, error) {
			return "", m.tree(tree).ApplyDeltaMany(ctx, actual, opts...)
		},
		apply: func(w world) (_ string, err error) {
			types := map[string]crdt.Type{} // Even a removal from nothing commits its key to a type.
			for i, d := range ideal {
				key := actual[i].Key
				h, found := w[tree][key]
				if _, begun := types[key]; !begun {
					types[key] = d.Type
				}
				if !found {
					h = m.fresh(crdt.State{Type: types[key]})
				}
				before := h.state
				if h.state, err = before.Apply(d, crdt.Dot{Replica: h.replica, Clock: m.time << 10}); err != nil {
					return "", err
				}
				if string(h.state.Encode()) != string(before.Encode()) {
					h.written = m.time
					w[tree][key] = h
				}
			}
			return "", nil
		},
	}
}

// copyEntry writes an entry that was read, of any type.
func (m *termsModel) copyEntry() plan {
	from, key := m.treeName(), m.keyFor(crdt.Type(m.rng.IntN(6)))
	e, err := m.tree(from).GetEntry(m.t.Context(), key)
	if err != nil {
		return m.deltas()
	}
	to := m.treeName()
	return plan{
		what: fmt.Sprintf("copy %q from %q to %q", key, from, to),
		call: func(ctx context.Context, opts ...lattice.WriteOption) (string, error) {
			return "", m.tree(to).SetMany(ctx, []lattice.Entry{e}, opts...)
		},
		apply: func(w world) (string, error) {
			h := m.fresh(w[from][key].state)
			h.value = w[from][key].value
			w[to][key] = h
			return "", nil
		},
	}
}

func (m *termsModel) merge() plan {
	tree, r := m.treeName(), m.someKeys()
	return plan{
		what: fmt.Sprintf("%q: MergeRange(%s)", tree, briefRange(r)), inBits: true,
		call: func(ctx context.Context, opts ...lattice.WriteOption) (string, error) {
			changed, err := m.tree(tree).MergeRange(ctx, m.tree(otherThan(tree)), r, opts...)
			return fmt.Sprint(changed), err
		},
		apply: func(w world) (string, error) {
			changed := 0
			for _, key := range slices.Sorted(maps.Keys(w[otherThan(tree)])) {
				theirs := w[otherThan(tree)][key]
				ours, found := w[tree][key]
				joined, err := crdt.Join(ours.state, theirs.state)
				joins := err == nil && joined.Type != crdt.Bytes
				switch {
				case !inRange(key, r), joins && string(joined.Encode()) == string(ours.state.Encode()), !joins && found && !theirs.newerThan(ours):
					continue
				case joins:
					ours.state, ours.written, ours.outranked = joined, m.time, false
				default:
					ours, ours.replica = theirs, m.rng.Uint64()
				}
				w[tree][key] = ours
				changed++
			}
			return fmt.Sprint(changed), nil
		},
	}
}
