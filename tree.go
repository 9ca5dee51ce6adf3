package lattice

import (
	"context"
	"strings"
	"sync/atomic"
	"time"

	"github.com/lattice-kv/lattice/internal/commit"
	"github.com/lattice-kv/lattice/internal/valid"
)

// A Tree is a named, sorted map from keys to values. Keys are any bytes, and
// sort as bytes do. Trees share the disk fairly, and each has its own [State].
//
// If the name is an alias, each call goes to the tree that it points at just then.
type Tree struct {
	metered
	reader
	recorder atomic.Pointer[recorder]
}

// A namespace is the names of one tenant's trees and aliases, or of those of no tenant.
type namespace struct {
	db     *DB
	tenant string
}

// id checks a name, and returns what the whole store knows it by.
func (n *namespace) id(name string) (string, error) {
	if n.db.closed.Load() {
		return "", ErrClosed
	}
	if err := valid.TreeName(n.tenant, name); err != nil {
		return "", err
	}
	return commit.NameOf(n.tenant, strings.Clone(name)), nil
}

// Tree returns the tree with a name. It creates nothing: a tree that does not
// exist reads as empty, and comes to exist with its first value, limit or cursor.
//
// A name is UTF-8 text without control characters. No name leads to another tenant's
// tree, and those of no tenant may not begin with "t/".
func (n *namespace) Tree(name string) (*Tree, error) {
	id, err := n.id(name)
	if err != nil {
		return nil, err
	}
	t := &Tree{reader: reader{db: n.db, handle: commit.NewHandle(id)}}
	t.limits = limits{n.db.pipeline, commit.Subject{Tree: t.handle}}
	return t, nil
}

// Trees returns the names of the trees that exist, in order. Those of a DB leave out
// its tenants'.
func (n *namespace) Trees(ctx context.Context) ([]string, error) {
	if err := n.db.usable(ctx); err != nil {
		return nil, err
	}
	return n.db.pipeline.Trees(n.tenant)
}

// DropTree deletes a tree with its keys, cursors, limits and default TTL, in one small
// write that no pressure or limit holds up. Dropping a tree that does not exist is not
// an error. A [Tree] of that name stays usable, and so does an alias of it.
func (n *namespace) DropTree(ctx context.Context, name string, opts ...WriteOption) error {
	id, err := n.id(name)
	if err != nil {
		return err
	}
	o := merged(opts)
	_, err = n.db.once(ctx, commit.NewHandle(id), o, func(f *fingerprint) { f.add("drop") }, func(claim *commit.Claim) (commit.Outcome, error) {
		return commit.Outcome{}, n.db.public(n.db.pipeline.DropTree(ctx, id, o.noWait, claim))
	})
	return err
}

// TreeByID returns the tree whose [Tree.Name] is given, whichever tenant's it is. It is
// for operators' tools: never pass it a name that a tenant has chosen.
func (db *DB) TreeByID(id string) (*Tree, error) {
	n, name, err := db.locate(id)
	if err != nil {
		return nil, err
	}
	return n.Tree(name)
}

// SplitID returns the tenant that a tree's id names, if any, and the name that the
// tenant knows the tree by.
func SplitID(id string) (tenant, name string) {
	if name, ok := strings.CutPrefix(id, commit.NameOf(commit.TenantOf(id), "")); ok {
		return commit.TenantOf(id), name
	}
	return "", id
}

func (db *DB) locate(id string) (_ *namespace, name string, err error) {
	tenant, name := SplitID(id)
	if tenant != "" {
		err = valid.TenantName(tenant)
	}
	return &namespace{db, tenant}, name, err
}

// Name returns the id that the signal, status and errors know the tree by. That is its
// name or, for a tenant's tree, t/{tenant}/{name}.
func (t *Tree) Name() string { return t.handle.Name }

// SetDefaultTTL gives a TTL to the tree's later writes that have none of their own. With
// zero they never expire. It is durable, and creates the tree.
func (t *Tree) SetDefaultTTL(ctx context.Context, ttl time.Duration) error {
	if err := valid.TTL(ttl); err != nil {
		return err
	}
	if ttl == Forever {
		ttl = 0
	}
	return t.edit(ctx, true, func(r, _ *commit.Rules) { r.DefaultTTL = ttl })
}

// DefaultTTL returns the tree's default TTL, or zero.
func (t *Tree) DefaultTTL() time.Duration { return t.rules().DefaultTTL }
