package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/lattice-kv/lattice"
	"github.com/lattice-kv/lattice/internal/spell"
)

// namedReader has the library's errors name a file.
type namedReader struct {
	io.Reader
	name string
}

func (r namedReader) Name() string { return r.name }

// readBackup passes read a file, or stdin for "-". Ctrl-C ends it even if that has stalled.
func readBackup(cmd *cobra.Command, path string, read func(context.Context, io.Reader) (lattice.BackupSummary, error)) (_ lattice.BackupSummary, err error) {
	file, name := os.Stdin, "stdin"
	if path != "-" {
		if file, err = os.Open(path); err != nil {
			return lattice.BackupSummary{}, err
		}
		defer file.Close() //nolint:errcheck // only read
		name = path
	}
	if isTerminal(file) {
		return lattice.BackupSummary{}, usagef("%s is a terminal; name a backup's FILE, or pipe one in", name)
	}
	ctx, stop := interruptible(cmd.Context())
	defer stop()
	r, w := io.Pipe()
	context.AfterFunc(ctx, func() { w.CloseWithError(ctx.Err()) })
	go func() {
		_, err := io.Copy(w, file)
		w.CloseWithError(err)
	}()
	return read(ctx, namedReader{r, name})
}

func backupSubject(s lattice.BackupSummary) string {
	if s.Tenant == "" {
		return "the whole store"
	}
	return fmt.Sprintf("tenant %q", s.Tenant)
}

func backupContents(s lattice.BackupSummary) string {
	return fmt.Sprintf("%s in %s as of %s; the backup has %s",
		spell.Counted(s.Entries, "entry"), spell.Counted(s.Trees, "tree"), s.Taken.Format(time.RFC3339), spell.RoundedSize(s.FileBytes))
}
