package lattice_test

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/lattice-kv/lattice"
	"github.com/lattice-kv/lattice/crdt"
)

// An errand is a deed that is yet to be done.
type errand struct {
	deed
	spot
	rng    *rand.Rand
	number int
	value  []byte
	seen   *sightings // its client's

	run func(*attempt) (answer string, err error)
	// reads says that it takes no options, and logs that a success has written to the log.
	reads, logs bool
	options     []lattice.WriteOption
	retried     bool
}

// An attempt is one call for an errand.
type attempt struct {
	context.Context //nolint:containedctx // It lasts for one call.
	*life
	tree    *lattice.Tree
	options []lattice.WriteOption
	saw     sightings
}

// sightings is what some keys were seen to hold.
type sightings map[spot]sighting

type sighting struct {
	number  int
	version lattice.Version
}

func numberIn(value []byte) int {
	if value == nil {
		return 0
	}
	return int(binary.LittleEndian.Uint32(value))
}

func absentIsFine(err error) error {
	if errors.Is(err, lattice.ErrNotFound) {
		return nil
	}
	return err
}

func (s spot) name() string { return gridKeys[s.key] }

// errands are the calls that a client picks from.
var errands = []struct {
	name   string
	weight int
	plan   func(*errand)
}{
	{"Get", 2, (*errand).get},
	{"GetEntry", 6, (*errand).getEntry},
	{"GetMany", 2, (*errand).getMany},
	{"Snapshot", 3, (*errand).snapshot},
	{"Set", 2, (*errand).set},
	{"Delete", 2, (*errand).delete},
	{"DeleteRange", 1, (*errand).deleteRange},
	{"SetIfVersion", 3, (*errand).setIfVersion},
	{"DeleteIfVersion", 2, (*errand).deleteIfVersion},
	{"GetOrSet", 2, (*errand).getOrSet},
	{"Tree.SetManyAtomic", 3, func(e *errand) { e.atomic(false) }},
	{"DB.SetManyAtomic", 5, func(e *errand) { e.atomic(true) }},
	{"SetManyWhere", 2, (*errand).setManyWhere},
	{"SetManyAtomicWhere", 2, (*errand).setManyAtomicWhere},
	{"Counter.Add", 4, (*errand).count},
	{"ORSet.Add", 2, (*errand).addMember},
	{"ORSet.Remove", 1, (*errand).removeMember},
	{"ORSet.Contains", 2, (*errand).contains},
}

func (e *errand) note(details ...any) { e.what += fmt.Sprint(" ", details) }

func (e *errand) look(g *grid) string { return fmt.Sprint(*g.at(e.spot)) }

func (e *errand) leaves(number int) {
	e.apply = func(g *grid) string { *g.at(e.spot) = number; return "" }
}

// expect makes it a condition that a key is as the client last saw it.
func (e *errand) expect(s spot) lattice.Version {
	seen := (*e.seen)[s]
	e.note(s, "is", seen.number)
	e.holds[s] = func(n int) bool { return n == seen.number }
	return seen.version
}

func (e *errand) get() {
	e.reads, e.apply = true, e.look
	e.run = func(a *attempt) (string, error) {
		value, err := a.tree.Get(a, e.name())
		return fmt.Sprint(numberIn(value)), absentIsFine(err)
	}
}

func (e *errand) getEntry() {
	e.reads, e.apply = true, e.look
	e.run = func(a *attempt) (string, error) {
		entry, err := a.tree.GetEntry(a, e.name())
		a.saw[e.spot] = sighting{numberIn(entry.Value), entry.Version}
		return fmt.Sprint(numberIn(entry.Value)), absentIsFine(err)
	}
}

func (e *errand) getMany() {
	e.reads, e.apply = true, func(g *grid) string { return fmt.Sprint(g[e.tree][:plainKeys]) }
	e.run = func(a *attempt) (string, error) {
		values, err := a.tree.GetMany(a, gridKeys[:plainKeys])
		var numbers [plainKeys]int
		for key := range numbers {
			numbers[key] = numberIn(values[gridKeys[key]])
		}
		return fmt.Sprint(numbers), err
	}
}

