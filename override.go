package lattice

import (
	"errors"
	"sync"
)

// TreeOptions is the options that a tree can have its own values for: all of these
// but SampleInterval.
type TreeOptions struct {
	Saturation SaturationOptions
	Admission  AdmissionOptions
}

// overrides remembers trees' options as they were given.
type overrides struct {
	mu     sync.Mutex
	store  TreeOptions
	byName map[string]TreeOptions
}

func (o *overrides) ofLocked(tree string) TreeOptions {
	if own, ok := o.byName[tree]; ok {
		return own
	}
	return o.store
}

// TreeOptions returns the options of a tree that has no overrides.
func (db *DB) TreeOptions() TreeOptions { return db.overrides.store }

// Options returns the tree's options: the store's, unless they are overridden.
func (t *Tree) Options() TreeOptions {
	o := &t.db.overrides
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.ofLocked(t.db.pipeline.Resolve(t.handle))
}

// Override changes some of the tree's options, and leaves the rest as they are:
//
//	err := tree.Override(func(o *lattice.TreeOptions) { o.Admission.WaitBudget = time.Second })
//
// The change applies at once, to writes that are already waiting too. It belongs
// to the name, or to the one that an alias leads to; creates no tree; and lasts until
// Close. If any option is invalid, nothing changes. The function must do nothing but
// edit its argument.
func (t *Tree) Override(edit func(*TreeOptions)) error {
	if t.db.closed.Load() {
		return ErrClosed
	}
	o := &t.db.overrides
	o.mu.Lock()
	defer o.mu.Unlock()
	name := t.db.pipeline.Resolve(t.handle)
	own := o.ofLocked(name)
	edit(&own)

	var c checker
	c.require(own.Saturation.SampleInterval == o.store.Saturation.SampleInterval, "Saturation.SampleInterval", "the same for every tree")
	policy := c.policy(&own.Saturation, &own.Admission)
	if c.errs != nil {
		return errors.Join(c.errs...)
	}
	if o.byName[name] = own; own == o.store {
		delete(o.byName, name)
		policy = nil
	}
	t.db.pipeline.SetPolicy(name, policy)
	return nil
}

// ClearOverrides gives the tree the store's options again.
func (t *Tree) ClearOverrides() error {
	return t.Override(func(o *TreeOptions) { *o = t.db.overrides.store })
}
