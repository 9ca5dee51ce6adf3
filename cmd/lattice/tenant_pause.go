package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/lattice-kv/lattice/client"
)

func newTenantPauseCommand() *cobra.Command {
	var s store
	return s.bind(&cobra.Command{
		Use:   "pause TENANT",
		Short: "Refuse a tenant's sets and deletes, and let its reads carry on",
		RunE: func(cmd *cobra.Command, args []string) error {
			return s.withTenant(cmd, args[0], func(ctx context.Context, tenant *client.Tenant) error {
				return tenant.Pause(ctx)
			})
		},
	})
}
