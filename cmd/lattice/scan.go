package main

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"math"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/lattice-kv/lattice"
	"github.com/lattice-kv/lattice/client"
)

type scanCommand struct {
	store
	keys          lattice.Range
	limit         int64
	count, asJSON bool
}

func newScanCommand() *cobra.Command {
	var c scanCommand
	cmd := &cobra.Command{
		Use:   "scan TREE",
		Short: "Print keys and values in key order",
		Long: `Print a key, a tab and a value on each line, in key order.

A key or value that is binary, holds control characters or starts with a quote
is printed as a quoted string with backslash escapes. CRDTs are printed as
get prints them.`,
		Example: `  lattice scan orders --prefix 2026/ --reverse --limit 10
  lattice scan orders --count`,
		RunE: c.run,
	}
	flags := cmd.Flags()
	bindRange(flags, &c.keys)
	flags.BoolVar(&c.keys.Reverse, "reverse", false, "start at the last key")
	flags.Int64Var(&c.limit, "limit", 0, "stop after `N` keys")
	flags.BoolVar(&c.count, "count", false, "print only the number of keys")
	flags.BoolVar(&c.asJSON, "json", false, "print one JSON object a line")
	return c.bind(cmd)
}

func bindRange(flags *pflag.FlagSet, keys *lattice.Range) {
	flags.StringVar(&keys.Prefix, "prefix", "", "only keys that start with `PREFIX`")
	flags.StringVar(&keys.From, "from", "", "only `KEY` and those after it")
	flags.StringVar(&keys.To, "to", "", "only keys before `KEY`")
}

func (c *scanCommand) run(cmd *cobra.Command, args []string) error {
	if !cmd.Flags().Changed("limit") {
		c.limit = math.MaxInt64
	} else if c.limit < 0 {
		return usagef("--limit cannot be negative")
	}
	return c.withTree(cmd, args[0], func(ctx context.Context, tree *client.Tree) error {
		source, err := c.bulk(tree)
		if err != nil {
			return err
		}
		out := bufio.NewWriterSize(cmd.OutOrStdout(), 64<<10)
		return cmp.Or(c.scan(ctx, source, out), out.Flush())
	})
}

func (c *scanCommand) scan(ctx context.Context, tree scanner, out io.Writer) error {
	var n int64
	for entry, err := range tree.Scan(ctx, c.keys) {
		if err != nil {
			return err
		}
		if n == c.limit {
			break
		}
		n++
		switch {
		case c.count:
		case c.asJSON:
			err = printEntryJSON(out, entry)
		default:
			err = printEntry(out, entry)
		}
		if err != nil {
			return err
		}
	}
	if !c.count {
		return nil
	}
	return printLine(out, c.asJSON, countJSON{n}, fmt.Sprint(n))
}

func printEntry(out io.Writer, e lattice.Entry) error {
	value, err := valueText(e)
	if err == nil {
		_, err = fmt.Fprintf(out, "%s\t%s\n", field(e.Key), field(value))
	}
	return err
}
