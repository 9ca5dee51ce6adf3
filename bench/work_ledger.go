package main

import (
	"fmt"
	"sync/atomic"

	"github.com/lattice-kv/lattice"
)

// A keyChoice picks the index of the first key of a write.
type keyChoice func(w *caller, keys int64) int64

func hotKey(*caller, int64) int64        { return 0 }
func anyKey(w *caller, keys int64) int64 { return w.random.Int64N(keys) }

// conditional measures writes that add one to a key or, with two keys, move one between
// them. A step is one attempt, so that all the callers stay busy to the end.
func conditional(width int) func(*child, ledger, keyChoice) error {
	return func(c *child, l ledger, first keyChoice) error {
		var (
			keys     = c.Scale.SpreadKeys
			posted   = make([]atomic.Int64, keys)
			postings [setCallers][maxPostings]posting
			calls    atomic.Int64
		)
		got, err := c.drive(string(c.Task), workload{setCallers, c.Scale.Set, func(w *caller) (int, error) {
			mine, i := postings[w.id][:width], first(w, keys)
			if width > 1 {
				other := anyKey(w, keys) | 1
				mine[1], i = posting{other, w.key(other), -1}, i&^1
			}
			mine[0] = posting{i, w.key(i), 1}
			calls.Add(1)
			if ok, err := l.post(mine); !ok || err != nil {
				return 0, err
			}
			for _, p := range mine {
				posted[p.index].Add(p.amount)
			}
			return 1, nil
		}})
		if err != nil {
			return err
		}
		if err := checkPosted(l, posted); err != nil {
			return err
		}
		return c.reportAll(figure{writeRate, got.rate(), nil}, figure{callRate, float64(calls.Load()) / got.elapsed.Seconds(), nil})
	}
}

// checkPosted checks that each number has changed by what was said to be posted to it.
func checkPosted(l ledger, posted []atomic.Int64) error {
	g := generator{shape: smallEntries}
	for i := range int64(len(posted)) {
		value, err := l.read(posting{index: i, key: g.key(i)})
		if err != nil {
			return err
		}
		if got, want := numberIn(value)-numberIn(g.value(i)), posted[i].Load(); got != want {
			return fmt.Errorf("entry %d has changed by %d, want %d", i, got, want)
		}
	}
	return nil
}

const batchSets = 3

// measureBatches has each batch overwrite two keys, add one, and delete the one that its
// caller added last.
func measureBatches(c *child, l ledger, first keyChoice) error {
	var batches [setCallers][batchSets]lattice.Entry
	keys := c.Scale.SpreadKeys
	got, err := c.drive(string(c.Task), workload{setCallers, c.Scale.Set, func(w *caller) (int, error) {
		last := keys + w.freshIndex(setCallers)
		batches[w.id] = [...]lattice.Entry{w.entry(first(w, keys)), w.entry(anyKey(w, keys)), w.entry(last + setCallers)}
		return 1, l.replace(batches[w.id][:], w.key(last))
	}})
	if err != nil {
		return err
	}
	if err := checkKeys(c.store, keys+setCallers); err != nil {
		return err
	}
	return c.report(writeRate, got.rate())
}

func checkKeys(e engine, want int64) error {
	var scanned keyCounter
	err := e.Scan("", &scanned)
	if err == nil && int64(scanned) != want {
		err = fmt.Errorf("a scan finds %d keys, want %d", scanned, want)
	}
	return err
}
