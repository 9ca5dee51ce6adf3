package service

import (
	"cmp"
	"context"

	"github.com/lattice-kv/lattice"
	pb "github.com/lattice-kv/lattice/api/lattice/v1"
	"github.com/lattice-kv/lattice/internal/token"
	"github.com/lattice-kv/lattice/internal/wire"
)

func listTrees(ctx context.Context, c *Caller, r *pb.TenantRequest) (*pb.TreeList, error) {
	names, err := c.namespace(r.Tenant)
	if err != nil {
		return nil, err
	}
	trees, treesErr := names.Trees(ctx)
	aliases, aliasesErr := names.Aliases(ctx)
	return &pb.TreeList{Trees: trees, Aliases: aliases}, cmp.Or(treesErr, aliasesErr)
}

func createTree(ctx context.Context, tree *lattice.Tree, _ *pb.TreeRequest) (*pb.Done, error) {
	return done(tree.Create(ctx))
}

func dropTree(ctx context.Context, c *Caller, r *pb.DropTreeRequest) (*pb.Done, error) {
	names, name, err := c.locateUncapped(r.Tree)
	if err != nil {
		return nil, err
	}
	return done(names.DropTree(ctx, name, wire.FromOptions(r.Options)...))
}

func setAlias(ctx context.Context, c *Caller, r *pb.SetAliasRequest) (*pb.Done, error) {
	names, alias, err := c.locateUncapped(r.Alias)
	if err != nil {
		return nil, err
	}
	// Or a drop by the alias could be checked before the swap, and made after it.
	if err := c.uncapped(names, r.Tree); err != nil {
		return nil, err
	}
	return done(names.SetAlias(ctx, alias, r.Tree))
}

func dropAlias(ctx context.Context, c *Caller, r *pb.TreeRequest) (*pb.Done, error) {
	names, alias, err := c.locateUncapped(r.Tree)
	if err != nil {
		return nil, err
	}
	return done(names.DropAlias(ctx, alias))
}

func setDefaultTTL(ctx context.Context, tree *lattice.Tree, r *pb.SetDefaultTTLRequest) (*pb.Done, error) {
	return done(tree.SetDefaultTTL(ctx, r.Ttl.AsDuration()))
}

func listTenants(ctx context.Context, c *Caller, _ *pb.Done) (*pb.TenantList, error) {
	tenants, err := c.service.db.Tenants(ctx)
	return &pb.TenantList{Tenants: tenants}, err
}

type tenant = lattice.Tenant

func onTenant(call func(*tenant, context.Context) error) func(context.Context, *Caller, *pb.TenantRequest) (*pb.Done, error) {
	return func(ctx context.Context, c *Caller, r *pb.TenantRequest) (*pb.Done, error) {
		tn, err := c.tenant(r.Tenant)
		if err != nil {
			return nil, err
		}
		return done(call(tn, ctx))
	}
}

// dropTenant first revokes its tokens, with which a write would create it anew.
func dropTenant(ctx context.Context, c *Caller, r *pb.TenantRequest) (*pb.Done, error) {
	tn, err := c.tenant(r.Tenant)
	if err != nil {
		return nil, err
	}
	if _, err := c.service.cfg.Tokens.Revoke(func(t *token.Token) bool { return t.Tenant == tn.Name() }); err != nil {
		return nil, err
	}
	return done(c.service.db.DropTenant(ctx, tn.Name()))
}
