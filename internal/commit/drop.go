package commit

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/lattice-kv/lattice/internal/batch"
	"github.com/lattice-kv/lattice/internal/fault"
	"github.com/lattice-kv/lattice/internal/quota"
)

// DropTree removes a tree with its keys, cursors and rules, if it exists.
func (p *Pipeline) DropTree(ctx context.Context, name string, noWait bool, claim *Claim) error {
	w := changing(name, func() (func(), error) {
		t := p.trees.byName[name]
		if t != nil && t.target.Load() != nil {
			return nil, fmt.Errorf("%w: %q is an alias of %q; drop the alias, or the tree by its own name",
				fault.ErrInvalid, name, t.target.Load().name)
		}
		if t == nil || !t.exists.Load() {
			return nil, nil
		}
		return p.dropLocked(t), nil
	})
	w.NoWait, w.Claim = noWait, claim
	_, err := p.Submit(ctx, NewHandle(name), w)
	return err
}

func (p *Pipeline) dropLocked(t *tree) (enact func()) {
	c := &p.committer
	p.note(batch.Catalog, t.name, nil)
	if t.rules.Load() != &noRules {
		p.note(batch.Settings, treeKey+t.name, nil)
	}
	c.notes = append(c.notes, batch.Op{Kind: batch.DeleteRange, Tree: t.id()})
	c.notes = append(c.notes, batch.Op{Kind: batch.DeleteRange, Tree: batch.Requests, Key: LoadKey(t.id(), ""), Value: []byte(LoadKey(t.id()+1, ""))})
	if a := t.account.Load(); a != nil {
		c.draft.Include(a)
	}
	p.feeds.Drop(t.id(), "")
	t.exists.Store(false)
	t.change(c.next)
	if t.record = c.next; t.tenant != nil {
		t.tenant.trees--
	}
	return func() {
		t.rules.Store(&noRules)
		t.quotaCounts.reset()
		p.meterLocked(t)
		p.bounceLocked(t, "") // A part-written batch was judged against the old keys.
		p.trees.stirLocked(t)
	}
}

// DropTenant removes a tenant with its trees, aliases and rules, if it exists.
func (p *Pipeline) DropTenant(ctx context.Context, name string) error {
	return p.submitChange(ctx, "", func() (func(), error) {
		tn := p.trees.tenants[name]
		if tn == nil || !tn.exists.Load() {
			return nil, nil
		}
		p.note(batch.Settings, tenantKey+name, nil)
		p.forgetRequests(name)
		tn.exists.Store(false)
		var steps []func()
		for t := range tn.members {
			if t.target.Load() != nil {
				steps = append(steps, p.aliasLocked(t, nil))
			} else if t.exists.Load() {
				steps = append(steps, p.dropLocked(t))
			}
		}
		return func() {
			for _, enact := range steps {
				enact()
			}
			p.renewLocked(tn)
		}, nil
	})
}

// renewLocked leaves a tenant that has been dropped as it would be if it were new.
func (p *Pipeline) renewLocked(tn *tenant) {
	p.ruleTenantLocked(tn, p.trees.defaults.Load())
	tn.pacing.Lock()
	tn.rates = quota.Rates{}
	tn.pacing.Unlock()
	tn.quotaCounts.reset()
	tn.strays.reset()
	p.trees.forgetTenantLocked(tn)
}

// shrinkLocked gives back the memory of names that have been forgotten, once they are
// the most part. A map never does so by itself.
func (g *registry) shrinkLocked() {
	if g.most < 256 || len(g.byName) > g.most/4 {
		return
	}
	g.names.Lock()
	defer g.names.Unlock()
	g.byName, g.tenants = maps.Collect(maps.All(g.byName)), maps.Collect(maps.All(g.tenants))
	g.most, g.busy = len(g.byName), slices.Clone(g.busy)
}
