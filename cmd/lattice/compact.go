package main

import (
	"context"

	"github.com/spf13/cobra"

	pb "github.com/lattice-kv/lattice/api/lattice/v1"
	"github.com/lattice-kv/lattice/client"
	"github.com/lattice-kv/lattice/internal/spell"
)

func newCompactCommand() *cobra.Command {
	var s store
	return s.bind(&cobra.Command{
		Use:   "compact [TREE]",
		Short: "Give back the disk space of deleted and expired keys now",
		Long: `Rewrite the tables of a tree, or of the whole store, which gives back the disk
space of deleted and expired keys. Reads and writes carry on meanwhile.

A store does this by itself in time. It is for when the space is needed at once.`,
		RunE: func(cmd *cobra.Command, args []string) error {
			run := func(ctx context.Context, compact func(context.Context) error) error {
				if err := compact(ctx); err != nil {
					return err
				}
				o, err := s.db.Overview(ctx, &pb.OverviewRequest{Limit: 1})
				if n := o.GetMachine().GetSnapshots(); n > 0 {
					warn(cmd.ErrOrStderr(), "note: the old tables stay on the disk for the sake of "+spell.Counted(n, "open snapshot")+"; a backup or an export is one")
				}
				return err
			}
			if len(args) == 0 {
				return s.withDB(cmd, nil, func(ctx context.Context) error { return run(ctx, s.db.Compact) })
			}
			return s.withTree(cmd, args[0], func(ctx context.Context, tree *client.Tree) error {
				if err := s.requireTree(ctx, tree.Name()); err != nil {
					return err
				}
				return run(ctx, tree.Compact)
			})
		},
	})
}
