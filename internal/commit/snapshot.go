package commit

import (
	"errors"

	"github.com/lattice-kv/lattice/internal/batch"
	"github.com/lattice-kv/lattice/internal/fault"
	"github.com/lattice-kv/lattice/internal/store"
)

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
