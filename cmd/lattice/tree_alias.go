package main

import (
	"cmp"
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
		Example: `  lattice tree alias users users-v2
  lattice tree alias t/acme/orders t/acme/orders-2027`,
		RunE: func(cmd *cobra.Command, args []string) error {
			return s.withName(cmd, args[0], func(ctx context.Context, names namespace, name string) error {
				// The names that a tenant's token gives need not have its tenant.
				own := s.db.Identity().Tenant
				aliasTenant, _ := lattice.SplitID(args[0])
				tenant, tree := lattice.SplitID(args[1])
				if tenant = cmp.Or(tenant, own); tenant != cmp.Or(aliasTenant, own) {
					return usagef("alias %q and tree %q must belong to the same tenant, or both to none", args[0], args[1])
				}
				if err := names.SetAlias(ctx, name, tree); err != nil {
					return err
				}
				exists, err := hasTree(ctx, s.db, joinID(tenant, tree))
				if err == nil && !exists {
					warn(cmd.ErrOrStderr(), fmt.Sprintf("there is no tree %q yet, so %q reads as empty", args[1], args[0]))
				}
				return err
			})
		},
	})
}
