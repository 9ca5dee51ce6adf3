package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/lattice-kv/lattice"
	pb "github.com/lattice-kv/lattice/api/lattice/v1"
	"github.com/lattice-kv/lattice/client"
)

type statusCommand struct {
	store
	request       pb.OverviewRequest
	watch, asJSON bool
}

func newStatusCommand() *cobra.Command {
	var c statusCommand
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Say what is wrong, since when, who is causing it and what to run",
		Long: `Say what is wrong, since when, who is causing it and what to run. It answers
while writes are stuck, and exits 0 whatever it finds.

In the commands that it suggests, a word in capitals is for you to fill in.`,
		RunE: c.run,
	}
	flags := cmd.Flags()
	flags.BoolVar(&c.watch, "watch", false, "show it again each second, until Ctrl-C")
	flags.BoolVar(&c.asJSON, "json", false, "print one JSON object a line")
	flags.StringVar(&c.request.Match, "match", "", "list only the trees and limits whose names contain `TEXT`")
	flags.Int32Var(&c.request.Limit, "limit", 10, "list `N` trees, limits and cursors at most")
	return c.bind(cmd)
}

func (c *statusCommand) run(cmd *cobra.Command, _ []string) error {
	if c.request.Limit < 1 {
		return usagef("--limit must be at least 1")
	}
	return c.withDB(cmd, nil, func(ctx context.Context) error {
		for out := cmd.OutOrStdout(); ; {
			err := c.show(ctx, out)
			switch {
			case !c.watch:
				return err
			case errors.Is(err, client.ErrUnreachable) || errors.Is(err, lattice.ErrClosed) || errors.Is(err, lattice.ErrSaturated):
				warn(cmd.ErrOrStderr(), err.Error()) // It may be restarting, or busy.
			case err != nil && ctx.Err() == nil:
				return err
			}
			select {
			case <-time.After(time.Second):
			case <-ctx.Done():
				return nil
			}
		}
	})
}

func (c *statusCommand) show(ctx context.Context, out io.Writer) error {
	o, err := c.db.Overview(ctx, &c.request)
	if err != nil {
		return err
	}
	if c.asJSON {
		c.request.After = o.At
		return printOverviewJSON(out, o)
	}
	var text bytes.Buffer
	if c.watch && isTerminal(out) {
		text.WriteString("\x1b[H\x1b[2J")
	}
	if c.report(&text, o); c.watch && !isTerminal(out) {
		text.WriteString("\n")
	}
	_, err = text.WriteTo(out)
	return err
}

func printOverviewJSON(out io.Writer, o *pb.Overview) error {
	loose, err := protojson.MarshalOptions{UseProtoNames: true, EmitDefaultValues: true}.Marshal(o)
	var line bytes.Buffer
	if err == nil {
		err = json.Compact(&line, loose)
	}
	if err == nil {
		_, err = fmt.Fprintln(out, escapeControls(line.String()))
	}
	return err
}
