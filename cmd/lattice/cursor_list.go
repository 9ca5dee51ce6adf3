package main

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/lattice-kv/lattice"
	"github.com/lattice-kv/lattice/client"
)

type cursorListCommand struct {
	store
	asJSON bool
}

func newCursorListCommand() *cobra.Command {
	var c cursorListCommand
	cmd := &cobra.Command{
		Use:   "list [TREE]",
		Short: "Print every cursor, or one tree's, with its lag",
		Long: `Print every cursor, or one tree's, with its lag: the time from the first write
that it has not committed to its tree's last.

An active cursor has been used lately, and its lag can throttle its tree. An idle
one cannot. One with a gap has lost its place in the log, and must be reset.`,
		RunE: c.run,
	}
	cmd.Flags().BoolVar(&c.asJSON, "json", false, "print one JSON object a line")
	return c.bind(cmd)
}

func (c *cursorListCommand) run(cmd *cobra.Command, args []string) error {
	if len(args) > 0 {
		return c.withTree(cmd, args[0], func(ctx context.Context, tree *client.Tree) error {
			if err := c.requireTree(ctx, tree.Name()); err != nil {
				return err
			}
			return c.print(ctx, cmd, []listing{{id: tree.Name()}})
		})
	}
	return c.withDB(cmd, nil, func(ctx context.Context) error {
		trees, err := listAllTrees(ctx, c.db)
		if err != nil {
			return err
		}
		return c.print(ctx, cmd, withoutAliases(trees))
	})
}

func (c *cursorListCommand) print(ctx context.Context, cmd *cobra.Command, trees []listing) error {
	t := table[cursorJSON]{header: "TREE CURSOR LAG STATUS", ifEmpty: "there are no cursors"}
	for _, l := range trees {
		tree, err := c.db.TreeByID(l.id)
		if err != nil {
			return err
		}
		status, err := tree.Status(ctx)
		if err != nil {
			return err
		}
		for _, cursor := range status.Cursors {
			lag := cursor.Lag.Round(time.Millisecond)
			t.add(cursorJSON{l.id, cursor.Name, lag.Seconds(), cursor.HoldsLog, cursor.Gap, cursor.Fresh},
				field(l.id), field(cursor.Name), lag.String(), cursorState(cursor))
		}
	}
	return t.print(cmd, c.asJSON)
}

func cursorState(c lattice.CursorStatus) string {
	switch {
	case c.Gap:
		return "gap"
	case c.Fresh:
		return "active"
	}
	return "idle"
}