func (e *errand) snapshot() {
	e.reads, e.apply = true, func(g *grid) string { return fmt.Sprint(*g) }
	e.run = func(a *attempt) (string, error) {
		snapshot, err := a.names.Snapshot(a)
		if err != nil {
			return "", err
		}
		defer snapshot.Close()
		var g grid
		for i, name := range gridTrees {
			tree, err := snapshot.Tree(name)
			if err != nil {
				return "", err
			}
			for entry, err := range tree.Scan(a, lattice.Range{}) {
				s := spot{i, slices.Index(gridKeys[:], entry.Key)}
				if err == nil {
					*g.at(s), err = cellOf(entry)
				}
				if err != nil {
					return "", err
				}
				if s.key < plainKeys {
					a.saw[s] = sighting{*g.at(s), entry.Version}
				}
			}
		}
		return fmt.Sprint(g), nil
	}
}

func cellOf(e lattice.Entry) (int, error) {
	if e.Type == crdt.Bytes {
		return numberIn(e.Value), nil
	}
	state, err := crdt.Decode(e.Value)
	if e.Type == crdt.Counter {
		sum, overflow := state.Count()
		return int(sum), cmp.Or(err, overflow)
	}
	cell := 1
	for _, f := range state.Fields {
		cell |= 2 << slices.Index(gridKeys[:], f.Name)
	}
	return cell, err
}

func (e *errand) set() {
	e.leaves(e.number)
	e.logs, e.run = true, func(a *attempt) (string, error) { return "", a.tree.Set(a, e.name(), e.value, a.options...) }
}

func (e *errand) delete() {
	e.leaves(0)
	e.run = func(a *attempt) (string, error) { return "", a.tree.Delete(a, e.name(), a.options...) }
}

func (e *errand) deleteRange() {
	last := e.key + e.rng.IntN(len(gridKeys)-e.key)
	e.note("through", last)
	e.apply = func(g *grid) string { clear(g[e.tree][e.key : last+1]); return "" }
	e.run = func(a *attempt) (string, error) {
		return "", a.tree.DeleteRange(a, lattice.Range{From: e.name(), To: gridKeys[last] + "\x00"}, a.options...)
	}
}

func (e *errand) setIfVersion() {
	e.leaves(e.number)
	expected := e.expect(e.spot)
	e.logs, e.run = true, func(a *attempt) (string, error) {
		version, err := a.tree.SetIfVersion(a, e.name(), e.value, expected, a.options...)
		a.saw[e.spot] = sighting{e.number, version}
		return "", err
	}
}

func (e *errand) deleteIfVersion() {
	e.leaves(0)
	expected := e.expect(e.spot)
	e.run = func(a *attempt) (string, error) {
		return "", a.tree.DeleteIfVersion(a, e.name(), expected, a.options...)
	}
}

func (e *errand) getOrSet() {
	e.apply = func(g *grid) string {
		had := *g.at(e.spot)
		*g.at(e.spot) = cmp.Or(had, e.number)
		return fmt.Sprint(*g.at(e.spot), had != 0)
	}
	e.run = func(a *attempt) (string, error) {
		actual, found, err := a.tree.GetOrSet(a, e.name(), e.value, a.options...)
		return fmt.Sprint(numberIn(actual), found), err
	}
}

