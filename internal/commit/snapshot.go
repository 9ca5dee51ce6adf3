package commit

import (
	"errors"
	"fmt"

	"github.com/lattice-kv/lattice/internal/batch"
	"github.com/lattice-kv/lattice/internal/fault"
	"github.com/lattice-kv/lattice/internal/store"
)

// RequireTenantIn fails unless a snapshot has a tenant, or is asked for none.
func RequireTenantIn(snapshot *store.Snapshot, tenant string) error {
	if tenant == "" {
		return nil
	}
	_, err := snapshot.Get(batch.Settings, tenantKey+tenant)
	if errors.Is(err, fault.ErrNotFound) {
		return fmt.Errorf("%w: there is no tenant %q", err, tenant)
	}
	return err
}

// IDIn returns the id of the tree that a name led to in a snapshot, or zero if there was none.
func IDIn(snapshot *store.Snapshot, name string) (batch.TreeID, error) {
	if alias, err := snapshot.Get(batch.Settings, aliasKey+name); err == nil {
		name = string(alias.Value)
	} else if !errors.Is(err, fault.ErrNotFound) {
		return 0, err
	}
	switch e, err := snapshot.Get(batch.Catalog, name); {
	case errors.Is(err, fault.ErrNotFound):
		return 0, nil
	case err != nil:
		return 0, err
	default:
		return batch.TreeOf(e.Value), nil
	}
}
