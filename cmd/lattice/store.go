package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"syscall"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/spf13/cobra"

	"github.com/lattice-kv/lattice"
)

// store is how a data command reaches its store.
type store struct {
	dir    string
	create bool        // make the store if there is none
	db     *lattice.DB // while it is open
}

// bind gives cmd the flags that name a store.
func (s *store) bind(cmd *cobra.Command) *cobra.Command {
	cmd.Args = argsAsInUse
	cmd.Flags().StringVar(&s.dir, "dir", "", "the `DIR` that holds the store (required)")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if s.dir == "" {
			return usagef("missing --dir, the directory that holds the store")
		}
		return nil
	}
	return cmd
}

// A lookup takes from a store the handles that a command needs, and changes nothing.
// It fails only for a mistake in the command line, such as a name that cannot be.
type lookup func(*lattice.DB) error

func (find lookup) in(db *lattice.DB) error {
	if find == nil {
		return nil
	}
	if err := find(db); err != nil {
		return usageError{err}
	}
	return nil
}

// open opens the store. If there is none, find is first tried on a blank one in
// memory: only an open store can check a name, and a mistake must leave nothing behind.
func (s *store) open(find lookup) (*lattice.DB, error) {
	db, err := lattice.Open(s.dir, &lattice.Options{MustExist: true})
	if !errors.Is(err, fs.ErrNotExist) || errors.Is(err, lattice.ErrCorrupt) {
		return db, err
	}
	blank, err := lattice.Open("blank", &lattice.Options{FS: vfs.NewMem(), MemoryBudget: lattice.MinMemoryBudget})
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(find.in(blank), blank.Close()); err != nil {
		return nil, err
	}
	if !s.create {
		return nil, fmt.Errorf("no store in %s; set, import, tree create, tenant create and quota set make one", s.dir)
	}
	return lattice.Open(s.dir, nil)
}

// withDB opens the store, calls find unless it is nil, calls use with a context
// that Ctrl-C ends, and closes the store.
func (s *store) withDB(cmd *cobra.Command, find lookup, use func(context.Context) error) (err error) {
	ctx, stop := interruptible(cmd.Context())
	defer stop()

	if s.db, err = s.open(find); err != nil {
		return err
	}
	if err = find.in(s.db); err == nil {
		err = s.adviseOnCap(use(ctx))
	}
	closeErr := s.db.Close()
	switch {
	case closeErr == nil:
		return err
	case err != nil && !errors.Is(err, syscall.EPIPE):
		warn(cmd.ErrOrStderr(), err.Error())
	}
	return fmt.Errorf("closing the store: %w", closeErr)
}

// withTree is withDB for a command on one tree, which may be t/TENANT/NAME.
func (s *store) withTree(cmd *cobra.Command, id string, use func(context.Context, *lattice.Tree) error) error {
	var tree *lattice.Tree
	return s.withDB(cmd,
		func(db *lattice.DB) (err error) { tree, err = findTree(db, id); return err },
		func(ctx context.Context) error { return s.adviseOnPause(use(ctx, tree), id) })
}

// withName is withTree for a command on a tree's name, rather than on what that leads to.
func (s *store) withName(cmd *cobra.Command, id string, use func(context.Context, namespace, string) error) error {
	return s.withTree(cmd, id, func(ctx context.Context, _ *lattice.Tree) error {
		tenant, name := lattice.SplitID(id)
		names, err := namespaceOf(s.db, tenant)
		if err != nil {
			return err
		}
		return use(ctx, names, name)
	})
}

// withTenant is withDB for a command on one tenant. Unless the command is one that
// creates, the tenant must exist, so that a misspelt name does not pass for success.
func (s *store) withTenant(cmd *cobra.Command, name string, use func(context.Context, *lattice.Tenant) error) error {
	var tenant *lattice.Tenant
	return s.withDB(cmd,
		func(db *lattice.DB) (err error) { tenant, err = db.Tenant(name); return err },
		func(ctx context.Context) error {
			if err := s.requireTenant(ctx, name); err != nil {
				return err
			}
			return use(ctx, tenant)
		})
}
