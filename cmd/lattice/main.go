// Lattice serves, reads, writes, imports into and administers a Lattice store, and shows
// how one behaves under overload. See docs/cli.md, or run "lattice help".
package main

import (
	"context"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
)

func main() {
	// A closed pipe must come back as an error, so that the store is closed
	// and scratch files are removed.
	signal.Ignore(syscall.SIGPIPE)
	cmd, err := newRootCommand().ExecuteC()
	os.Exit(reportError(cmd, err))
}

func newRootCommand() *cobra.Command {
	root := newGroup("lattice", "A durable key-value store that pushes back instead of piling up",
		newServeCommand(), newDemoCommand(), newVersionCommand(), newSetCommand(), newGetCommand(), newDeleteCommand(),
		newStatusCommand(), newDeleteRangeCommand(), newCompactCommand(),
		newScanCommand(), newImportCommand(), newExportCommand(), newTreeCommand(), newTenantCommand(), newQuotaCommand(),
		newCursorCommand(), newTokenCommand(), newBackupCommand(), newRestoreCommand(), newVerifyCommand(),
		newSalvageCommand())
	root.SilenceErrors, root.SilenceUsage = true, true
	root.SetFlagErrorFunc(func(_ *cobra.Command, err error) error { return usageError{err} })
	return root
}

// newGroup returns a command that only holds others.
func newGroup(name, short string, commands ...*cobra.Command) *cobra.Command {
	group := &cobra.Command{
		Use:                        name,
		Short:                      short,
		Args:                       cobra.ArbitraryArgs,
		SuggestionsMinimumDistance: 2,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				cmd.PrintErr(cmd.UsageString(), "\n")
				return usagef("no command given")
			}
			if similar := cmd.SuggestionsFor(args[0]); len(similar) > 0 {
				return usagef("unknown command %q; did you mean %q?", args[0], similar[0])
			}
			return usagef("unknown command %q", args[0])
		},
	}
	group.AddCommand(commands...)
	return group
}

// argsAsInUse accepts as many arguments as the command's Use line names. The
// last may be [OPTIONAL] or REPEATED...
func argsAsInUse(cmd *cobra.Command, args []string) error {
	names := strings.Fields(cmd.Use)[1:]
	required := names
	if strings.HasSuffix(cmd.Use, "]") {
		required = names[:len(names)-1]
	}
	switch {
	case len(args) < len(required):
		return usagef("missing %s", strings.Join(required[len(args):], " "))
	case len(args) > len(names) && !strings.HasSuffix(cmd.Use, "..."):
		return usagef("unexpected argument %q", args[len(names)])
	}
	return nil
}

// interruptible returns a context that ends at the first Ctrl-C. A second one
// kills the process as usual.
func interruptible(parent context.Context) (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(parent, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}
