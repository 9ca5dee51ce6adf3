package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/lattice-kv/lattice"
	"github.com/lattice-kv/lattice/internal/rows"
	"github.com/lattice-kv/lattice/internal/spell"
)

type importCommand struct {
	store
	key                      []string
	format, separator        string
	headerLine, fromLine     int64
	ttl                      ttlValue
	noQuotes, dryRun, asJSON bool
}

func newImportCommand() *cobra.Command {
	c := importCommand{store: store{create: true}}
	cmd := &cobra.Command{
		Use:   "import TREE FILE",
		Short: "Load CSV, TSV, JSON Lines or an export into a tree",
		Long: `Load CSV, TSV, JSON Lines or an export into a tree. FILE may be gzipped, or -
for stdin.

Each row is stored as JSON under the key that --key names. Several key columns
are joined with slashes. If a key repeats, the last row wins. A bad row is named
by its line and skipped; the rest is imported, and the exit status is 1.
An export needs no --key, and its entries are stored as they were.

Other writes go first, and under a tenant's rate the import slows down. At a cap
it stops at the first row that does not fit. Whatever stops it, it says how to
resume it.`,
		Example: `  lattice import users users.csv --key id
  lattice import events events.jsonl.gz --key device,time --dry-run
  lattice import copy export.jsonl`,
		RunE: c.run,
	}
	flags := cmd.Flags()
	flags.StringSliceVar(&c.key, "key", nil, "the `COLUMN`s that make up the key, with commas between (required, but for an export)")
	flags.StringVar(&c.format, "format", "", "the `FORMAT`, csv, tsv or jsonl (default: from the name or the content)")
	flags.StringVar(&c.separator, "separator", "", "the `CHAR` between CSV fields, or \"tab\" (default: from the header)")
	flags.Int64Var(&c.headerLine, "header-line", 0, "the `LINE` of the CSV header (default: the first to name the key)")
	flags.BoolVar(&c.noQuotes, "no-quotes", false, "take quotes as plain text, for a file that quotes no field")
	flags.Int64Var(&c.fromLine, "from-line", 0, "resume: pass over the rows that start before `LINE`")
	flags.BoolVar(&c.dryRun, "dry-run", false, "only read and check the file; no store is opened")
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
		NoQuotes:     c.noQuotes,
		FromLine:     c.fromLine,
	}
	for _, name := range c.key {
		opts.Key = append(opts.Key, strings.TrimSpace(name))
	}
	if slices.Contains(opts.Key, "") {
		return opts, usageError{rows.ErrNoKey}
	}
	if opts.HeaderLine < 0 || opts.FromLine < 0 {
		return opts, usagef("--header-line and --from-line cannot be negative")
	}

	switch opts.Format {
	case rows.CSV, rows.TSV, rows.JSONLines:
	case "":
		opts.Format = rows.FormatOf(path)
	default:
		return opts, usagef("--format must be csv, tsv or jsonl, not %q", c.format)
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

	again, err := secondReader(file)
	if err != nil {
		return err
	}

	// The header is read first, so that the wrong file leaves no store behind.
	report := newImportReport(cmd.ErrOrStderr(), name, file)
	reader, err := rows.Open(report.input, opts)
	switch {
	case errors.Is(err, rows.ErrNoKey), errors.Is(err, rows.ErrOwnKeys):
		return usageError{err}
	case err != nil:
		return fmt.Errorf("%s: %w", name, err)
	case reader.IsExport() && c.ttl.Duration != 0:
		return usagef("an export has its own expiry, so it takes no --ttl")
	case reader.IsExport() && again == nil && c.fromLine > 0:
		return usagef("the lines of a new export are not those of the last, so one from a pipe takes no --from-line; give the export --from KEY")
	}
	report.note(reader.Notes())

	job := importJob{importCommand: c, cmd: cmd, tree: treeName, reader: reader, report: report, byKey: reader.IsExport() && again == nil}
	if c.dryRun {
		return job.rehearse()
	}
	if again != nil {
		if err := rows.Check(again); err != nil {
			return fmt.Errorf("%s: %w; nothing was imported", name, err)
		}
	}
	err = c.withTree(cmd, treeName, job.loadInto)
	before, _ := errors.AsType[advisedError](err)
	switch key := job.resumeKey; {
	case job.resumeLine > 0:
		return advised(err, append(before.next, c.step("To resume", "import", resumeArgs(cmd, job.resumeLine, args)...))...)
	case key != "" && !strings.Contains(key, "\x00"): // No argument can hold that.
		return advised(err, append(before.next, "To resume: run it again, and give the export --from "+spell.Word(key))...)
	}
	return err
}

// secondReader returns another reader of what is left of a file, or nil if it can be read only once.
func secondReader(file *os.File) (io.Reader, error) {
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return nil, err
	}
	from, err := file.Seek(0, io.SeekCurrent)
	return io.NewSectionReader(file, from, info.Size()-from), err
}

// resumeArgs returns those of an import that carries on from a line, but for the ones that name the store.
func resumeArgs(cmd *cobra.Command, line int64, args []string) (words []string) {
	cmd.Flags().Visit(func(f *pflag.Flag) {
		switch f.Name {
		case "key":
			words = append(words, "--key", strings.TrimSuffix(strings.TrimPrefix(f.Value.String(), "["), "]"))
		case "format", "separator", "header-line", "ttl":
			words = append(words, "--"+f.Name, f.Value.String())
		case "no-quotes", "json":
			if f.Value.String() == "true" {
				words = append(words, "--"+f.Name)
			}
		}
	})
	words = append(words, "--from-line", strconv.FormatInt(line, 10))
	if slices.ContainsFunc(args, func(arg string) bool { return arg != "-" && strings.HasPrefix(arg, "-") }) {
		return slices.Concat(words, []string{"--"}, args)
	}
	return slices.Concat(args, words)
}
