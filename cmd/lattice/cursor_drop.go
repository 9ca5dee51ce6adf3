package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/lattice-kv/lattice/client"
)

func newCursorDropCommand() *cobra.Command {
	var s store
	return s.bind(&cobra.Command{
		Use:   "drop TREE CURSOR",
		Short: "Remove a cursor, if it is there, and free the log that it holds",
		RunE: func(cmd *cobra.Command, args []string) error {
			return s.withCursor(cmd, args, func(ctx context.Context, tree *client.Tree) error {
				return tree.DropCursor(ctx, args[1])
			})
		},
	})
}
