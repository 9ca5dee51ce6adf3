package service

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/lattice-kv/lattice"
	"github.com/lattice-kv/lattice/internal/commit"
	"github.com/lattice-kv/lattice/internal/token"
)

// A Caller is who has been authenticated.
type Caller struct {
	Role token.Role
	// Tenant is the only one that it can reach. It is empty for an admin.
	Tenant string

	service *Service
	valid   context.Context // ends when its token is revoked
}

var errRevoked = fmt.Errorf("%w: the token is unknown, or has been revoked", lattice.ErrUnauthenticated)

// Authenticate returns the caller that has an Authorization header, which may be empty.
func (s *Service) Authenticate(authorization string) (*Caller, error) {
	scheme, secret, _ := strings.Cut(authorization, " ")
	switch {
	case authorization == "" && s.cfg.Open:
		return &Caller{Role: token.Admin, service: s, valid: context.Background()}, nil
	case !strings.EqualFold(scheme, "Bearer"):
		return nil, fmt.Errorf("%w: send a token, as Authorization: Bearer TOKEN", lattice.ErrUnauthenticated)
	}
	t := s.cfg.Tokens.Find(strings.TrimSpace(secret))
	if t == nil || t.Valid().Err() != nil {
		return nil, errRevoked
	}
	return &Caller{t.Role, t.Tenant, s, t.Valid()}, nil
}

// May returns an error unless the caller has a role, or a greater one, and the server is taking calls.
func (c *Caller) May(need token.Role) error {
	switch {
	case c.valid.Err() != nil:
		return errRevoked
	case c.Role < need && need == token.Admin:
		return fmt.Errorf("%w: that needs an admin's token", lattice.ErrForbidden)
	case c.Role < need:
		return fmt.Errorf("%w: the token may only read", lattice.ErrForbidden)
	case c.service.serving.Err() != nil:
		return errDraining
	}
	return nil
}

// WhileValid returns a context that also ends if the caller's token is revoked.
func (c *Caller) WhileValid(ctx context.Context) (_ context.Context, stop func()) {
	return endingWith(ctx, c.valid, errRevoked)
}

// tenantName returns the tenant that the caller means by a name, which may be empty. Every name
// that a request has goes through here.
func (c *Caller) tenantName(name string) (string, error) {
	if c.Role != token.Admin && name != "" && name != c.Tenant {
		return "", fmt.Errorf("%w: the token is for tenant %q alone", lattice.ErrForbidden, c.Tenant)
	}
	return cmp.Or(name, c.Tenant), nil
}

// treeID returns the id of the tree that the caller means by a name or an id.
func (c *Caller) treeID(tree string) (string, error) {
	named, _ := lattice.SplitID(tree)
	tenant, err := c.tenantName(named)
	if named != "" {
		return tree, err
	}
	return commit.NameOf(tenant, tree), err
}

func (c *Caller) tree(name string) (*lattice.Tree, error) {
	id, err := c.treeID(name)
	if err != nil {
		return nil, err
	}
	return c.service.trees.get(id, c.service.db.TreeByID)
}

func (c *Caller) tenant(name string) (*lattice.Tenant, error) {
	name, err := c.tenantName(name)
	if err != nil {
		return nil, err
	}
	return c.service.db.Tenant(name)
}

// A namespace is the trees of one tenant, or of none.
type namespace interface {
	Tree(name string) (*lattice.Tree, error)
	Trees(ctx context.Context) ([]string, error)
	DropTree(ctx context.Context, name string, opts ...lattice.WriteOption) error
	SetAlias(ctx context.Context, alias, tree string) error
	DropAlias(ctx context.Context, alias string) error
	Aliases(ctx context.Context) (map[string]string, error)
	SetManyAtomic(ctx context.Context, ops []lattice.Op, opts ...lattice.WriteOption) (lattice.Version, error)
	Snapshot(ctx context.Context) (*lattice.Snapshot, error)
	Backup(ctx context.Context, w io.Writer) error
	SnapshotByID(ctx context.Context, id string) (*lattice.Snapshot, error)
}

func (c *Caller) namespace(tenant string) (namespace, error) {
	if tenant == "" && c.Role == token.Admin {
		return c.service.db, nil
	}
	return c.tenant(tenant)
}

// locateUncapped returns the namespace of a tree and the name that it has there, for a call that
// would part the name from the tree's limits.
func (c *Caller) locateUncapped(tree string) (_ namespace, name string, _ error) {
	tenant, name := lattice.SplitID(tree)
	names, err := c.namespace(tenant)
	if err != nil {
		return nil, "", err
	}
	return names, name, c.uncapped(names, name)
}

// uncapped returns an error if a name leads to a tree that has limits, unless the caller may lift them.
func (c *Caller) uncapped(names namespace, name string) error {
	tree, err := names.Tree(name)
	if err != nil || c.Role == token.Admin {
		return err
	}
	for _, d := range tree.Dimensions() {
		if enforced, advisory := tree.Limit(d); min(enforced, advisory) != lattice.Unlimited {
			return fmt.Errorf("%w: tree %q has a limit, so only an admin may drop it or change its aliases", lattice.ErrForbidden, name)
		}
	}
	return nil
}
