package main

import (
	"context"

	"github.com/spf13/cobra"
)

func newTenantListCommand() *cobra.Command {
	var s store
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "list",
		Short: "Print the name of every tenant, and which are paused",
		RunE: func(cmd *cobra.Command, _ []string) error {
			return s.withDB(cmd, nil, func(ctx context.Context) error {
				names, err := s.db.Tenants(ctx)
				if err != nil {
					return err
				}
				for _, name := range names {
					tenant, err := s.db.Tenant(name)
					if err != nil {
						return err
					}
					paused, err := tenant.Paused(ctx)
					if err != nil {
						return err
					}
					text := field(name)
					if paused {
						text += "\tpaused"
					}
					if err := printLine(cmd.OutOrStdout(), asJSON, tenantJSON{name, paused}, text); err != nil {
						return err
					}
				}
				return nil
			})
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON object a line")
	return s.bind(cmd)
}
