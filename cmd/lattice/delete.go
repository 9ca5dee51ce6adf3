package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/lattice-kv/lattice/client"
)

func newDeleteCommand() *cobra.Command {
	var s store
	return s.bind(&cobra.Command{
		Use:   "delete TREE KEY",
		Short: "Remove a key, if it is there",
		RunE: func(cmd *cobra.Command, args []string) error {
			return s.withTree(cmd, args[0], func(ctx context.Context, tree *client.Tree) error {
				return tree.Delete(ctx, args[1])
			})
		},
	})
}
