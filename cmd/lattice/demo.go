package main

import (
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/lattice-kv/lattice/internal/demo"
)

func newDemoCommand() *cobra.Command {
	var length time.Duration
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Flood a scratch store and watch it push back",
		Long: `Flood one tree of a scratch store with ten times what its disk takes, beside a
quiet tree, and watch what the store accepts, refuses and keeps in memory.

The store lives in a temporary directory, which is removed afterwards.`,
		Args: argsAsInUse,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if length < time.Second || length > 2*time.Minute {
				return usagef("--duration must be between 1s and 2m")
			}
			ctx, stop := interruptible(cmd.Context())
			defer stop()
			out := cmd.OutOrStdout()
			colour := isTerminal(out) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
			return demo.Run(ctx, out, demo.Options{Duration: length, Colour: colour})
		},
	}
	cmd.Flags().DurationVar(&length, "duration", 20*time.Second, "how long to run")
	return cmd
}
