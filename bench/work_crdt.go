package main

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/lattice-kv/lattice/crdt"
)

const (
	crdtKey         = "hot"
	smallSetMembers = 10
)

func measureHotSet(c *child) error {
	return c.reportRate(writeRate, workload{setCallers, c.Scale.Set, func(w *caller) (int, error) {
		return 1, c.store.Set(crdtKey, w.value(w.steps)[:8]) // a counter's worth
	}})
}

func measureCounter(c *child) error {
	e := c.store.(*latticeEngine)
	counter := e.tree.Counter(crdtKey)
	got, err := c.drive(string(c.Task), workload{setCallers, c.Scale.Set, func(*caller) (int, error) {
		return 1, e.retry(func() error {
			_, err := counter.Add(context.Background(), 1)
			return err
		})
	}})
	if err != nil {
		return err
	}
	if err := checkState(e, got.units, crdt.State.Count); err != nil {
		return err
	}
	return c.report(writeRate, got.rate())
}

// checkState checks a number that is read from the CRDT.
func checkState(e engine, want int64, read func(crdt.State) (int64, error)) error {
	entry, err := e.(*latticeEngine).tree.GetEntry(context.Background(), crdtKey)
	if err != nil {
		return err
	}
	state, err := crdt.Decode(entry.Value)
	if err != nil {
		return err
	}
	got, err := read(state)
	if err == nil && got != want {
		err = fmt.Errorf("the %v comes to %d, want %d", state.Type, got, want)
	}
	return err
}

func countMembers(s crdt.State) (int64, error) { return int64(len(s.Fields)), nil }

func measureSmallSet(c *child) error {
	if err := c.fillSet(smallSetMembers); err != nil {
		return err
	}
	return c.addAgain(smallSetMembers)
}

func measureLargeSet(c *child) error {
	members := c.Scale.SpreadKeys
	if err := c.fillSet(members); err != nil {
		return err
	}
	if err := c.addAgain(members); err != nil {
		return err
	}
	add := c.adder()
	got, err := c.drive(newAddRate.Name, workload{setCallers, c.Scale.Set, func(w *caller) (int, error) {
		return add(w, members+w.freshIndex(setCallers))
	}})
	if err != nil {
		return err
	}
	return c.report(newAddRate, got.rate())
}

func measureReopenedSet(c *child) error {
	if err := c.fillSet(c.Scale.SpreadKeys); err != nil {
		return err
	}
	if err := c.store.Close(); err != nil {
		return err
	}
	reopened, err := openLattice(c.storeDir(), nil)
	if err != nil {
		return err
	}
	c.store = reopened
	return c.addAgain(c.Scale.SpreadKeys)
}

// adder returns a step that adds the member with an index to the set.
func (c *child) adder() func(w *caller, member int64) (int, error) {
	e := c.store.(*latticeEngine)
	set := e.tree.ORSet(crdtKey)
	return func(w *caller, member int64) (int, error) {
		return 1, e.retry(func() error { return set.Add(context.Background(), w.key(member)) })
	}
}

func (c *child) fillSet(members int64) error {
	var claimed atomic.Int64
	add := c.adder()
	_, err := workload{setCallers, hangAllowance, func(w *caller) (int, error) {
		if i := claimed.Add(1); i <= members {
			return add(w, i-1)
		}
		return 0, errFinished
	}}.run(c.Shape)
	return err
}

// addAgain measures adds that leave the set at its size.
func (c *child) addAgain(members int64) error {
	add := c.adder()
	got, err := c.drive(string(c.Task), workload{setCallers, c.Scale.Set, func(w *caller) (int, error) {
		return add(w, w.random.Int64N(members))
	}})
	if err != nil {
		return err
	}
	if err := checkState(c.store, members, countMembers); err != nil {
		return err
	}
	return c.report(writeRate, got.rate())
}
