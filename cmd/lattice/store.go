package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/lattice-kv/lattice"
)

// store is how a data command reaches its store.
type store struct {
	dir    string
	create bool // make the store if there is none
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

// withDB opens the store, calls use with a context that Ctrl-C ends, and
// closes the store.
func (s *store) withDB(cmd *cobra.Command, use func(context.Context, *lattice.DB) error) error {
	ctx, stop := interruptible(cmd.Context())
	defer stop()

	db, err := lattice.Open(s.dir, &lattice.Options{MustExist: !s.create})
	if !s.create && errors.Is(err, fs.ErrNotExist) && !errors.Is(err, lattice.ErrCorrupt) {
		return fmt.Errorf("no store in %s; set and import create one", s.dir)
	} else if err != nil {
		return err
	}
	err = use(ctx, db)
	closeErr := db.Close()
	switch {
	case closeErr == nil:
		return err
	case err != nil && !errors.Is(err, syscall.EPIPE):
		warn(cmd.ErrOrStderr(), err.Error())
	}
	return fmt.Errorf("closing the store: %w", closeErr)
}

// withTree is withDB for a command on one tree.
func (s *store) withTree(cmd *cobra.Command, name string, use func(context.Context, *lattice.Tree) error) error {
	return s.withDB(cmd, func(ctx context.Context, db *lattice.DB) error {
		tree, err := db.Tree(name)
		if err != nil {
			return err
		}
		return use(ctx, tree)
	})
}
