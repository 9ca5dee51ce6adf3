package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/lattice-kv/lattice"
	"github.com/lattice-kv/lattice/client"
	"github.com/lattice-kv/lattice/internal/rows"
	"github.com/lattice-kv/lattice/internal/rows/load"
	"github.com/lattice-kv/lattice/internal/spell"
	"github.com/lattice-kv/lattice/internal/valid"
)

// An importJob is an import whose file has been opened.
type importJob struct {
	*importCommand
	cmd    *cobra.Command
	tree   string
	reader *rows.Reader
	report *importReport
	// byKey says that it reads an export from a pipe. The next will be another, with other lines.
	byKey bool

	// One of these is set if it stops part of the way.
	resumeLine int64
	resumeKey  string
}

func (j *importJob) loadInto(ctx context.Context, tree *client.Tree) (err error) {
	how := load.Options{TTL: j.ttl.Duration}
	if how.MaxRows, how.MaxBytes, err = ratesOf(ctx, j.db, tree); err != nil {
		return err
	}
	target, err := j.bulk(tree)
	if err != nil {
		return err
	}
	return j.load(ctx, target, how)
}

// rehearse is a dry run. It shows the first row as it would be stored.
func (j *importJob) rehearse() error {
	if err := valid.TreeName(lattice.SplitID(j.tree)); err != nil {
		return usageError{err}
	}
	ctx, stop := interruptible(j.cmd.Context())
	defer stop()
	return j.load(ctx, nowhere(func(first lattice.Entry) {
		if value, err := valueText(first); err == nil {
			j.report.warn(fmt.Sprintf("the first row has the key %.200s and the value %.500s", field(first.Key), field(value)))
		}
	}), load.Options{})
}

// nowhere is a tree that only looks at its first entry.
type nowhere func(first lattice.Entry)

func (look nowhere) BulkAppendChunkAsOf(_ context.Context, _ string, offset int64, _ time.Time, entries []lattice.Entry, _ ...lattice.WriteOption) (int64, error) {
	if offset == 0 && len(entries) > 0 {
		look(entries[0])
	}
	return offset + int64(len(entries)), nil
}

// load runs the import, prints its summary, and returns what it comes to.
func (j *importJob) load(ctx context.Context, target load.Tree, how load.Options) error {
	how.Report, how.Waiting = j.report.update, j.report.waiting
	start := time.Now()
	done, err := load.Run(ctx, target, j.reader, how)
	j.report.clearBar()
	damaged := errors.Is(err, rows.ErrDamaged)
	switch {
	case err == nil:
		j.report.note(j.reader.Notes())
	case j.dryRun, damaged:
	case j.byKey:
		j.resumeKey = done.LastKey
	case !errors.Is(err, rows.ErrCutShort) && (done.Rows > 0 || done.RefusedLine > 0):
		j.resumeLine = max(done.Line+1, j.fromLine)
	}
	printErr := printImportSummary(j.cmd.OutOrStdout(), j.asJSON, importJSON{
		Tree: j.tree, Rows: done.Rows, BadRows: done.BadRows, Expired: done.Expired,
		Repeats: done.Repeats, RepeatsExact: done.RepeatsExact, RefusedLine: done.RefusedLine, ResumeLine: j.resumeLine,
		LastLine: done.Line, Complete: err == nil, DryRun: j.dryRun, Seconds: time.Since(start).Round(time.Millisecond).Seconds(),
	})
	switch name := j.report.name; {
	case done.RefusedLine > 0:
		return fmt.Errorf("%s: stopped at line %d with %s imported: %w", name, done.RefusedLine, spell.Counted(done.Rows, "row"), unprefixed{err})
	case damaged && done.Rows > 0 && !j.dryRun:
		return fmt.Errorf("%s: %w; any of the %s imported may have a wrong key or value, so remove them before importing a good copy",
			name, err, spell.Counted(done.Rows, "row"))
	case err != nil && j.resumeLine == 0:
		return fmt.Errorf("%s: %w", name, plainInterrupt(err))
	case err != nil:
		return fmt.Errorf("%s: %w (imported up to line %d; importing again is safe)", name, plainInterrupt(err), done.Line)
	case done.BadRows > 0 && j.dryRun:
		return fmt.Errorf("%s: %s would not be imported", name, spell.Counted(done.BadRows, "bad row"))
	case done.BadRows > 0:
		return fmt.Errorf("%s: %s not imported", name, spell.Counted(done.BadRows, "bad row"))
	}
	return printErr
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
