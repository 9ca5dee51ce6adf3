package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/lattice-kv/lattice"
	"github.com/lattice-kv/lattice/client"
)

type backupCommand struct {
	store
	tenant string
}

func newBackupCommand() *cobra.Command {
	var c backupCommand
	cmd := &cobra.Command{
		Use:   "backup FILE",
		Short: "Copy a store or a tenant to a file, while writes go on",
		Long: `Copy a store, as it is at one moment, with its TTLs, limits, aliases and cursors.
Tokens are left out. With --tenant, or a tenant's token, it is that tenant alone.

FILE must be new, or - for stdout. It is checked as it arrives, and appears under
its name only once it is whole and synced.`,
		Example: `  lattice backup monday.backup
  lattice backup --tenant acme - | gzip > acme.backup.gz`,
		RunE: c.run,
	}
	cmd.Flags().StringVar(&c.tenant, "tenant", "", "only the tenant with this `NAME`, at its read rate")
	return c.bind(cmd)
}

func (c *backupCommand) run(cmd *cobra.Command, args []string) error {
	path := args[0]
	switch {
	case path == "":
		return usagef("FILE is empty")
	case path == "-" && isTerminal(cmd.OutOrStdout()):
		return usagef("a backup is binary, and stdout is a terminal; name a FILE, or redirect it")
	case slices.Contains([]string{".gz", ".zst", ".xz", ".bz2", ".zip"}, strings.ToLower(filepath.Ext(path))):
		return usagef("a backup is not compressed; give - as its FILE, and pipe it to a compressor")
	case !cmd.Flags().Changed("tenant"):
		return c.withDB(cmd, nil, func(ctx context.Context) error { return c.save(ctx, cmd, path) })
	}
	return c.withTenant(cmd, c.tenant, func(ctx context.Context, _ *client.Tenant) error { return c.save(ctx, cmd, path) })
}

// A backupSource is a DB or a tenant.
type backupSource interface {
	Backup(ctx context.Context, w io.Writer) error
}

// source goes round the client to a local store, which then waits for any reader.
func (c *backupCommand) source() (backupSource, error) {
	switch {
	case c.local != nil && c.tenant != "":
		return c.local.db.Tenant(c.tenant)
	case c.local != nil:
		return c.local.db, nil
	case c.tenant != "":
		return c.db.Tenant(c.tenant)
	}
	return c.db, nil
}

func (c *backupCommand) save(ctx context.Context, cmd *cobra.Command, path string) error {
	from, err := c.source()
	if err != nil {
		return err
	}
	start, summary := time.Now(), lattice.BackupSummary{}
	write := func(w io.Writer) (err error) {
		summary, err = checkedBackup(ctx, from, w)
		return err
	}
	if path != "-" {
		err = writeWholeFile(path, write)
	} else if path, err = "stdout", write(cmd.OutOrStdout()); errors.Is(err, syscall.EPIPE) {
		return errors.New("stdout was closed before the end of the backup") // Part of one is no success.
	}
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(cmd.ErrOrStderr(), "backed up %s to %s in %.1f s\n%s\n",
		backupSubject(summary), field(path), time.Since(start).Seconds(), backupContents(summary))
	return err
}

// checkedBackup also reads what it writes, as a restore would.
func checkedBackup(ctx context.Context, from backupSource, w io.Writer) (lattice.BackupSummary, error) {
	copied, copying := io.Pipe()
	written := make(chan error, 1)
	go func() {
		err := from.Backup(ctx, io.MultiWriter(w, copying))
		copying.CloseWithError(err)
		written <- err
	}()
	summary, err := lattice.VerifyBackup(ctx, copied)
	copied.CloseWithError(err)
	return summary, cmp.Or(<-written, err)
}
