package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/lattice-kv/lattice/client"
	"github.com/lattice-kv/lattice/internal/valid"
)

func newCursorCommand() *cobra.Command {
	return newGroup("cursor", "Create, list and drop the cursors of trees' change feeds",
		newCursorCreateCommand(), newCursorListCommand(), newCursorDropCommand())
}

// withCursor is withTree for a command whose arguments are a tree and one of its cursors.
func (s *store) withCursor(cmd *cobra.Command, args []string, use func(context.Context, *client.Tree) error) error {
	if err := valid.Name("cursor", args[1]); err != nil {
		return usageError{err}
	}
	return s.withTree(cmd, args[0], use)
}
