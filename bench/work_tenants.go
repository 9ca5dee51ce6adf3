package main

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/lattice-kv/lattice"
)

// tenantLimits are too high for a case to reach.
var tenantLimits = map[lattice.Dimension]int64{
	lattice.DimensionKeys: 1e6, lattice.DimensionBytes: 128 * mib, lattice.DimensionMemory: 64 * mib,
	lattice.DimensionTrees: 10, lattice.DimensionOpsPerSecond: 1e6, lattice.DimensionBytesPerSecond: 128 * mib,
}

// activeTenant is a tenant with one tree, which holds entries 0 to keys-1.
type activeTenant struct {
	tenant *lattice.Tenant
	tree   *lattice.Tree
	keys   atomic.Int64
}

func (t *activeTenant) set(s *quotaStore, w *caller) error {
	i := t.keys.Add(1) - 1
	return s.retry(func() error { return t.tree.Set(context.Background(), w.key(i), w.value(i)) })
}

func (t *activeTenant) setMany(s *quotaStore, w *caller, batch []lattice.Entry) error {
	first := t.keys.Add(int64(len(batch))) - int64(len(batch))
	for i := range batch {
		batch[i] = w.entry(first + int64(i))
	}
	return s.retry(func() error { return t.tree.SetMany(context.Background(), batch) })
}

// measureTenants writes to many tenants in turn, and checks the usage of each.
func measureTenants(c *child, s *quotaStore) error {
	for d, n := range tenantLimits {
		if err := s.db.TenantDefaults().SetLimit(context.Background(), d, n); err != nil {
			return err
		}
	}
	tenants := make([]activeTenant, c.Scale.Tenants)
	creating, err := c.forEachTenant("create tenants", func(w *caller, i int64) (err error) {
		t := &tenants[i]
		if t.tenant, t.tree, err = tenantTree(s.db, fmt.Sprint("tenant-", i)); err != nil {
			return err
		}
		return t.set(s, w)
	})
	if err != nil {
		return err
	}

	var turn atomic.Int64
	next := func() *activeTenant { return &tenants[turn.Add(1)%c.Scale.Tenants] }
	if err := c.reportRate(tenantsSetRate, workload{setCallers, c.Scale.Crowd, func(w *caller) (int, error) {
		return 1, next().set(s, w)
	}}); err != nil {
		return err
	}
	var batches [batchCallers][batchKeys]lattice.Entry
	if err := c.reportRate(tenantsSetManyRate, workload{batchCallers, c.Scale.Crowd, func(w *caller) (int, error) {
		return batchKeys, next().setMany(s, w, batches[w.id][:])
	}}); err != nil {
		return err
	}

	counting, err := c.forEachTenant("usage of tenants", func(_ *caller, i int64) error {
		_, err := checkUsage(tenants[i].tenant, tenants[i].keys.Load())
		return err
	})
	peak, memoryErr := readMemory(peakRSS)
	if err := errors.Join(err, memoryErr); err != nil {
		return err
	}
	return c.report(tenantsPeakRSS, peak, tookNote("creating them", creating), tookNote("Usage of them all", counting))
}

// forEachTenant calls do with each tenant's index, from many callers, and times that.
func (c *child) forEachTenant(phase string, do func(w *caller, i int64) error) (time.Duration, error) {
	got, err := c.drive(phase, workload{setCallers, 2 * hangAllowance, func(w *caller) (int, error) {
		if i := w.freshIndex(setCallers); i < c.Scale.Tenants {
			return 1, do(w, i)
		}
		return 0, errFinished
	}})
	return got.elapsed, err
}
