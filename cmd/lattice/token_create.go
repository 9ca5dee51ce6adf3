package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/lattice-kv/lattice/client"
)

type tokenCreateCommand struct {
	store
	tenant, note            string
	admin, readOnly, asJSON bool
}

func newTokenCreateCommand() *cobra.Command {
	c := tokenCreateCommand{store: store{create: true}}
	cmd := &cobra.Command{
		Use:   "create",
		Short: "Make a token, and print its secret",
		Long: `Make a token for an admin or for one tenant, and print its secret. That is shown
only once: the store keeps a hash of it.

A server that needs tokens does not start without one, so make the first with --dir.`,
		Example: `  lattice token create --admin --dir data > admin.token
  lattice token create --token-file admin.token --tenant acme --read-only --note reports`,
		RunE: c.run,
	}
	flags := cmd.Flags()
	flags.BoolVar(&c.admin, "admin", false, "let it do anything")
	flags.StringVar(&c.tenant, "tenant", "", "let it read and write the trees of `TENANT`")
	flags.BoolVar(&c.readOnly, "read-only", false, "with --tenant, let it only read")
	flags.StringVar(&c.note, "note", "", "`TEXT` that says what it is for")
	flags.BoolVar(&c.asJSON, "json", false, "print the token, with its secret, as a JSON object")
	return c.bind(cmd)
}

func (c *tokenCreateCommand) run(cmd *cobra.Command, _ []string) error {
	role := client.RoleWrite
	switch {
	case c.admin == cmd.Flags().Changed("tenant"):
		return usagef("give exactly one of --admin and --tenant")
	case c.admin && c.readOnly:
		return usagef("only a tenant's token can be --read-only")
	case c.admin:
		role = client.RoleAdmin
	case c.readOnly:
		role = client.RoleRead
	}
	create := func(ctx context.Context) error {
		t, err := c.db.CreateToken(ctx, role, c.tenant, c.note)
		if err != nil {
			return err
		}
		warn(cmd.ErrOrStderr(), fmt.Sprintf("made token %s; its secret is not shown again", t.ID))
		return printLine(cmd.OutOrStdout(), c.asJSON, newTokenJSON(t), t.Secret)
	}
	if c.admin {
		return c.withDB(cmd, nil, create)
	}
	return c.withTenant(cmd, c.tenant, func(ctx context.Context, _ *client.Tenant) error { return create(ctx) })
}
