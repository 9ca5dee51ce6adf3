package main

import (
	"cmp"
	"context"
	"io"

	"github.com/spf13/cobra"

	"github.com/lattice-kv/lattice/client"
)

type treeListCommand struct {
	store
	tenant string
	asJSON bool
}

func newTreeListCommand() *cobra.Command {
	var c treeListCommand
	cmd := &cobra.Command{
		Use:   "list",
		Short: "Print the name of every tree and alias",
		Long: `Print the name of every tree and alias. A tenant's is printed as t/TENANT/NAME,
which is how other commands take it. An alias is followed by a tab, "-> " and
its tree.`,
		RunE: c.run,
	}
	cmd.Flags().StringVar(&c.tenant, "tenant", "", "only those of `TENANT`")
	cmd.Flags().BoolVar(&c.asJSON, "json", false, "print one JSON object a line")
	return c.bind(cmd)
}

func (c *treeListCommand) run(cmd *cobra.Command, _ []string) error {
	if cmd.Flags().Changed("tenant") {
		return c.withTenant(cmd, c.tenant, func(ctx context.Context, _ *client.Tenant) error {
			trees, err := listTrees(ctx, c.db, c.tenant)
			return cmp.Or(err, c.print(ctx, cmd.OutOrStdout(), trees))
		})
	}
	return c.withDB(cmd, nil, func(ctx context.Context) error {
		trees, err := listAllTrees(ctx, c.db)
		return cmp.Or(err, c.print(ctx, cmd.OutOrStdout(), trees))
	})
}

func (c *treeListCommand) print(ctx context.Context, out io.Writer, trees []listing) error {
	for _, l := range trees {
		tree, err := c.db.TreeByID(l.id)
		if err != nil {
			return err
		}
		text := field(l.id)
		if l.aliasOf != "" {
			text += "\t-> " + field(l.aliasOf)
		}
		object := treeJSON{Name: l.id, Tenant: l.tenant, AliasOf: l.aliasOf}
		if c.asJSON { // Text does not show it, and it costs a call.
			ttl, err := tree.DefaultTTL(ctx)
			if err != nil {
				return err
			}
			object.DefaultTTLSeconds = ttl.Seconds()
		}
		if err := printLine(out, c.asJSON, object, text); err != nil {
			return err
		}
	}
	return nil
}
