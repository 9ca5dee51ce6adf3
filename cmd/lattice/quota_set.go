package main

import (
	"context"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/lattice-kv/lattice"
	"github.com/lattice-kv/lattice/internal/spell"
)

type quotaSetCommand struct {
	quotaCommand
	advisory bool
}

func newQuotaSetCommand() *cobra.Command {
	var c quotaSetCommand
	c.create = true
	cmd := &cobra.Command{
		Use:   "set DIMENSION=LIMIT...",
		Short: "Set some limits, and leave the others",
		Long: `Set some limits of a tree, a tenant or the defaults, and leave the others. The
tree or tenant is created if need be.

A LIMIT is a count (500, 1,000, 10k), a size (4096, 10GB, 1.5GiB) or unlimited.
Zero allows nothing. If any argument is wrong, nothing changes.

` + dimensionsHelp,
		Example: `  lattice quota set --tree users keys=1000 bytes=10GiB
  lattice quota set --tenant acme bytes=8GiB --advisory
  lattice quota set --defaults trees=10 ops-per-second=5k`,
		RunE: c.run,
	}
	cmd.Flags().BoolVar(&c.advisory, "advisory", false, "set the advisory limits, which refuse nothing")
	return c.bind(cmd)
}

func (c *quotaSetCommand) run(cmd *cobra.Command, args []string) error {
	var dimensions []lattice.Dimension
	amounts := map[lattice.Dimension]int64{}
	for _, arg := range rejoinUnits(args) {
		name, text, ok := strings.Cut(arg, "=")
		if !ok {
			return usagef("%q is not DIMENSION=LIMIT, as keys=1000 is", arg)
		}
		d, err := lattice.ParseDimension(name)
		if err != nil {
			return err
		}
		if amounts[d], err = spell.ParseLimit(d, text); err != nil {
			return usagef("%s: %w", arg, err)
		}
		dimensions = append(dimensions, d)
	}
	return c.withSubject(cmd, dimensions, func(ctx context.Context, l limits) error {
		set := l.SetLimit
		if c.advisory {
			set = l.SetAdvisoryLimit
		}
		return changeEach(ctx, dimensions, func(ctx context.Context, d lattice.Dimension) error { return set(ctx, d, amounts[d]) })
	})
}

// rejoinUnits undoes the shell's splitting of bytes=10 GB.
func rejoinUnits(args []string) []string {
	var joined []string
	for i, arg := range args {
		if _, err := humanize.ParseBytes("1 " + arg); err == nil && i > 0 {
			joined[len(joined)-1] += " " + arg
		} else {
			joined = append(joined, arg)
		}
	}
	return joined
}
