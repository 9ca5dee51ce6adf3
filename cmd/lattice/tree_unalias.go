package main

import (
	"context"
	"slices"

	"github.com/spf13/cobra"
)

func newTreeUnaliasCommand() *cobra.Command {
	var s store
	return s.bind(&cobra.Command{
		Use:   "unalias ALIAS",
		Short: "Remove an alias, if it is there, and leave its tree",
		RunE: func(cmd *cobra.Command, args []string) error {
			return s.withName(cmd, args[0], func(ctx context.Context, names namespace, name string) error {
				trees, err := names.Trees(ctx)
				if err != nil {
					return err
				}
				if slices.Contains(trees, name) {
					return usagef("%q is a tree, not an alias", args[0])
				}
				return names.DropAlias(ctx, name)
			})
		},
	})
}
