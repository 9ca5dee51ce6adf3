package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/lattice-kv/lattice/client"
	"github.com/lattice-kv/lattice/internal/spell"
)

func newTreeCreateCommand() *cobra.Command {
	s := store{create: true}
	var ttl ttlValue
	cmd := &cobra.Command{
		Use:   "create TREE",
		Short: "Create a tree, if it is not there",
		Example: `  lattice tree create sessions --ttl 7d
  lattice tree create t/acme/orders`,
		RunE: func(cmd *cobra.Command, args []string) error {
			return s.withTree(cmd, args[0], func(ctx context.Context, tree *client.Tree) error {
				if ttl.Duration == 0 {
					return tree.Create(ctx)
				}
				return tree.SetDefaultTTL(ctx, ttl.Duration)
			})
		},
	}
	cmd.Flags().Var(&ttl, "ttl", "set the tree's default TTL to `D`: "+spell.TTLExamples)
	return s.bind(cmd)
}
