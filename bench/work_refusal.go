package main

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"time"

	"github.com/lattice-kv/lattice"
)

// refusalsPerStep keeps the workload's own look at the clock out of the cost.
const refusalsPerStep = 100

// measureRefusals times Sets of new keys under each kind of limit in turn. The tree is
// preloaded, so that finding a key to be new costs what it would in use.
func measureRefusals(c *child, s *quotaStore) error {
	ctx, keys := context.Background(), c.Scale.CappedKeys
	if err := c.preload(keys); err != nil {
		return err
	}
	for _, limit := range []struct {
		cost metric
		on   meter
		d    lattice.Dimension
		n    int64
	}{
		{keysRefusalCost, s.tree, lattice.DimensionKeys, keys},
		{bytesRefusalCost, s.tree, lattice.DimensionBytes, keys * c.Shape.entryBytes()},
		{rateRefusalCost, s.tenant, lattice.DimensionOpsPerSecond, 1}, // last, as it lets a few keys in
	} {
		if err := limit.on.SetLimit(ctx, limit.d, limit.n); err != nil {
			return err
		}
		if _, err := checkUsage(s.tree, keys); err != nil {
			return err
		}
		got, err := c.drive(limit.cost.Name, workload{1, c.Scale.Read / 2, hammer(s.tree, limit.d, keys, 1)})
		if err != nil {
			return err
		}
		if err := errors.Join(c.report(limit.cost, float64(time.Second)/got.rate()), limit.on.SetLimit(ctx, limit.d, lattice.Unlimited)); err != nil {
			return err
		}
	}
	return nil
}

// hammer sets new keys, from index first on, that a limit should refuse, and counts the
// refusals. Several callers yield after each, as a server's would between requests:
// otherwise they hold the cores for a time slice each, whatever the store does.
func hammer(tree *lattice.Tree, d lattice.Dimension, first int64, callers int) step {
	return func(w *caller) (refused int, _ error) {
		from := first + w.freshIndex(callers)*refusalsPerStep
		for i := from; i < from+refusalsPerStep; i++ {
			err := tree.Set(context.Background(), w.key(i), w.value(i))
			if excess, ok := errors.AsType[*lattice.QuotaExceededError](err); ok && excess.Dimension == d {
				refused++
			} else if err != nil {
				return 0, err
			} else if d != lattice.DimensionOpsPerSecond {
				return 0, fmt.Errorf("a Set past the cap on %v was let in", d)
			}
			if callers > 1 {
				runtime.Gosched()
			}
		}
		return refused, nil
	}
}

// measureHammering watches one tenant's writes while another's are refused at its cap.
func measureHammering(c *child, s *quotaStore) error {
	keys := c.Scale.CappedKeys
	_, quiet, err := tenantTree(s.db, "quiet")
	if err != nil {
		return err
	}
	if err := errors.Join(c.preload(keys), s.tenant.SetLimit(context.Background(), lattice.DimensionKeys, keys), quiet.Create(context.Background())); err != nil {
		return err
	}
	if _, err := checkUsage(s.tenant, keys); err != nil {
		return err
	}
	beside := func(during spell, callers int) error {
		return c.watchQuiet(quiet, during, 0, func() ([]string, error) {
			got, err := workload{callers, c.Scale.Set, hammer(s.tree, lattice.DimensionKeys, keys, callers)}.run(c.Shape)
			return []string{formatValue(got.rate()) + " refusals/s"}, err
		})
	}
	return errors.Join(c.watchQuiet(quiet, alone, c.Scale.Set, undisturbed), beside(oneHammer, 1), beside(manyHammers, setCallers))
}
