package lattice

import (
	"context"
	"strings"

	"github.com/lattice-kv/lattice/internal/commit"
	"github.com/lattice-kv/lattice/internal/valid"
)

// A Tenant has trees of its own, and limits on all of them together. Under pressure
// the store is shared equally among tenants, however many trees and callers each has.
type Tenant struct {
	namespace
	metered
}

// Tenant returns the tenant with a name, which is text without slashes or control
// characters. It creates nothing: a tenant comes to exist with its first tree, limit or
// alias, and then has the limits that [DB.TenantDefaults] has at that time.
func (db *DB) Tenant(name string) (*Tenant, error) {
	if db.closed.Load() {
		return nil, ErrClosed
	}
	if err := valid.TenantName(name); err != nil {
		return nil, err
	}
	name = strings.Clone(name)
	return &Tenant{namespace{db, name}, metered{limits{db.pipeline, commit.Subject{Tenant: name}}}}, nil
}

// Tenants returns the names of the tenants that exist, in order.
func (db *DB) Tenants(ctx context.Context) ([]string, error) {
	if err := db.usable(ctx); err != nil {
		return nil, err
	}
	return db.pipeline.Tenants()
}

// DropTenant deletes a tenant with its trees, aliases, limits and request ids, all at once, and
// ends its snapshots. Dropping one that does not exist is not an error. A later write would create it anew.
func (db *DB) DropTenant(ctx context.Context, name string) error {
	if err := valid.TenantName(name); err != nil {
		return err
	}
	if err := db.pipeline.DropTenant(ctx, name); err != nil {
		return public(err)
	}
	for _, s := range db.snapshots.of(name) {
		s.Close()
	}
	return nil
}

// Name returns the tenant's name.
func (tn *Tenant) Name() string { return tn.tenant }

// Pause has every set and delete in the tenant's trees refused with [ErrPaused], those
// that are waiting included. Reads, cursors, drops and changes of limits carry on. It is
// durable, and creates the tenant.
func (tn *Tenant) Pause(ctx context.Context) error {
	return tn.edit(ctx, true, func(r, _ *commit.Rules) { r.Paused = true })
}

// Resume ends a pause.
func (tn *Tenant) Resume(ctx context.Context) error {
	return tn.edit(ctx, false, func(r, _ *commit.Rules) { r.Paused = false })
}

// Paused reports whether the tenant is paused.
func (tn *Tenant) Paused() bool { return tn.rules().Paused }

// TenantDefaults is the limits that a tenant is created with. Changing them leaves the
// tenants that exist as they are.
type TenantDefaults struct{ limits }

// TenantDefaults returns the limits of new tenants. At first there are none.
func (db *DB) TenantDefaults() *TenantDefaults {
	return &TenantDefaults{limits{pipeline: db.pipeline}}
}
