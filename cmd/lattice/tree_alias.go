package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/lattice-kv/lattice"
)

func newTreeAliasCommand() *cobra.Command {
	var s store
	return s.bind(&cobra.Command{
		Use:   "alias ALIAS TREE",
		Short: "Make a name lead to a tree",
		Long: `Make a name lead to a tree. An alias that exists is swapped in one step. The
alias and the tree must belong to the same tenant, or both to none.`,
		Example: `  lattice tree alias --dir data users users-v2
  lattice tree alias --dir data t/acme/orders t/acme/orders-2027`,
		RunE: func(cmd *cobra.Command, args []string) error {
			alias, id := args[0], args[1]
			return s.withTree(cmd, alias, func(ctx context.Context, _ *lattice.Tree) error {
				if err := s.db.SetAlias(ctx, alias, id); err != nil {
					return err
				}
				exists, err := hasTree(ctx, s.db, id)
				if err == nil && !exists {
					warn(cmd.ErrOrStderr(), fmt.Sprintf("there is no tree %q yet, so %q reads as empty", id, alias))
				}
				return err
			})
		},
	})
}
