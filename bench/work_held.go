package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/lattice-kv/lattice"
)

// cappedStore refuses a new key at its cap with lattice.ErrQuotaExceeded.
type cappedStore interface {
	Set(key string, value []byte) error
	Delete(key string) error
	Keys() (int64, error)
}

// countedTree retries nothing, so that any refusal ends the case.
type countedTree struct{ tree *lattice.Tree }

func (t countedTree) Set(key string, value []byte) error {
	return t.tree.Set(context.Background(), key, value)
}

func (t countedTree) Delete(key string) error { return t.tree.Delete(context.Background(), key) }

func (t countedTree) Keys() (int64, error) {
	u, err := t.tree.Usage(context.Background())
	return u.Keys, err
}

// capAt caps an engine at the number of keys that it has.
func capAt(e engine, keys int64) (cappedStore, error) {
	if p, ok := e.(pebbleEngine); ok {
		return newCountedPebble(p.db, keys, keys), nil
	}
	tree := e.(*latticeEngine).tree
	return countedTree{tree}, tree.SetLimit(context.Background(), lattice.DimensionKeys, keys)
}

// measureHeldAtCap has each caller delete its oldest key and add a new one.
func measureHeldAtCap(c *child) error {
	keys := c.Scale.CappedKeys
	if err := c.preload(keys); err != nil {
		return err
	}
	store, err := capAt(c.store, keys)
	if err != nil {
		return err
	}
	// The lone caller goes first, because it leaves a run of indexes with no gaps.
	lone, err := c.drive(heldAloneRate.Name, workload{1, c.Scale.Set, replaceOldest(store, 0, keys, 1)})
	if err != nil {
		return err
	}
	crowd, err := c.drive(heldCrowdRate.Name, workload{setCallers, c.Scale.Set, replaceOldest(store, lone.units, keys, setCallers)})
	if err != nil {
		return err
	}
	if err := checkAtCap(c.store, store, keys); err != nil {
		return err
	}
	return c.reportAll(figure{heldAloneRate, lone.rate(), nil}, figure{heldCrowdRate, crowd.rate(), nil})
}

// replaceOldest is for a store that holds keys entries from first on. As keys is a
// multiple of callers, an entry that one caller adds is deleted by the same one, and
// every Set has the room that its Delete made.
func replaceOldest(store cappedStore, first, keys int64, callers int) step {
	return func(w *caller) (int, error) {
		oldest := first + w.freshIndex(callers)
		if err := store.Delete(w.key(oldest)); err != nil {
			return 0, err
		}
		if err := store.Set(w.key(oldest+keys), w.value(oldest+keys)); err != nil {
			return 0, fmt.Errorf("a Set that fits: %w", err)
		}
		return 1, nil
	}
}

// checkAtCap checks the store's count against a scan, and that it takes no more.
func checkAtCap(e engine, store cappedStore, keys int64) error {
	counted, err := store.Keys()
	if err := errors.Join(err, checkKeys(e, keys)); err != nil {
		return err
	}
	if counted != keys {
		return fmt.Errorf("the count is %d, want %d", counted, keys)
	}
	if err := store.Set("one too many", nil); !errors.Is(err, lattice.ErrQuotaExceeded) {
		return errors.Join(errors.New("a Set past the cap was not refused for it"), err)
	}
	return nil
}

type keyCounter int64

func (n *keyCounter) visit(string, []byte) bool {
	*n++
	return true
}
