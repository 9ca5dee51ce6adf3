package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/lattice-kv/lattice/client"
)

func newTenantResumeCommand() *cobra.Command {
	var s store
	return s.bind(&cobra.Command{
		Use:   "resume TENANT",
		Short: "End a tenant's pause",
		RunE: func(cmd *cobra.Command, args []string) error {
			return s.withTenant(cmd, args[0], func(ctx context.Context, tenant *client.Tenant) error {
				return tenant.Resume(ctx)
			})
		},
	})
}
