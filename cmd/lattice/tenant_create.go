package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/lattice-kv/lattice/client"
)

func newTenantCreateCommand() *cobra.Command {
	s := store{create: true}
	return s.bind(&cobra.Command{
		Use:   "create TENANT",
		Short: "Create a tenant, if it is not there",
		Long: `Create a tenant, if it is not there. It starts with the limits that
"quota set --defaults" gave. Other commands take its trees as t/TENANT/NAME.`,
		Example: `  lattice tenant create acme
  lattice set t/acme/orders 1 pending`,
		RunE: func(cmd *cobra.Command, args []string) error {
			return s.withTenant(cmd, args[0], func(ctx context.Context, tenant *client.Tenant) error {
				return tenant.Create(ctx)
			})
		},
	})
}
