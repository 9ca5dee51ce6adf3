package main

import (
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

func newVersionCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "version",
		Short: "Print the version of this program",
		Args:  argsAsInUse,
		RunE: func(cmd *cobra.Command, _ []string) error {
			v := versionJSON{version(), runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH}
			return printLine(cmd.OutOrStdout(), asJSON, v, fmt.Sprintf("lattice %s %s %s", v.Version, v.Go, v.Platform))
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print it as a JSON object")
	return cmd
}

// version is the module's, which go build takes from the tag or the commit.
func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
