package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/lattice-kv/lattice"
	"github.com/lattice-kv/lattice/client"
)

func newGetCommand() *cobra.Command {
	var s store
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "get TREE KEY",
		Short: "Print the value of a key",
		Long: `Print the value of a key, and a newline.

A pipe or a file gets the exact bytes. A terminal gets a quoted string if the
value is binary or holds control characters.

A counter is printed as a number, a set or a multi-value register as ["a","b"],
and a map as {"field":"value"}.`,
		RunE: func(cmd *cobra.Command, args []string) error {
			return s.withTree(cmd, args[0], func(ctx context.Context, tree *client.Tree) error {
				entry, err := tree.GetEntry(ctx, args[1])
				if errors.Is(err, lattice.ErrNotFound) {
					return fmt.Errorf("key %q not found in tree %q", args[1], tree.Name())
				} else if err != nil {
					return err
				}
				out := cmd.OutOrStdout()
				if asJSON {
					return printEntryJSON(out, entry)
				}
				value, err := valueText(entry)
				if err != nil {
					return err
				}
				if isTerminal(out) {
					value = paragraph(value)
				}
				_, err = fmt.Fprintln(out, value)
				return err
			})
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the key, value, version and expiry as a JSON object")
	return s.bind(cmd)
}
