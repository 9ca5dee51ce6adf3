package main

import "github.com/spf13/cobra"

func newTenantCommand() *cobra.Command {
	return newGroup("tenant", "Create, list, drop, pause and resume tenants",
		newTenantCreateCommand(), newTenantListCommand(), newTenantDropCommand(),
		newTenantPauseCommand(), newTenantResumeCommand())
}
