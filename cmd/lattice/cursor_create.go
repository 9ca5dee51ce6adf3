package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/lattice-kv/lattice/client"
)

func newCursorCreateCommand() *cobra.Command {
	s := store{create: true}
	return s.bind(&cobra.Command{
		Use:   "create TREE CURSOR",
		Short: "Create a cursor, if it is not there",
		Long: `Create a cursor at the end of a tree's feed, if it is not there. The log is kept
for it from then on, and a consumer that only has a read-only token can use it.`,
		RunE: func(cmd *cobra.Command, args []string) error {
			return s.withCursor(cmd, args, func(ctx context.Context, tree *client.Tree) error {
				_, err := tree.Cursor(ctx, args[1])
				return err
			})
		},
	})
}
