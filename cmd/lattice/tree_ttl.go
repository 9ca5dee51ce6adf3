package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/lattice-kv/lattice/client"
	"github.com/lattice-kv/lattice/internal/spell"
)

type treeTTLCommand struct {
	store
	asJSON bool
}

func newTreeTTLCommand() *cobra.Command {
	var c treeTTLCommand
	cmd := &cobra.Command{
		Use:   "ttl TREE [D]",
		Short: "Print or set a tree's default TTL",
		Long: `Print a tree's default TTL, or set it to D: ` + spell.TTLExamples + `.

Later writes get it unless they have their own. Keys that are there already keep
the expiry that they have.`,
		Example: `  lattice tree ttl sessions 7d
  lattice tree ttl sessions never`,
		RunE: c.run,
	}
	cmd.Flags().BoolVar(&c.asJSON, "json", false, "print the TTL as a JSON object")
	return c.bind(cmd)
}

func (c *treeTTLCommand) run(cmd *cobra.Command, args []string) error {
	var change ttlValue
	if len(args) > 1 {
		if err := change.Set(args[1]); err != nil {
			return usagef("TTL %q: %w", args[1], err)
		}
	}
	return c.withTree(cmd, args[0], func(ctx context.Context, tree *client.Tree) error {
		if err := c.requireTree(ctx, tree.Name()); err != nil {
			return err
		}
		if change.Duration != 0 {
			if err := tree.SetDefaultTTL(ctx, change.Duration); err != nil || !c.asJSON {
				return err
			}
		}
		ttl, err := tree.DefaultTTL(ctx)
		if err != nil {
			return err
		}
		object := ttlJSON{Tree: args[0]}
		if ttl != 0 {
			object.DefaultTTLSeconds = new(ttl.Seconds())
		}
		return printLine(cmd.OutOrStdout(), c.asJSON, object, spell.TTL(ttl))
	})
}
