package main

import (
	"errors"
	"os"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/lattice-kv/lattice/internal/demo"
	"github.com/lattice-kv/lattice/internal/fault"
)

func newDemoCommand() *cobra.Command {
	var opts demo.Options
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Flood a scratch store and watch it push back",
		Long: `Flood one tree of a scratch store with ten times what its disk takes, beside a
quiet tree, and watch what the store accepts, refuses and keeps in memory, here
and on its status page.

The store lives in a temporary directory, which is removed afterwards.`,
		Example: `  lattice demo
  lattice demo --repeat --duration 1m`,
		Args: argsAsInUse,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if opts.Duration < time.Second || opts.Duration > 2*time.Minute {
				return usagef("--duration must be between 1s and 2m")
			}
			ctx, stop := interruptible(cmd.Context())
			defer stop()
			out := cmd.OutOrStdout()
			opts.Colour = isTerminal(out) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
			err := demo.Run(ctx, out, opts)
			if option, ok := errors.AsType[*fault.OptionError](err); ok && option.Field == "HTTP" {
				return usagef("--http must be a loopback address and a port, as 127.0.0.1:7421 is")
			} else if errors.Is(err, syscall.EADDRINUSE) {
				return advised(err, "To take any port that is free, leave out --http")
			}
			return err
		},
	}
	cmd.Flags().DurationVar(&opts.Duration, "duration", 20*time.Second, "how long a run takes")
	cmd.Flags().BoolVar(&opts.Repeat, "repeat", false, "run again and again, until Ctrl-C")
	cmd.Flags().StringVar(&opts.HTTP, "http", demo.AnyPort, "the loopback `ADDRESS` of the status page; port 0 is any that is free")
	return cmd
}