func (e *errand) atomic(acrossTrees bool) {
	var ops []lattice.Op
	left := map[spot]int{}
	for i := range 2 + e.rng.IntN(4) {
		s := spot{e.tree, e.rng.IntN(plainKeys)}
		op := lattice.SetOp(s.name(), e.value)
		if acrossTrees {
			s.tree = (e.tree + i) % len(gridTrees)
			op = op.In(gridTrees[s.tree])
		}
		switch e.rng.IntN(8) {
		case 0:
			op.Kind, op.Value = lattice.OpCheck, nil
		case 1, 2:
			op.Kind, op.Value, left[s] = lattice.OpDelete, nil, 0
		default:
			left[s] = e.number
		}
		if op.Kind == lattice.OpCheck || e.rng.IntN(6) == 0 {
			op = op.If(e.expect(s))
		}
		ops = append(ops, op)
	}
	e.note(left)
	e.apply = func(g *grid) string {
		for s, number := range left {
			*g.at(s) = number
		}
		return ""
	}
	e.run = func(a *attempt) (string, error) {
		submit := a.tree.SetManyAtomic
		if acrossTrees {
			submit = a.names.SetManyAtomic
		}
		version, err := submit(a, ops, a.options...)
		for s, number := range left {
			if a.saw[s] = (sighting{}); number != 0 {
				a.saw[s] = sighting{number, version}
			}
		}
		return "", err
	}
}

// where returns entries for two keys, and a predicate in both its forms.
func (e *errand) where() (spots []spot, entries []lattice.Entry, approves func(int) bool, p lattice.Predicate) {
	spots = []spot{e.spot, {e.tree, (e.key + 1) % plainKeys}}
	for _, s := range spots {
		entries = append(entries, lattice.Entry{Key: s.name(), Value: e.value})
	}
	approves = func(n int) bool { return n%3 != e.number%3 }
	return spots, entries, approves, func(_ string, current []byte) bool {
		dawdle(e.number % 4)
		return approves(numberIn(current))
	}
}

func (e *errand) setManyWhere() {
	spots, entries, approves, predicate := e.where()
	e.apply = func(g *grid) string {
		var written []string
		for _, s := range spots {
			if approves(*g.at(s)) {
				*g.at(s), written = e.number, append(written, s.name())
			}
		}
		return fmt.Sprint(written)
	}
	e.run = func(a *attempt) (string, error) {
		written, err := a.tree.SetManyWhere(a, entries, predicate, a.options...)
		return fmt.Sprint(written), err
	}
}

func (e *errand) setManyAtomicWhere() {
	spots, entries, approves, predicate := e.where()
	e.holds[spots[0]], e.holds[spots[1]] = approves, approves
	e.apply = func(g *grid) string { *g.at(spots[0]), *g.at(spots[1]) = e.number, e.number; return "" }
	e.logs, e.run = true, func(a *attempt) (string, error) {
		return "", a.tree.SetManyAtomicWhere(a, entries, predicate, a.options...)
	}
}

func (e *errand) count() {
	e.key = counterKey
	e.apply = func(g *grid) string { *g.at(e.spot) += e.number; return e.look(g) }
	e.logs, e.run = true, func(a *attempt) (string, error) {
		sum, err := a.tree.Counter(e.name()).Add(a, int64(e.number), a.options...)
		return fmt.Sprint(sum), err
	}
}

// The members of a set are the names of the plain keys.

func (e *errand) addMember() {
	e.apply = func(g *grid) string { g[e.tree][setKey] |= 1 | 2<<e.key; return "" }
	e.run = func(a *attempt) (string, error) {
		return "", a.tree.ORSet(gridKeys[setKey]).Add(a, e.name(), a.options...)
	}
}

func (e *errand) removeMember() {
	e.apply = func(g *grid) string { g[e.tree][setKey] &^= 2 << e.key; return "" }
	e.run = func(a *attempt) (string, error) {
		return "", a.tree.ORSet(gridKeys[setKey]).Remove(a, e.name(), a.options...)
	}
}

func (e *errand) contains() {
	e.reads, e.apply = true, func(g *grid) string { return fmt.Sprint(g[e.tree][setKey]&(2<<e.key) != 0) }
	e.run = func(a *attempt) (string, error) {
		has, err := a.tree.ORSet(gridKeys[setKey]).Contains(a, e.name())
		return fmt.Sprint(has), err
	}
}
