package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/lattice-kv/lattice"
	"github.com/lattice-kv/lattice/client"
	"github.com/lattice-kv/lattice/internal/spell"
)

func newSetCommand() *cobra.Command {
	s := store{create: true}
	var ttl ttlValue
	cmd := &cobra.Command{
		Use:   "set TREE KEY VALUE",
		Short: "Store a value under a key",
		Long:  "Store a value under a key, creating the tree, and with --dir the store, if need be.",
		Example: `  lattice set users ada "Ada Lovelace"
  lattice set --dir data t/acme/sessions 42 ada --ttl 7d
  lattice set -- balances ada -5`,
		RunE: func(cmd *cobra.Command, args []string) error {
			return s.withTree(cmd, args[0], func(ctx context.Context, tree *client.Tree) error {
				return tree.Set(ctx, args[1], []byte(args[2]), lattice.TTL(ttl.Duration))
			})
		},
	}
	cmd.Flags().Var(&ttl, "ttl", "expire the key after `D`: "+spell.TTLExamples+" (default: the tree's)")
	return s.bind(cmd)
}
