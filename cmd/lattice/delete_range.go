package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/lattice-kv/lattice"
	"github.com/lattice-kv/lattice/client"
)

type deleteRangeCommand struct {
	store
	keys lattice.Range
	all  bool
}

func newDeleteRangeCommand() *cobra.Command {
	var c deleteRangeCommand
	cmd := &cobra.Command{
		Use:   "delete-range TREE",
		Short: "Remove every key of a range, in one small write",
		Long: `Remove every key of a range, in one small write that a cap or a full disk does
not hold up. To see first how many that is, give the same flags to scan --count.`,
		Example: `  lattice delete-range events --prefix 2025/
  lattice delete-range events --to 2026/06`,
		RunE: c.run,
	}
	flags := cmd.Flags()
	flags.StringVar(&c.keys.Prefix, "prefix", "", "the keys that start with `PREFIX`")
	flags.StringVar(&c.keys.From, "from", "", "`KEY` and those after it")
	flags.StringVar(&c.keys.To, "to", "", "the keys before `KEY`")
	flags.BoolVar(&c.all, "all", false, "every key; the tree keeps its limits and cursors")
	return c.bind(cmd)
}

func (c *deleteRangeCommand) run(cmd *cobra.Command, args []string) error {
	for _, name := range []string{"prefix", "from", "to"} {
		// An unset shell variable must not widen the range.
		if f := cmd.Flags().Lookup(name); f.Changed && f.Value.String() == "" {
			return usagef("--%s is empty", name)
		}
	}
	if bounded := c.keys != (lattice.Range{}); bounded == c.all {
		return usagef("give either a range, with --prefix, --from or --to, or else --all")
	}
	return c.withTree(cmd, args[0], func(ctx context.Context, tree *client.Tree) error {
		if err := c.requireTree(ctx, tree.Name()); err != nil {
			return err
		}
		return tree.DeleteRange(ctx, c.keys)
	})
}
