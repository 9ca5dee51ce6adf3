package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/lattice-kv/lattice/client"
)

func newTenantDropCommand() *cobra.Command {
	var s store
	return s.bind(&cobra.Command{
		Use:   "drop TENANT",
		Short: "Remove a tenant with its trees, aliases and limits, if it is there",
		RunE: func(cmd *cobra.Command, args []string) error {
			return s.withDB(cmd,
				func(db *client.DB) error { _, err := db.Tenant(args[0]); return err },
				func(ctx context.Context) error { return s.db.DropTenant(ctx, args[0]) })
		},
	})
}
