package lattice

import (
	"context"
	"fmt"
	"strings"

	"github.com/lattice-kv/lattice/internal/batch"
	"github.com/lattice-kv/lattice/internal/commit"
)

// A Tree is a named, sorted map from keys to values. Keys are any bytes, and
// sort as bytes do. Trees share the disk fairly, and each has its own [State].
type Tree struct {
	db       *DB
	handle   commit.Handle
	recorder recorder
}

// tenantPrefix begins the names that are kept for tenants' trees.
const tenantPrefix = "t/"

// Tree returns the tree with a name. It creates nothing: a tree that does not
// exist reads as empty, and comes to exist with its first value or cursor.
//
// A name is UTF-8 text without control characters, and does not begin with "t/".
func (db *DB) Tree(name string) (*Tree, error) {
	if db.closed.Load() {
		return nil, ErrClosed
	}
	if err := checkName("tree", name); err != nil {
		return nil, err
	}
	if strings.HasPrefix(name, tenantPrefix) {
		return nil, fmt.Errorf("%w: tree name %q: names that begin with %q are reserved", ErrInvalid, name, tenantPrefix)
	}
	return &Tree{db: db, handle: commit.Handle{Name: strings.Clone(name)}}, nil
}

// Name returns the tree's name.
func (t *Tree) Name() string { return t.handle.Name }

// Trees returns the names of the trees that exist, in order.
func (db *DB) Trees(ctx context.Context) (names []string, err error) {
	db.scan(ctx, batch.Catalog, Range{}, func(e Entry, scanErr error) bool {
		names, err = append(names, e.Key), scanErr
		return true
	})
	if err != nil {
		return nil, err
	}
	return names, nil
}

// DropTree deletes a tree with its keys and cursors, in one small write. Dropping
// a tree that does not exist is not an error. A [Tree] of that name stays usable.
func (db *DB) DropTree(ctx context.Context, name string, opts ...WriteOption) error {
	t, err := db.Tree(name)
	if err != nil {
		return err
	}
	return t.writeOne(ctx, batch.Op{Kind: batch.DeleteRange}, commit.Drops, opts)
}
