package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/spf13/cobra"

	"github.com/lattice-kv/lattice"
	"github.com/lattice-kv/lattice/client"
	"github.com/lattice-kv/lattice/internal/rows"
	"github.com/lattice-kv/lattice/internal/spell"
)

type exportCommand struct {
	store
	keys lattice.Range
}

func newExportCommand() *cobra.Command {
	var c exportCommand
	cmd := &cobra.Command{
		Use:   "export TREE [FILE]",
		Short: "Write a tree as JSON Lines that import reads back",
		Long: `Write a tree, as it is at one moment, as JSON Lines in key order. Import reads
them back with no --key, and with their binary keys and values, CRDTs and expiry.

Without FILE, or with -, they go to stdout. A FILE must be new, appears only once
it is whole and synced, and is gzipped if its name ends in .gz.`,
		Example: `  lattice export users users.jsonl.gz
  lattice export orders --prefix 2026/ | lattice import archive -`,
		RunE: c.run,
	}
	bindRange(cmd.Flags(), &c.keys)
	return c.bind(cmd)
}

func (c *exportCommand) run(cmd *cobra.Command, args []string) error {
	if len(args) > 1 && args[1] == "" {
		return usagef("FILE is empty")
	} else if len(args) > 1 && slices.Contains([]rows.Format{rows.CSV, rows.TSV}, rows.FormatOf(args[1])) {
		return usagef("an export is JSON Lines, not %s; name it .jsonl", strings.ToUpper(string(rows.FormatOf(args[1]))))
	}
	return c.withTree(cmd, args[0], func(ctx context.Context, tree *client.Tree) error {
		if err := c.requireTree(ctx, tree.Name()); err != nil {
			return err
		}
		var count int64
		export := func(w io.Writer) (err error) {
			count, err = c.export(ctx, tree, w)
			return err
		}
		if len(args) == 1 || args[1] == "-" {
			return export(cmd.OutOrStdout())
		}
		start, path := time.Now(), args[1]
		if strings.HasSuffix(strings.ToLower(path), ".gz") {
			export = gzipped(export)
		}
		if err := writeWholeFile(path, export); err != nil {
			return err
		}
		_, err := fmt.Fprintf(cmd.ErrOrStderr(), "exported %s to %s in %.1f s\n", spell.Counted(count, "row"), field(path), time.Since(start).Seconds())
		return err
	})
}

// export reads a snapshot, whose TTLs are all of one known moment however slowly w takes them.
func (c *exportCommand) export(ctx context.Context, tree *client.Tree, w io.Writer) (int64, error) {
	snapshot, err := c.snapshot(ctx, tree)
	if err != nil {
		return 0, err
	}
	defer snapshot.Close()
	return rows.WriteExport(w, tree.Name(), snapshot.Time(), scanThrough(ctx, snapshot, c.keys))
}

// scanThrough scans a snapshot, and goes on where it was if its connection breaks, as a server
// makes it do once the output has stalled. It gives up at an attempt that gets no further.
func scanThrough(ctx context.Context, snapshot scanner, keys lattice.Range) iter.Seq2[lattice.Entry, error] {
	return func(yield func(lattice.Entry, error) bool) {
		for begun, broken := false, true; broken; {
			further := false
			broken = false
			for e, err := range snapshot.Scan(ctx, keys) {
				if broken = further && errors.Is(err, client.ErrUnreachable); broken {
					break
				}
				if err == nil && begun && e.Key == keys.From {
					continue
				}
				if err != nil && begun {
					err = fmt.Errorf("stopped after the key %.500q: %w", keys.From, unprefixed{err})
				}
				if !yield(e, err) || err != nil {
					return
				}
				begun, further, keys.From = true, true, e.Key
			}
		}
	}
}

func gzipped(write func(io.Writer) error) func(io.Writer) error {
	return func(w io.Writer) error {
		z := gzip.NewWriter(w)
		return cmp.Or(write(z), z.Close())
	}
}
