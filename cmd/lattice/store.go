package main

import (
	"context"
	"errors"
	"fmt"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/lattice-kv/lattice"
	"github.com/lattice-kv/lattice/client"
)

// store is how a data command reaches its store: always as a client, of a server or of a
// directory that this process serves to itself.
type store struct {
	remote
	dir    string
	create bool // make what is named if it is not there

	// While it is open:
	db    *client.DB
	local *local // nil without --dir
}

// bind gives cmd the flags that name a store. It must have its others already.
func (s *store) bind(cmd *cobra.Command) *cobra.Command {
	cmd.Args = argsAsInUse
	cmd.Flags().StringVar(&s.dir, "dir", "", "open the store in `DIR`, rather than call a server")
	s.remote.bind(cmd.Flags())
	cmd.PreRunE = func(*cobra.Command, []string) error {
		switch flags := s.flags(); {
		case cmd.Flags().Changed("dir") && s.dir == "": // An unset shell variable must not lead to a server.
			return usagef("--dir is empty")
		case cmd.Flags().Changed("addr") && s.addr == "":
			return usagef("--addr is empty")
		case s.dir != "" && len(flags) > 0:
			return usagef("%s is for a server, and --dir opens a store without one", flags[0])
		}
		return nil
	}
	s.completeNames(cmd)
	return cmd
}

// A lookup takes from a store the handles that a command needs, and changes nothing.
// It fails only for a mistake in the command line, such as a name that cannot be.
type lookup func(*client.DB) error

func (find lookup) in(db *client.DB) error {
	if find == nil {
		return nil
	}
	if err := find(db); err != nil {
		return usageError{err}
	}
	return nil
}

func (s *store) open(ctx context.Context, find lookup) (closeStore func() error, err error) {
	if s.dir == "" {
		s.db, err = s.dial(ctx)
		return s.db.Close, s.adviseOnReach(err)
	}
	if s.local, err = openLocal(ctx, s.dir, s.create, find); err != nil {
		return nil, s.adviseOnReach(err)
	}
	s.db = s.local.client
	return s.local.close, nil
}

// withDB opens the store, calls find unless it is nil, calls use with a context
// that Ctrl-C ends, and closes the store.
func (s *store) withDB(cmd *cobra.Command, find lookup, use func(context.Context) error) error {
	ctx, stop := interruptible(cmd.Context())
	defer stop()

	closeStore, err := s.open(ctx, find)
	if err != nil {
		return err
	}
	if err = find.in(s.db); err == nil {
		err = s.adviseOnCap(use(ctx))
	}
	closeErr := closeStore()
	switch {
	case closeErr == nil:
		return err
	case err != nil && !errors.Is(err, syscall.EPIPE):
		warn(cmd.ErrOrStderr(), err.Error())
	}
	return fmt.Errorf("closing the store: %w", closeErr)
}

// withTree is withDB for a command on one tree, which may be t/TENANT/NAME.
func (s *store) withTree(cmd *cobra.Command, id string, use func(context.Context, *client.Tree) error) error {
	var tree *client.Tree
	return s.withDB(cmd,
		func(db *client.DB) (err error) { tree, err = findTree(db, id); return err },
		func(ctx context.Context) error { return s.adviseOnPause(use(ctx, tree), tree.Name()) })
}

// withName is withTree for a command on a tree's name, rather than on what that leads to.
func (s *store) withName(cmd *cobra.Command, id string, use func(context.Context, namespace, string) error) error {
	return s.withTree(cmd, id, func(ctx context.Context, tree *client.Tree) error {
		tenant, name := lattice.SplitID(tree.Name())
		names, err := namespaceOf(s.db, tenant)
		if err != nil {
			return err
		}
		return use(ctx, names, name)
	})
}

// withTenant is withDB for a command on one tenant. Unless the command is one that
// creates, the tenant must exist, so that a misspelt name does not pass for success.
func (s *store) withTenant(cmd *cobra.Command, name string, use func(context.Context, *client.Tenant) error) error {
	var tenant *client.Tenant
	return s.withDB(cmd,
		func(db *client.DB) (err error) { tenant, err = db.Tenant(name); return err },
		func(ctx context.Context) error {
			if err := s.requireTenant(ctx, name); err != nil {
				return err
			}
			return use(ctx, tenant)
		})
}
