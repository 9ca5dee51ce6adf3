package main

import (
	"context"

	"github.com/spf13/cobra"
)

func newTreeDropCommand() *cobra.Command {
	var s store
	return s.bind(&cobra.Command{
		Use:   "drop TREE",
		Short: "Remove a tree with its keys and limits, if it is there",
		Long:  "Remove a tree with its keys and limits, if it is there. Its aliases stay; \"tree unalias\" removes one.",
		RunE: func(cmd *cobra.Command, args []string) error {
			return s.withName(cmd, args[0], func(ctx context.Context, names namespace, name string) error {
				return names.DropTree(ctx, name)
			})
		},
	})
}
