package store

import (
	"context"
	"maps"
	"slices"

	"github.com/lattice-kv/lattice/internal/batch"
)

// A Compaction is a sweep that somebody has asked for, of one tree or of all. Unlike the
// store's own, it does not ask whether that is worth the while.
type Compaction struct {
	store *Store
	tree  batch.TreeID // zero for all
	began int64

	listed bool
	queue  []batch.TreeID // those that may have expired entries, in order
	from   []byte         // where in the first of them
	fields Span           // that have yet to be read; no Start once they all have
}

// NewCompaction returns that of a tree or, given zero, of the store.
func (s *Store) NewCompaction(tree batch.TreeID) *Compaction {
	c := &Compaction{store: s, tree: tree, began: s.clock.Now()}
	c.fields = c.spans()[1]
	return c
}

// spans returns the keys of the compaction, and their fields.
func (c *Compaction) spans() []Span {
	if c.tree == 0 {
		return []Span{{Start: batch.Catalog.AppendKey(nil, ""), End: batch.Meta.AppendKey(nil, "\xff")}, spanOf(batch.Fields)}
	}
	fields := fieldBounds(c.tree)
	return []Span{spanOf(c.tree), {Start: fields.Start, End: fields.End}}
}

// Sweep takes a step like those of Store.Sweep and Store.SweepOrphans, and on the same
// goroutine. It reports whether there is more to do.
func (c *Compaction) Sweep(outwait func() bool) (more bool, err error) {
	if !c.listed {
		c.listed, c.queue = true, slices.Sorted(maps.Keys(c.store.sweeper.trees))
		c.queue = slices.DeleteFunc(c.queue, func(tree batch.TreeID) bool { return c.tree != 0 && tree != c.tree })
	}
	if len(c.queue) > 0 {
		return true, c.sweepExpired()
	}
	err = c.sweepOrphans(outwait)
	return c.fields.Start != nil, err
}

func (c *Compaction) sweepExpired() (err error) {
	s := c.store
	found, changed := sweeping{now: s.clock.Now(), budget: s.cfg.ArenaBytes}, forecasts{}
	for len(c.queue) > 0 && found.budget > 0 {
		tree := c.queue[0]
		span := spanOf(tree)
		if c.from != nil {
			span.Start = c.from
		}
		if c.from, err = s.findExpired(span, &found); err != nil {
			return err
		}
		if c.from != nil {
			break
		}
		if o := s.sweeper.trees[tree]; o != nil && o.forecast.Due(c.began) > 0 {
			changed[tree] = new(o.forecast.After(c.began))
		}
		c.queue = c.queue[1:]
	}
	if found.empty() && len(changed) == 0 {
		return nil
	}
	return s.loadDeletes(&found, changed)
}

func (c *Compaction) sweepOrphans(outwait func() bool) (err error) {
	s := c.store
	found := sweeping{now: s.clock.Now(), budget: s.cfg.ArenaBytes}
	if s.clock.InUse() && !outwait() {
		return nil
	}
	if c.fields.Start, err = s.findOrphans(c.fields, &found); err != nil || found.empty() {
		return err
	}
	s.renewView()
	return s.loadDeletes(&found, nil)
}

// Rewrite compacts the tables. It follows the last Sweep, on any goroutine.
func (c *Compaction) Rewrite(ctx context.Context) error {
	return c.store.tables.Compact(ctx, c.spans())
}
