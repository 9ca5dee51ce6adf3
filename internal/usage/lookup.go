package usage

import (
	"context"
	"slices"
	"strings"

	"github.com/lattice-kv/lattice/internal/batch"
	"github.com/lattice-kv/lattice/internal/store"
)

// makePlan looks up a batch's keys as of a moment. It leaves no plan if the moment
// has gone too far into the past.
func (b *Book) makePlan(ctx context.Context, w *Write, tree batch.TreeID, m store.Moment) (err error) {
	whole := w.beginPlan(tree, m)
	switch {
	case whole:
	case ctx.Done() == nil:
		whole, err = w.plan.readTables(b.cfg.Store, m)
	default:
		whole, err = b.readTablesAside(ctx, w.plan, m)
	}
	if whole {
		w.plan.arena = m.Arena
	}
	return err
}

// readTablesAside is readTables for a caller who may leave before the disk answers.
func (b *Book) readTablesAside(ctx context.Context, p *plan, m store.Moment) (whole bool, err error) {
	own := &plan{tree: p.tree, steps: slices.Clone(p.steps)}
	for i := range own.steps {
		own.steps[i].key = strings.Clone(own.steps[i].key)
	}
	if whole, err = store.Aside(ctx, b.cfg.Store, func() (bool, error) { return own.readTables(b.cfg.Store, m) }); whole {
		p.steps = own.steps
	}
	return whole, err
}

// planAll gives a write a plan as of a moment and, if a tenant's limit needs them, those that
// follow it. It reports whether all have one.
func (b *Book) planAll(ctx context.Context, w *Write, jointly bool, m store.Moment) (whole bool, _ error) {
	for ; w != nil; w = w.Next {
		if w.updatePlan(w.Account.tree, m); !w.Planned() {
			if err := b.makePlan(ctx, w, w.Account.tree, m); err != nil || !w.Planned() {
				return false, err
			}
		}
		if !jointly {
			break
		}
	}
	return true, nil
}
