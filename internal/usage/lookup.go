package usage

import (
	"context"
	"slices"
	"strings"

	"github.com/lattice-kv/lattice/internal/batch"
	"github.com/lattice-kv/lattice/internal/store"
)

// maxLookups bounds the goroutines that a hung disk can strand.
const maxLookups = 256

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
func (b *Book) readTablesAside(ctx context.Context, p *plan, m store.Moment) (whole bool, _ error) {
	select {
	case b.lookups <- struct{}{}:
	case <-ctx.Done():
		return false, ctx.Err()
	}
	own, done := &plan{tree: p.tree, steps: slices.Clone(p.steps)}, make(chan error, 1)
	for i := range own.steps {
		own.steps[i].key = strings.Clone(own.steps[i].key)
	}
	var found bool
	go func() {
		var err error
		found, err = own.readTables(b.cfg.Store, m)
		<-b.lookups
		done <- err
	}()
	select {
	case err := <-done:
		p.steps = own.steps
		return found, err
	case <-ctx.Done():
		return false, ctx.Err()
	}
}
