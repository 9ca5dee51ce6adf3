package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/lattice-kv/lattice"
)

func newTokenRevokeCommand() *cobra.Command {
	var s store
	return s.bind(&cobra.Command{
		Use:   "revoke ID",
		Short: "End a token, and the streams that it has open",
		RunE: func(cmd *cobra.Command, args []string) error {
			return s.withDB(cmd, nil, func(ctx context.Context) error {
				err := s.db.RevokeToken(ctx, args[0])
				if errors.Is(err, lattice.ErrNotFound) {
					return advised(err, s.step("To list them", "token list"))
				}
				return err
			})
		},
	})
}
