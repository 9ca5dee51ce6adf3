package main

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/lattice-kv/lattice"
)

func newRestoreCommand() *cobra.Command {
	var into store
	cmd := &cobra.Command{
		Use:   "restore FILE",
		Short: "Make a new store from a backup",
		Long: `Make a new store from a backup, in a directory that is empty or does not exist.
FILE may be - for stdin. A restore that fails or is interrupted leaves nothing.

The store has no tokens, and accepts no version that was read from the old one.
A cursor that was behind when the backup was taken has a gap.`,
		Example: `  lattice restore monday.backup --dir restored
  gunzip < acme.backup.gz | lattice restore - --dir acme`,
		Args: argsAsInUse,
		RunE: func(cmd *cobra.Command, args []string) error { return into.restore(cmd, args[0]) },
	}
	cmd.Flags().StringVar(&into.dir, "dir", "", "make the store in `DIR` (required)")
	return cmd
}

func (s *store) restore(cmd *cobra.Command, path string) error {
	if s.dir == "" {
		return usagef("give --dir DIR, the directory for the new store")
	}
	start := time.Now()
	summary, err := readBackup(cmd, path, func(ctx context.Context, r io.Reader) (lattice.BackupSummary, error) {
		return lattice.Restore(ctx, r, s.dir, nil)
	})
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(cmd.ErrOrStderr(), "restored %s into %s in %.1f s\n%s\n%s\n%s\n",
		backupSubject(summary), field(s.dir), time.Since(start).Seconds(), backupContents(summary),
		escapeControls(s.step("It has no tokens. To make one", "token create", "--admin")), escapeControls(s.step("To serve it", "serve")))
	return err
}
