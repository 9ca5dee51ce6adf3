package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/lattice-kv/lattice"
	"github.com/lattice-kv/lattice/internal/spell"
)

type salvageCommand struct {
	closedStore
	apply, list, asJSON bool
}

func newSalvageCommand() *cobra.Command {
	var c salvageCommand
	cmd := &cobra.Command{
		Use:   "salvage",
		Short: "Make a store with a damaged log open again, and say what that loses",
		Long: `Make a store with a damaged log open again. Unless the tables have all that the
damaged part held, every write from there on is given up.

Without --apply it says what would be lost, changes nothing, and exits with
status 1 if there is anything to do. With it, the old log is kept in the
directory under another name. If it is cut short, run it again.`,
		Example: "  lattice salvage --dir data\n  lattice salvage --dir data --list --json > lost.jsonl\n  lattice salvage --dir data --apply",
		Args:    argsAsInUse,
		RunE:    c.run,
	}
	c.bind(cmd)
	cmd.Flags().BoolVar(&c.apply, "apply", false, "carry it out")
	cmd.Flags().BoolVar(&c.list, "list", false, "only print each write that would be lost and can still be read")
	cmd.Flags().BoolVar(&c.asJSON, "json", false, "print one JSON object, or with --list one a line, with values")
	return cmd
}

func (c *salvageCommand) run(cmd *cobra.Command, _ []string) error {
	ctx, stop := interruptible(cmd.Context())
	defer stop()
	var loss lattice.Loss
	var err error
	switch {
	case !cmd.Flags().Changed("dir"):
		return usagef("missing --dir DIR")
	case c.list && c.apply:
		return usagef("--list changes nothing; run it before --apply")
	case c.list:
		return c.explain(c.printLost(ctx, cmd.OutOrStdout()))
	case c.apply:
		loss, err = lattice.Salvage(ctx, c.dir, nil)
	default:
		loss, err = lattice.PlanSalvage(ctx, c.dir, nil, nil)
	}
	if err != nil {
		return c.explain(err)
	}

	needed := len(loss.Damage) > 0
	err = printLine(cmd.OutOrStdout(), c.asJSON, newSalvageJSON(loss, c.apply && needed, c.aside(loss)), c.describe(loss))
	if c.apply || !needed {
		return err
	}
	var next []string
	if len(loss.Trees) > 0 {
		next = append(next, c.step("To list the writes", "salvage", "--list"))
	}
	return advised(errors.New("nothing has been changed"), append(next, c.step("To go ahead", "salvage", "--apply"))...)
}

func (c *salvageCommand) printLost(ctx context.Context, stdout io.Writer) error {
	out := bufio.NewWriter(stdout)
	_, err := lattice.PlanSalvage(ctx, c.dir, nil, func(w lattice.LostWrite) error {
		cells := []string{w.Time.Format(time.RFC3339Nano), lostTree(w.Tree), w.Kind.String(), field(w.Key + w.Range.From)}
		if w.Kind == lattice.MutationDeleteRange {
			cells = append(cells, field(w.Range.To))
		}
		return printLine(out, c.asJSON, newLostJSON(w), strings.Join(cells, "\t"))
	})
	return cmp.Or(err, out.Flush())
}

func lostTree(id string) string { return cmp.Or(field(id), "(unknown)") }

func (c *salvageCommand) aside(loss lattice.Loss) string {
	if loss.Aside == "" {
		return ""
	}
	return filepath.Join(c.dir, loss.Aside)
}

// describe words a loss as a forecast or, with --apply, as a fact.
func (c *salvageCommand) describe(loss lattice.Loss) string {
	if len(loss.Damage) == 0 {
		return "nothing to salvage: the log has no damage"
	}
	is, get := "would be", "would get"
	if c.apply {
		is, get = "is", "gets"
	}
	lines := []string{damageLines(loss.Damage, "Damaged: ")}
	say := func(format string, args ...any) { lines = append(lines, fmt.Sprintf(format, args...)) }
	switch {
	case !loss.LosesWrites:
		say("No write %s lost.", is)
	case loss.KeptUntil.IsZero():
		say("Every write %s lost.", is)
	default:
		say("Every write after %s %s lost.", loss.KeptUntil.Format(time.RFC3339Nano), is)
	}
	if loss.LosesWrites {
		say("  what the damaged part held, if anything, is unknown")
	}
	for _, t := range loss.Trees {
		say("  tree %s: %s", lostTree(t.Tree), describeTreeLoss(t))
	}
	if loss.Settings > 0 {
		say("  %s to limits, tenants, aliases or default TTLs", spell.Counted(loss.Settings, "change"))
	}
	for _, cursor := range loss.Cursors {
		say("Cursor %s of tree %s %s a gap: its consumer must reset it, and scan the tree.", field(cursor.Name), field(cursor.Tree), get)
	}
	if loss.NewOrigin {
		say("Every earlier version and batch position %s refused from now on.", is)
	}
	if loss.Aside != "" {
		say("The old log %s kept in %s.", is, field(c.aside(loss)))
	}
	return strings.Join(lines, "\n")
}

func describeTreeLoss(t lattice.TreeLoss) string {
	var parts []string
	add := func(happened bool, what string) {
		if happened {
			parts = append(parts, what)
		}
	}
	add(t.Created, "its creation")
	add(t.Sets > 0, spell.Counted(t.Sets, "set"))
	add(t.Deletes > 0, spell.Counted(t.Deletes, "delete"))
	add(t.RangeDeletes > 0, spell.Counted(t.RangeDeletes, "range delete"))
	add(t.Dropped, "its drop")
	return strings.Join(parts, ", ")
}
