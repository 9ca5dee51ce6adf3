package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/lattice-kv/lattice"
)

type quotaClearCommand struct {
	quotaCommand
	advisory bool
}

func newQuotaClearCommand() *cobra.Command {
	var c quotaClearCommand
	cmd := &cobra.Command{
		Use:   "clear DIMENSION...",
		Short: "Put some limits back to their defaults",
		Long: `Remove some limits of a tree or of the defaults, or put a tenant's back to the
defaults. To free a tenant from a default, set its limit to unlimited.

` + dimensionsHelp,
		Example: `  lattice quota clear --tree users keys bytes
  lattice quota clear --tenant acme bytes --advisory`,
		RunE: c.run,
	}
	cmd.Flags().BoolVar(&c.advisory, "advisory", false, "clear the advisory limits")
	return c.bind(cmd)
}

func (c *quotaClearCommand) run(cmd *cobra.Command, args []string) (err error) {
	dimensions := make([]lattice.Dimension, len(args))
	for i, arg := range args {
		if dimensions[i], err = lattice.ParseDimension(arg); err != nil {
			return err
		}
	}
	return c.withSubject(cmd, dimensions, func(ctx context.Context, l limits) error {
		if c.advisory {
			return changeEach(ctx, dimensions, l.ClearAdvisoryLimit)
		}
		return changeEach(ctx, dimensions, l.ClearLimit)
	})
}
