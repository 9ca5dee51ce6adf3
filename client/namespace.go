package client

import (
	"context"
	"strings"

	"github.com/lattice-kv/lattice"
	pb "github.com/lattice-kv/lattice/api/lattice/v1"
	"github.com/lattice-kv/lattice/internal/commit"
	"github.com/lattice-kv/lattice/internal/valid"
	"github.com/lattice-kv/lattice/internal/wire"
)

// A namespace is the names of one tenant's trees and aliases, or of those of no tenant.
type namespace struct{ scope }

// named checks a name, and returns the scope of its tree.
func (n *namespace) named(name string) (scope, error) {
	if n.db.closed.Load() {
		return scope{}, lattice.ErrClosed
	}
	return scope{n.db, n.tenant, commit.NameOf(n.tenant, strings.Clone(name))}, valid.TreeName(n.tenant, name)
}

// Tree is [lattice.DB.Tree]. It does not ask the server.
func (n *namespace) Tree(name string) (*Tree, error) {
	s, err := n.named(name)
	if err != nil {
		return nil, err
	}
	return &Tree{reader{scope: s}, metered{limits{s, &pb.Subject{Is: &pb.Subject_Tree{Tree: s.id}}}}}, nil
}

func (n *namespace) list(ctx context.Context) (*pb.TreeList, error) {
	return do[pb.TreeList](ctx, n.scope, call{method: pb.Admin_ListTrees_FullMethodName, request: &pb.TenantRequest{Tenant: n.tenant}})
}

// Trees is [lattice.DB.Trees].
func (n *namespace) Trees(ctx context.Context) ([]string, error) {
	reply, err := n.list(ctx)
	return reply.GetTrees(), err
}

// Aliases is [lattice.DB.Aliases].
func (n *namespace) Aliases(ctx context.Context) (map[string]string, error) {
	reply, err := n.list(ctx)
	if err == nil && reply.Aliases == nil {
		return map[string]string{}, nil
	}
	return reply.GetAliases(), err
}

// DropTree is [lattice.DB.DropTree].
func (n *namespace) DropTree(ctx context.Context, name string, opts ...lattice.WriteOption) error {
	s, err := n.named(name)
	if err != nil {
		return err
	}
	c := writing(pb.Admin_DropTree_FullMethodName, identified, &pb.DropTreeRequest{Tree: s.id, Options: wire.Options(opts)})
	c.paced = false // It is a way out of pressure.
	_, err = do[pb.Done](ctx, s, c)
	return err
}

// SetAlias is [lattice.DB.SetAlias].
func (n *namespace) SetAlias(ctx context.Context, alias, tree string) error {
	s, err := n.named(alias)
	if err != nil {
		return err
	}
	return s.arrange(ctx, pb.Admin_SetAlias_FullMethodName, &pb.SetAliasRequest{Alias: s.id, Tree: tree})
}

// DropAlias is [lattice.DB.DropAlias].
func (n *namespace) DropAlias(ctx context.Context, alias string) error {
	s, err := n.named(alias)
	if err != nil {
		return err
	}
	return s.arrange(ctx, pb.Admin_DropAlias_FullMethodName, &pb.TreeRequest{Tree: s.id})
}

// SetManyAtomic is [lattice.DB.SetManyAtomic]. The client retries it, but does not pace it.
func (n *namespace) SetManyAtomic(ctx context.Context, ops []lattice.Op, opts ...lattice.WriteOption) (lattice.Version, error) {
	return n.versioned(ctx, pb.Data_SetManyAtomic_FullMethodName,
		&pb.SetManyAtomicRequest{Tenant: n.tenant, Ops: wire.Each(ops, wire.Op), Options: wire.Options(opts)})
}
