package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/lattice-kv/lattice"
	"github.com/lattice-kv/lattice/client"
)

// A namespace holds the trees and aliases of one tenant, or those of none.
type namespace interface {
	SetAlias(ctx context.Context, alias, tree string) error
	Trees(ctx context.Context) ([]string, error)
	Aliases(ctx context.Context) (map[string]string, error)
	DropTree(ctx context.Context, name string, opts ...lattice.WriteOption) error
	DropAlias(ctx context.Context, alias string) error
}

func namespaceOf(db *client.DB, tenant string) (namespace, error) {
	if tenant == "" {
		return db, nil
	}
	return db.Tenant(tenant)
}

// findTree returns the tree that a user names as NAME or t/TENANT/NAME.
func findTree(db *client.DB, id string) (*client.Tree, error) {
	tree, err := db.TreeByID(id)
	if err != nil && strings.HasPrefix(id, "t/") {
		return nil, fmt.Errorf("%w; a tenant's tree is t/TENANT/NAME", err)
	}
	return tree, err
}

// joinID is the inverse of lattice.SplitID.
func joinID(tenant, name string) string {
	if tenant == "" {
		return name
	}
	return "t/" + tenant + "/" + name
}

// A listing is a tree or an alias, by the id that commands take.
type listing struct {
	id, tenant string
	aliasOf    string // empty for a tree
}

// listTrees returns the trees and aliases of some tenants, where "" is no tenant. Each
// tenant's are in order.
func listTrees(ctx context.Context, db *client.DB, tenants ...string) ([]listing, error) {
	var all []listing
	for _, tenant := range tenants {
		names, err := namespaceOf(db, tenant)
		if err != nil {
			return nil, err
		}
		trees, treesErr := names.Trees(ctx)
		aliases, aliasesErr := names.Aliases(ctx)
		if err := cmp.Or(treesErr, aliasesErr); err != nil {
			return nil, err
		}
		first := len(all)
		for _, name := range trees {
			all = append(all, listing{id: joinID(tenant, name), tenant: tenant})
		}
		for name, target := range aliases {
			all = append(all, listing{joinID(tenant, name), tenant, joinID(tenant, target)})
		}
		slices.SortFunc(all[first:], func(a, b listing) int { return strings.Compare(a.id, b.id) })
	}
	return all, nil
}

// visibleTenants returns every tenant to an admin, and to others their own.
func visibleTenants(ctx context.Context, db *client.DB) ([]string, error) {
	if own := db.Identity().Tenant; own != "" {
		return []string{own}, nil
	}
	return db.Tenants(ctx)
}

// listAllTrees is listTrees for all that the caller can see.
func listAllTrees(ctx context.Context, db *client.DB) ([]listing, error) {
	tenants, err := visibleTenants(ctx, db)
	if err != nil {
		return nil, err
	}
	if db.Identity().Role == client.RoleAdmin {
		tenants = slices.Insert(tenants, 0, "")
	}
	return listTrees(ctx, db, tenants...)
}

func withoutAliases(all []listing) []listing {
	return slices.DeleteFunc(all, func(l listing) bool { return l.aliasOf != "" })
}

// hasTree reports whether there is a tree or an alias with an id.
func hasTree(ctx context.Context, db *client.DB, id string) (bool, error) {
	tenant, _ := lattice.SplitID(id)
	trees, err := listTrees(ctx, db, tenant)
	return slices.ContainsFunc(trees, func(l listing) bool { return l.id == id }), err
}

// requireTree fails if there is no such tree or alias, unless the command creates.
func (s *store) requireTree(ctx context.Context, id string) error {
	if s.create {
		return nil
	}
	if ok, err := hasTree(ctx, s.db, id); ok || err != nil {
		return err
	}
	return advised(fmt.Errorf("there is no tree %q", id), s.step("To list them", "tree list"))
}

// requireTenant fails if there is no such tenant, unless the command creates. Only an admin can tell.
func (s *store) requireTenant(ctx context.Context, name string) error {
	if s.create || s.db.Identity().Role != client.RoleAdmin {
		return nil
	}
	if tenants, err := s.db.Tenants(ctx); err != nil || slices.Contains(tenants, name) {
		return err
	}
	return advised(fmt.Errorf("there is no tenant %q", name), s.step("To list them", "tenant list"))
}
