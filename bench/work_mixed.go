package main

import (
	"slices"
	"strings"

	"github.com/lattice-kv/lattice"
)

const (
	mixedScanEntries = 10
	deletedKeys      = 3 // by each DeleteRange
	groupKeys        = deletedKeys + 1
)

// mixed measures the step that prepare makes for a store preloaded with keys
// entries: its rate, and whether that falls as it runs.
func mixed(name string, prepare func(c *child, keys int64) step) func(*child) error {
	name = "Mixed, " + name
	return func(c *child) error {
		keys := max(c.Scale.PreloadBytes/c.Shape.entryBytes(), int64(c.Callers*groupKeys))
		if _, err := c.fill(name+", preload", keys); err != nil {
			return err
		}
		s := prepare(c, keys)
		c.settle(c.Scale.Quiet / 10)
		got, err := c.drive(name, workload{c.Callers, c.Scale.Mixed, s})
		if err != nil {
			return err
		}
		if err := c.report(mixedMetric(name), got.rate()); err != nil {
			return err
		}
		return c.report(trendMetric(name), got.trend())
	}
}

// halfGet alternates between reading and overwriting random keys. Each counts
// as one operation.
func halfGet(c *child, keys int64) step {
	return func(w *caller) (int, error) {
		i := w.random.Int64N(keys)
		if w.steps%2 == 0 {
			return 1, w.set(c.store, i)
		}
		return 1, w.get(c.store, i)
	}
}

// setThenScan adds a key, then scans from a random one. The pair counts as one
// operation.
func setThenScan(c *child, keys int64) step {
	return func(w *caller) (int, error) {
		if err := w.set(c.store, keys+w.freshIndex(c.Callers)); err != nil {
			return 0, err
		}
		_, err := w.scanFrom(c.store, w.random.Int64N(keys), mixedScanEntries)
		return 1, err
	}
}

// deleteThenRead deletes a few neighbouring keys, gets the key after them,
// scans across the gap, and writes them back so that the store never runs out
// of keys to delete. The round counts as one operation.
//
// Each caller has its own groups of neighbours, so it knows exactly what its
// reads must find.
func deleteThenRead(c *child, keys int64) step {
	store := c.store.(fullEngine)
	order := indexesInKeyOrder(c.Shape, keys)
	groupsEach := len(order) / groupKeys / c.Callers
	batches := make([][deletedKeys]lattice.Entry, c.Callers)
	return func(w *caller) (int, error) {
		group := order[(w.random.IntN(groupsEach)*c.Callers+w.id)*groupKeys:]
		deleted, survivor := batches[w.id][:], group[deletedKeys]
		for i := range deleted {
			deleted[i] = w.entry(group[i])
		}
		from, to := deleted[0].Key, w.key(survivor)
		if err := store.DeleteRange(from, to); err != nil {
			return 0, err
		}
		if err := w.get(store, survivor); err != nil {
			return 0, err
		}
		if _, err := w.scan(store, from, to, mixedScanEntries); err != nil {
			return 0, err
		}
		return 1, store.SetMany(deleted)
	}
}

// indexesInKeyOrder returns 0 to n-1, sorted by their keys.
func indexesInKeyOrder(s shape, n int64) []int64 {
	g := generator{shape: s}
	keys, order := make([]string, n), make([]int64, n)
	for i := range n {
		keys[i], order[i] = g.key(i), i
	}
	slices.SortFunc(order, func(a, b int64) int { return strings.Compare(keys[a], keys[b]) })
	return order
}
