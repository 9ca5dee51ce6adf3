package main

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/lattice-kv/lattice"
	"github.com/lattice-kv/lattice/client"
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
		Example: `  lattice quota show
  lattice quota show --tenant acme --json`,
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
			rows, err := measure(ctx, c.subjects[0], l, false)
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
func allSubjects(ctx context.Context, db *client.DB) ([]subject, error) {
	tenants, tenantsErr := visibleTenants(ctx, db)
	trees, treesErr := listAllTrees(ctx, db)
	var all []subject
	if db.Identity().Role == client.RoleAdmin {
		all = append(all, subject{scope: scopeDefaults})
	}
	for _, name := range tenants {
		all = append(all, subject{scopeTenant, name})
	}
	for _, l := range withoutAliases(trees) {
		all = append(all, subject{scopeTree, l.id})
	}
	return all, cmp.Or(tenantsErr, treesErr)
}

// measureLimited returns a row for every dimension in the store that has a limit.
func measureLimited(ctx context.Context, db *client.DB) ([]quotaRow, error) {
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
		rows, err := measure(ctx, who, l, true)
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

// measure returns a row for each dimension, or for each that has a limit. It asks for the usage only
// if it must, since that may read every key. A rate has none: the store may have only just opened.
func measure(ctx context.Context, who subject, l limits, onlyLimited bool) (rows []quotaRow, err error) {
	var usage lattice.Usage
	for _, d := range l.Dimensions() {
		row := quotaRow{subject: who, dimension: d}
		if row.limit, row.advisory, err = l.Limit(ctx, d); err != nil {
			return nil, err
		}
		if onlyLimited && min(row.limit, row.advisory) == lattice.Unlimited {
			continue
		}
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
	t := table[quotaJSON]{header: "SUBJECT DIMENSION USED LIMIT ADVISORY STATUS", ifEmpty: "no limits are set"}
	for _, row := range rows {
		t.add(row.object(), row.cells()...)
	}
	return t.print(cmd, c.asJSON)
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

func (r quotaRow) cells() []string {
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
	return []string{who, r.dimension.String(), used, spell.Limit(r.dimension, r.limit), advisory, r.status()}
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
