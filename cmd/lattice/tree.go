package main

import "github.com/spf13/cobra"

func newTreeCommand() *cobra.Command {
	return newGroup("tree", "Create, list and drop trees, and set their aliases and TTLs",
		newTreeCreateCommand(), newTreeListCommand(), newTreeDropCommand(),
		newTreeAliasCommand(), newTreeUnaliasCommand(), newTreeTTLCommand())
}
