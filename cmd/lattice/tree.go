package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/lattice-kv/lattice"
)

func newTreeCommand() *cobra.Command {
	return newGroup("tree", "List and drop trees", newTreeListCommand(), newTreeDropCommand())
}

func newTreeListCommand() *cobra.Command {
	var s store
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "list",
		Short: "Print the name of every tree",
		RunE: func(cmd *cobra.Command, _ []string) error {
			return s.withDB(cmd, func(ctx context.Context, db *lattice.DB) error {
				names, err := db.Trees(ctx)
				if err != nil {
					return err
				}
				for _, name := range names {
					if asJSON {
						err = printJSON(cmd.OutOrStdout(), treeJSON{name})
					} else {
						_, err = fmt.Fprintln(cmd.OutOrStdout(), field(name))
					}
					if err != nil {
						return err
					}
				}
				return nil
			})
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON object a line")
	return s.bind(cmd)
}

func newTreeDropCommand() *cobra.Command {
	var s store
	return s.bind(&cobra.Command{
		Use:   "drop TREE",
		Short: "Remove a tree with all of its keys, if it is there",
		RunE: func(cmd *cobra.Command, args []string) error {
			return s.withDB(cmd, func(ctx context.Context, db *lattice.DB) error {
				return db.DropTree(ctx, args[0])
			})
		},
	})
}
