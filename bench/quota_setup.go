package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/lattice-kv/lattice"
)

// setup is the limits and options under which a quota or model case starts.
type setup string

const (
	plain        setup = "plain"
	cappedTree   setup = "capped tree"
	cappedTenant setup = "capped tenant"
	freeTree     setup = "unlimited tree"   // others in the store have limits
	freeTenant   setup = "unlimited tenant" // likewise
	plainTTL     setup = "TTL"
	cappedTTL    setup = "capped tree with TTL"
)

const (
	setCallers = 64
	neighbours = 8 // trees with limits, and as many tenants

	// longTTL outlasts every case, so that the true count is known.
	longTTL = time.Hour
)

// meter is a tree or a tenant.
type meter interface {
	SetLimit(context.Context, lattice.Dimension, int64) error
	Usage(context.Context) (lattice.Usage, error)
}

// quotaStore is a Lattice store whose writes go to the tree that a setup calls for.
type quotaStore struct {
	*latticeEngine
	tenant *lattice.Tenant // nil unless the tree is a tenant's
	capped meter           // nil unless the setup has a cap
}

// withSetup runs measure with Lattice open and arranged as the job says.
func withSetup(measure func(*child, *quotaStore) error) func(*child) error {
	return withStore(func(c *child) error {
		s := &quotaStore{latticeEngine: c.store.(*latticeEngine)}
		if err := s.arrange(c.Setup, farCap(c.Scale)); err != nil {
			return fmt.Errorf("setting up: %w", err)
		}
		return measure(c, s)
	})
}

// farCap is a number of keys that a case cannot get half way to. It is no greater
// than that needs, since a store may do less for a cap that is out of sight.
func farCap(s scale) int64 {
	const unreachableKeysPerSecond = 10e6
	return 4*s.CappedKeys + int64(s.Set.Seconds()*unreachableKeysPerSecond)
}

func (s *quotaStore) arrange(how setup, keys int64) (err error) {
	if how == cappedTenant || how == freeTenant {
		if s.tenant, s.tree, err = tenantTree(s.db, "bench"); err != nil {
			return err
		}
	}
	if how == plainTTL || how == cappedTTL {
		s.opts = []lattice.WriteOption{lattice.TTL(longTTL)}
	}
	switch how {
	case cappedTree, cappedTTL:
		s.capped = s.tree
	case cappedTenant:
		s.capped = s.tenant
	case freeTree, freeTenant:
		return addNeighbours(s.db, keys)
	default:
		return nil
	}
	return setCaps(s.capped, keys)
}

func tenantTree(db *lattice.DB, name string) (*lattice.Tenant, *lattice.Tree, error) {
	tenant, err := db.Tenant(name)
	if err != nil {
		return nil, nil, err
	}
	tree, err := tenant.Tree("bench")
	return tenant, tree, err
}

// setCaps limits both keys and bytes to what that many entries take.
func setCaps(m meter, keys int64) error {
	ctx := context.Background()
	return errors.Join(
		m.SetLimit(ctx, lattice.DimensionKeys, keys),
		m.SetLimit(ctx, lattice.DimensionBytes, keys*smallEntries.entryBytes()))
}

// addNeighbours makes other trees and tenants, each with caps and a key.
func addNeighbours(db *lattice.DB, keys int64) error {
	ctx := context.Background()
	for i := range int64(neighbours) {
		name := fmt.Sprint("neighbour-", i)
		tree, treeErr := db.Tree(name)
		tenant, theirs, err := tenantTree(db, name)
		if err := errors.Join(treeErr, err); err != nil {
			return err
		}
		if err := errors.Join(setCaps(tree, keys), setCaps(tenant, keys), writeQuietly(ctx, tree, i), writeQuietly(ctx, theirs, i)); err != nil {
			return err
		}
	}
	return nil
}

// checkUsage times a call of Usage, which must report exactly that many entries.
func checkUsage(m meter, keys int64) (time.Duration, error) {
	start := time.Now()
	u, err := m.Usage(context.Background())
	took := time.Since(start)
	if bytes := keys * smallEntries.entryBytes(); err == nil && (u.Keys != keys || u.Bytes != bytes) {
		err = fmt.Errorf("usage is %d keys and %d bytes, want %d and %d", u.Keys, u.Bytes, keys, bytes)
	}
	return took, err
}

// preload writes entries 0 to keys-1, and lets the compactions end.
func (c *child) preload(keys int64) error {
	if _, err := c.fill(string(c.Task)+" preload", keys); err != nil {
		return err
	}
	if _, ok := c.store.(fullEngine); ok {
		c.settle(c.Scale.Quiet / 4)
	}
	if l, ok := c.store.(*latticeEngine); ok {
		l.refusals.Store(0) // they belong to no figure
	}
	return nil
}
