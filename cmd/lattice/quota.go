package main

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/lattice-kv/lattice"
	"github.com/lattice-kv/lattice/client"
)

func newQuotaCommand() *cobra.Command {
	return newGroup("quota", "Set, clear and show the limits of trees and tenants",
		newQuotaSetCommand(), newQuotaClearCommand(), newQuotaShowCommand())
}

const dimensionsHelp = `Dimensions:
  keys              entries that have not expired
  bytes             the size of their keys and values
and, for a tenant or the defaults:
  memory            the size of writes that are not yet in tables
  trees             trees that exist
  ops-per-second    entries written, keys read and pages scanned
  bytes-per-second  the size of keys and values written`

// The scopes of a subject. Each is also a flag, and a word of the output.
const (
	scopeTree     = "tree"
	scopeTenant   = "tenant"
	scopeDefaults = "defaults"
)

// A subject is what limits are on.
type subject struct{ scope, name string }

// limits is what trees, tenants and the defaults have in common.
type limits interface {
	Dimensions() []lattice.Dimension
	Limit(ctx context.Context, d lattice.Dimension) (enforced, advisory int64, err error)
	SetLimit(ctx context.Context, d lattice.Dimension, n int64) error
	SetAdvisoryLimit(ctx context.Context, d lattice.Dimension, n int64) error
	ClearLimit(ctx context.Context, d lattice.Dimension) error
	ClearAdvisoryLimit(ctx context.Context, d lattice.Dimension) error
}

func (s subject) in(db *client.DB) (limits, error) {
	switch s.scope {
	case scopeTree:
		return findTree(db, s.name)
	case scopeTenant:
		return db.Tenant(s.name)
	}
	return db.TenantDefaults(), nil
}

// quotaCommand is the part that the quota commands share.
type quotaCommand struct {
	store
	subjects []subject // as the flags name them
}

// bind gives cmd the flags that name a subject and a store.
func (c *quotaCommand) bind(cmd *cobra.Command) *cobra.Command {
	add := func(scope string) func(string) error {
		return func(name string) error { c.subjects = append(c.subjects, subject{scope, name}); return nil }
	}
	cmd.Flags().Func(scopeTree, "the limits of `TREE`, which may be t/TENANT/NAME", add(scopeTree))
	cmd.Flags().Func(scopeTenant, "the limits of `TENANT`, on all of its trees together", add(scopeTenant))
	cmd.Flags().BoolFunc(scopeDefaults, "the limits that new tenants start with", func(value string) error {
		if on, err := strconv.ParseBool(value); !on {
			return err
		}
		return add(scopeDefaults)("")
	})
	return c.store.bind(cmd)
}

// withSubject is withDB for a command on some dimensions of the one subject that
// the flags name. If any of them is wrong, use is not called.
func (c *quotaCommand) withSubject(cmd *cobra.Command, dimensions []lattice.Dimension, use func(context.Context, limits) error) error {
	if len(c.subjects) != 1 {
		return usagef("give exactly one of --tree, --tenant and --defaults")
	}
	var l limits
	who := &c.subjects[0]
	find := func(db *client.DB) (err error) {
		if l, err = who.in(db); err != nil {
			return err
		}
		if tree, ok := l.(*client.Tree); ok {
			who.name = tree.Name() // A tenant's token need not give its tenant.
		}
		for i, d := range dimensions {
			if slices.Contains(dimensions[:i], d) {
				return fmt.Errorf("%v is given twice", d)
			}
			if !slices.Contains(l.Dimensions(), d) {
				return fmt.Errorf("only a tenant can have a limit on %v; a tree takes keys and bytes", d)
			}
		}
		return nil
	}
	return c.withDB(cmd, find, func(ctx context.Context) (err error) {
		switch who.scope {
		case scopeTree:
			err = c.requireTree(ctx, who.name)
		case scopeTenant:
			err = c.requireTenant(ctx, who.name)
		}
		if err != nil {
			return err
		}
		return use(ctx, l)
	})
}

// changeEach makes one change for each dimension. The store takes them one at a
// time, so Ctrl-C is not let in between, and a failure says what was done before it.
func changeEach(ctx context.Context, dimensions []lattice.Dimension, change func(context.Context, lattice.Dimension) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	for i, d := range dimensions {
		if err := change(context.WithoutCancel(ctx), d); err != nil && i > 0 {
			return fmt.Errorf("%w (at %v, after changing %v)", err, d, dimensions[:i])
		} else if err != nil {
			return err
		}
	}
	return nil
}
