package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/lattice-kv/lattice"
	"github.com/lattice-kv/lattice/client"
	"github.com/lattice-kv/lattice/internal/rows"
	"github.com/lattice-kv/lattice/internal/rows/load"
	"github.com/lattice-kv/lattice/internal/spell"
)

type importCommand struct {
	store
	key               []string
	format, separator string
	headerLine        int64
	ttl               ttlValue
	asJSON            bool
}

func newImportCommand() *cobra.Command {
	c := importCommand{store: store{create: true}}
	cmd := &cobra.Command{
		Use:   "import TREE FILE",
		Short: "Load a CSV or JSON Lines file into a tree",
		Long: `Load a CSV or JSON Lines file into a tree. FILE may be gzipped, or - for stdin.

Each row is stored as JSON under the key that --key names. Several key columns
are joined with slashes. If a key repeats, the last row wins. A bad row is named
by its line and skipped; the rest is imported, and the exit status is 1.

Under a tenant's rate the import slows down. At a cap it stops at the first row
that does not fit, and names its line.`,
		Example: `  lattice import users users.csv --key id
  lattice import events events.jsonl.gz --key device,time`,
		RunE: c.run,
	}
	flags := cmd.Flags()
	flags.StringSliceVar(&c.key, "key", nil, "the `COLUMN`s that make up the key, with commas between (required)")
	flags.StringVar(&c.format, "format", "", "the `FORMAT`, csv or jsonl (default: from the name or the content)")
	flags.StringVar(&c.separator, "separator", "", "the `CHAR` between CSV fields, or \"tab\" (default: from the header)")
	flags.Int64Var(&c.headerLine, "header-line", 0, "the `LINE` of the CSV header (default: the first to name the key)")
	flags.Var(&c.ttl, "ttl", "expire each row after `D`: "+spell.TTLExamples+" (default: the tree's)")
	flags.BoolVar(&c.asJSON, "json", false, "print the summary as a JSON object")
	return c.bind(cmd)
}

// options checks the flags and turns them into options for reading path.
func (c *importCommand) options(path string) (rows.Options, error) {
	opts := rows.Options{
		MaxKeySize:   lattice.MaxKeySize,
		MaxValueSize: lattice.MaxValueSize,
		Format:       rows.Format(strings.ToLower(c.format)),
		HeaderLine:   c.headerLine,
	}
	for _, name := range c.key {
		opts.Key = append(opts.Key, strings.TrimSpace(name))
	}
	if len(opts.Key) == 0 || slices.Contains(opts.Key, "") {
		return opts, usagef("--key must name the column, or columns, that identify a row")
	}
	if opts.HeaderLine < 0 {
		return opts, usagef("--header-line cannot be negative")
	}

	switch opts.Format {
	case rows.CSV, rows.JSONLines:
	case "":
		opts.Format = rows.FormatOf(path)
	default:
		return opts, usagef("--format must be csv or jsonl, not %q", c.format)
	}

	switch s := c.separator; {
	case s == "":
	case s == "tab" || s == `\t`:
		opts.Separator = '\t'
	case len(s) == 1 && s[0] < 0x80 && !strings.ContainsAny(s, "\" \r\n"):
		opts.Separator = s[0]
	default:
		return opts, usagef("--separator must be \"tab\", or one ASCII character that is not a quote or white space")
	}
	return opts, nil
}

func (c *importCommand) run(cmd *cobra.Command, args []string) error {
	treeName, path := args[0], args[1]
	opts, err := c.options(path)
	if err != nil {
		return err
	}
	file, name := os.Stdin, "stdin"
	if path != "-" {
		if file, err = os.Open(path); err != nil {
			return err
		}
		defer file.Close() //nolint:errcheck // only read
		name = path
	}

	// The header is read first, so that the wrong file leaves no store behind.
	report := newImportReport(cmd.ErrOrStderr(), name, file)
	reader, err := rows.Open(report.input, opts)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	report.note(reader.Notes())

	return c.withTree(cmd, treeName, func(ctx context.Context, tree *client.Tree) error {
		how := load.Options{TTL: c.ttl.Duration, Report: report.update, Waiting: report.waiting}
		if how.MaxRows, how.MaxBytes, err = ratesOf(ctx, c.db, tree); err != nil {
			return err
		}
		target, err := c.bulk(tree)
		if err != nil {
			return err
		}
		start := time.Now()
		done, err := load.Run(ctx, target, reader, how)
		report.clearBar()
		if err == nil {
			report.note(reader.Notes())
		}
		printErr := printImportSummary(cmd.OutOrStdout(), c.asJSON, importJSON{
			Tree: treeName, Rows: done.Rows, BadRows: done.BadRows,
			Repeats: done.Repeats, RepeatsExact: done.RepeatsExact, RefusedLine: done.RefusedLine,
			LastLine: done.Line, Complete: err == nil, Seconds: time.Since(start).Round(time.Millisecond).Seconds(),
		})
		switch {
		case done.RefusedLine > 0:
			return fmt.Errorf("%s: stopped at line %d with %s imported: %w", name, done.RefusedLine, counted(done.Rows, "row"), unprefixed{err})
		case err != nil && done.Rows == 0:
			return fmt.Errorf("%s: %w", name, plainInterrupt(err))
		case err != nil:
			return fmt.Errorf("%s: %w (imported up to line %d; importing again is safe)", name, plainInterrupt(err), done.Line)
		case done.BadRows > 0:
			return fmt.Errorf("%s: %s not imported", name, counted(done.BadRows, "bad row"))
		}
		return printErr
	})
}

// ratesOf returns the rows and bytes a second that a tree's tenant may write, or zeros
// if it has no tenant.
func ratesOf(ctx context.Context, db *client.DB, tree *client.Tree) (ops, bytes int64, err error) {
	name, _ := lattice.SplitID(tree.Name())
	if name == "" {
		return 0, 0, nil
	}
	tenant, err := db.Tenant(name)
	if err != nil {
		return 0, 0, err
	}
	ops, _, opsErr := tenant.Limit(ctx, lattice.DimensionOpsPerSecond)
	bytes, _, bytesErr := tenant.Limit(ctx, lattice.DimensionBytesPerSecond)
	return ops, bytes, cmp.Or(opsErr, bytesErr)
}
