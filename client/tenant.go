package client

import (
	"context"
	"strings"

	"github.com/lattice-kv/lattice"
	pb "github.com/lattice-kv/lattice/api/lattice/v1"
	"github.com/lattice-kv/lattice/internal/valid"
)

// A Tenant is a [lattice.Tenant]. To create or pause one, or to change its limits, needs an admin's token.
type Tenant struct {
	namespace
	metered
}

// Tenant is [lattice.DB.Tenant]. It does not ask the server.
func (db *DB) Tenant(name string) (*Tenant, error) {
	if db.closed.Load() {
		return nil, lattice.ErrClosed
	}
	if err := valid.TenantName(name); err != nil {
		return nil, err
	}
	s := scope{db: db, tenant: strings.Clone(name)}
	return &Tenant{namespace{s}, metered{limits{s, &pb.Subject{Is: &pb.Subject_Tenant{Tenant: s.tenant}}}}}, nil
}

// Name returns the tenant's name.
func (tn *Tenant) Name() string { return tn.tenant }

// Create makes it exist, if it does not already.
func (tn *Tenant) Create(ctx context.Context) error {
	return tn.arrange(ctx, pb.Admin_CreateTenant_FullMethodName, &pb.TenantRequest{Tenant: tn.tenant})
}

// Pause is [lattice.Tenant.Pause].
func (tn *Tenant) Pause(ctx context.Context) error {
	return tn.arrange(ctx, pb.Admin_PauseTenant_FullMethodName, &pb.TenantRequest{Tenant: tn.tenant})
}

// Resume ends a pause.
func (tn *Tenant) Resume(ctx context.Context) error {
	return tn.arrange(ctx, pb.Admin_ResumeTenant_FullMethodName, &pb.TenantRequest{Tenant: tn.tenant})
}

// Paused reports whether the tenant is paused.
func (tn *Tenant) Paused(ctx context.Context) (bool, error) {
	rules, err := tn.rules(ctx)
	return rules.GetPaused(), err
}

// TenantDefaults is [lattice.TenantDefaults]. Its calls need an admin's token.
type TenantDefaults struct{ limits }

// TenantDefaults returns the limits of new tenants.
func (db *DB) TenantDefaults() *TenantDefaults {
	return &TenantDefaults{limits{db.scope, &pb.Subject{Is: &pb.Subject_Defaults{Defaults: true}}}}
}
