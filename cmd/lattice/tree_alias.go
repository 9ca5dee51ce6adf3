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
			tenant, tree := lattice.SplitID(id)
			if own, _ := lattice.SplitID(alias); own != tenant {
				return fmt.Errorf("%w: alias %q and tree %q must belong to the same tenant, or both to none", lattice.ErrInvalid, alias, id)
			}
			return s.withName(cmd, alias, func(ctx context.Context, names namespace, name string) error {
				if err := names.SetAlias(ctx, name, tree); err != nil {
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
