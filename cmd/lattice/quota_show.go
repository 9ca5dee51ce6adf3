package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/lattice-kv/lattice"
	"github.com/lattice-kv/lattice/internal/spell"
)

type quotaShowCommand struct {
	quotaCommand
	asJSON bool
}

func newQuotaShowCommand() *cobra.Command {
	var c quotaShowCommand
	cmd := &cobra.Command{
		Use:   "show",
		Short: "Print usage beside limits",
		Long: `Print usage beside the limit and the advisory limit, for every dimension of a
tree, a tenant or the defaults. With none of those, print every limit that is set.

A size with a tilde is rounded; --json has the exact figure.`,
		Example: `  lattice quota show --dir data
  lattice quota show --dir data --tenant acme --json`,
		RunE: c.run,
	}
	cmd.Flags().BoolVar(&c.asJSON, "json", false, "print one JSON object a line")
	return c.bind(cmd)
}

// A quotaRow is one dimension of one subject.
type quotaRow struct {
	subject
	dimension       lattice.Dimension
	used            *int64 // nil if it is not measured
	limit, advisory int64
}

func (c *quotaShowCommand) run(cmd *cobra.Command, _ []string) error {
	if len(c.subjects) > 0 {
		return c.withSubject(cmd, nil, func(ctx context.Context, l limits) error {
			rows, err := measure(ctx, c.subjects[0], l, l.Dimensions())
			if err != nil {
				return err
			}
			return c.print(cmd, rows)
		})
	}
	return c.withDB(cmd, nil, func(ctx context.Context) error {
		rows, err := measureLimited(ctx, c.db)
		if err != nil {
			return err
		}
		return c.print(cmd, rows)
	})
}

// allSubjects returns the defaults, the tenants and then the trees.
func allSubjects(ctx context.Context, db *lattice.DB) ([]subject, error) {
	tenants, tenantsErr := db.Tenants(ctx)
	trees, treesErr := listAllTrees(ctx, db)
	all := []subject{{scope: scopeDefaults}}
	for _, name := range tenants {
		all = append(all, subject{scopeTenant, name})
	}
	for _, l := range trees {
		if l.aliasOf == "" {
			all = append(all, subject{scopeTree, l.id})
		}
	}
	return all, cmp.Or(tenantsErr, treesErr)
}

// measureLimited returns a row for every dimension in the store that has a limit.
func measureLimited(ctx context.Context, db *lattice.DB) ([]quotaRow, error) {
	subjects, err := allSubjects(ctx, db)
	if err != nil {
		return nil, err
	}
	var all []quotaRow
	for _, who := range subjects {
		l, err := who.in(db)
		if err != nil {
			return nil, err
		}
		limited := slices.DeleteFunc(l.Dimensions(), func(d lattice.Dimension) bool {
			limit, advisory := l.Limit(d)
			return min(limit, advisory) == lattice.Unlimited
		})
		rows, err := measure(ctx, who, l, limited)
		if err != nil {
			return nil, err
		}
		all = append(all, rows...)
	}
	return all, nil
}

// metered is the limits that have a usage: all but the defaults.
type metered interface {
	Usage(ctx context.Context) (lattice.Usage, error)
}

// measure returns a row for each of some dimensions. It asks for the usage only if it
// must, since that may read every key. A rate has none: the store has only just opened.
func measure(ctx context.Context, who subject, l limits, dimensions []lattice.Dimension) (rows []quotaRow, err error) {
	var usage lattice.Usage
	for _, d := range dimensions {
		row := quotaRow{subject: who, dimension: d}
		row.limit, row.advisory = l.Limit(d)
		if m, ok := l.(metered); ok && d != lattice.DimensionOpsPerSecond && d != lattice.DimensionBytesPerSecond {
			if usage.Quotas == nil {
				if usage, err = m.Usage(ctx); err != nil {
					return nil, err
				}
			}
			row.used = &usage.Quotas[d].Used
		}
		rows = append(rows, row)
	}
	return rows, nil
}

func (c *quotaShowCommand) print(cmd *cobra.Command, rows []quotaRow) error {
	out := cmd.OutOrStdout()
	if c.asJSON {
		for _, row := range rows {
			if err := printJSON(out, row.object()); err != nil {
				return err
			}
		}
		return nil
	}
	if len(rows) == 0 {
		warn(cmd.ErrOrStderr(), "no limits are set")
		return nil
	}
	lines := []string{"SUBJECT\tDIMENSION\tUSED\tLIMIT\tADVISORY\tSTATUS"}
	for _, row := range rows {
		lines = append(lines, row.cells())
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	_, err := fmt.Fprintln(table, strings.Join(lines, "\n"))
	return cmp.Or(err, table.Flush())
}

func (r quotaRow) object() quotaJSON {
	orNull := func(limit int64) *int64 {
		if limit == lattice.Unlimited {
			return nil
		}
		return &limit
	}
	return quotaJSON{r.scope, r.name, r.dimension.String(), r.used, orNull(r.limit), orNull(r.advisory)}
}

// cells returns the row's line of the table, with tabs between its columns.
func (r quotaRow) cells() string {
	who, used, advisory := r.scope, "-", "-"
	if r.name != "" {
		who += " " + field(r.name)
	}
	if r.used != nil {
		used = spell.Used(r.dimension, *r.used, min(r.limit, r.advisory))
	}
	if r.advisory != lattice.Unlimited {
		advisory = spell.Limit(r.dimension, r.advisory)
	}
	return strings.Join([]string{who, r.dimension.String(), used, spell.Limit(r.dimension, r.limit), advisory, r.status()}, "\t")
}

func (r quotaRow) status() string {
	switch {
	case r.used == nil:
		return "-"
	case *r.used > r.limit:
		return "over limit"
	case *r.used == r.limit:
		return "full"
	case *r.used > r.advisory:
		return "over advisory"
	}
	return "ok"
}
