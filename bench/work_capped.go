package main

import (
	"fmt"

	"github.com/lattice-kv/lattice"
)

func measureNewKeysBySet(c *child, s *quotaStore) error {
	return c.reportWrites(s, newSetRate, 0, workload{setCallers, c.Scale.Set, func(w *caller) (int, error) {
		return 1, w.set(s, w.freshIndex(setCallers))
	}})
}

func measureNewKeysBySetMany(c *child, s *quotaStore) error {
	var batches [batchCallers][batchKeys]lattice.Entry
	return c.reportWrites(s, newSetManyRate, 0, workload{batchCallers, c.Scale.Set, func(w *caller) (int, error) {
		return batchKeys, w.setMany(s, w.freshIndex(batchCallers)*batchKeys, batches[w.id][:])
	}})
}

// measureOverwrites rewrites preloaded keys at random, by Set and then by SetMany.
func measureOverwrites(c *child, s *quotaStore) error {
	keys := c.Scale.CappedKeys
	if err := c.preload(keys); err != nil {
		return err
	}
	if s.capped != nil { // so that the preload leaves no accounting to do
		if _, err := checkUsage(s.capped, keys); err != nil {
			return err
		}
	}
	if err := c.reportWrites(s, overwriteSetRate, keys, workload{setCallers, c.Scale.Set, func(w *caller) (int, error) {
		return 1, w.set(s, w.random.Int64N(keys))
	}}); err != nil {
		return err
	}
	var batches [batchCallers][batchKeys]lattice.Entry
	return c.reportWrites(s, overwriteSetManyRate, keys, workload{batchCallers, c.Scale.Set, func(w *caller) (int, error) {
		batch := batches[w.id][:]
		for i := range batch {
			batch[i] = w.entry(w.random.Int64N(keys))
		}
		return batchKeys, s.SetMany(batch)
	}})
}

// reportWrites reports the rate of a load that overwrites the preloaded keys or, if
// there are none, adds new ones. Under a cap it also reports the time that Usage
// then takes, which is where any deferred accounting shows.
func (c *child) reportWrites(s *quotaStore, rate metric, preloaded int64, w workload) error {
	got, err := c.drive(rate.Name, w)
	if err != nil {
		return err
	}
	if s.capped == nil {
		return c.report(rate, got.rate())
	}
	keys := preloaded
	if keys == 0 {
		keys = got.units
	}
	if limit := farCap(c.Scale); keys > limit/2 {
		return fmt.Errorf("%s: %d keys are not far from the cap of %d", rate.Name, keys, limit)
	}
	return c.profile(usageTime(rate).Name, func() error {
		took, err := checkUsage(s.capped, keys)
		if err != nil {
			return fmt.Errorf("%s: %w", rate.Name, err)
		}
		return c.reportAll(figure{rate, got.rate(), nil}, figure{usageTime(rate), milliseconds(took), nil})
	})
}
