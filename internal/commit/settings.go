package commit

import (
	"context"
	"fmt"

	"github.com/lattice-kv/lattice/internal/batch"
	"github.com/lattice-kv/lattice/internal/fault"
	"github.com/lattice-kv/lattice/internal/quota"
	"github.com/lattice-kv/lattice/internal/store"
)

// The keys of batch.Settings begin with these.
const (
	aliasKey    = "a" // then its name; the value is that of its tree
	stampKey    = "c"
	defaultsKey = "d"
	tenantKey   = "n" // then its name
	treeKey     = "t" // likewise
)

// A change alters settings. It is sequenced under the pipeline's mutex, after all the
// writes of its group, and a group has only one. It adds notes, and returns what
// puts them in force once they are durable, which may be nil. After an error it has
// changed nothing.
type change func() (enact func(), err error)

func changing(name string, c change) *Write {
	return &Write{Cost: batch.Cost(2, int64(len(name))), change: c}
}

func (p *Pipeline) submitChange(ctx context.Context, name string, c change) error {
	_, err := p.Submit(ctx, NewHandle(name), changing(name, c))
	return err
}

func (p *Pipeline) noteRules(key string, rules *Rules) {
	p.note(batch.Settings, key, store.Encode(rules))
}

func (p *Pipeline) noteStamp() {
	p.committer.stamp = p.cfg.Store.Clock().Stamp()
	p.note(batch.Settings, stampKey, store.Encode(p.committer.stamp))
}

// A Subject is who has rules: a tree, a tenant or, if neither, tenants yet to be created.
type Subject struct {
	Tree   *Handle
	Tenant string
}

// An Edit changes a copy of some rules, given what they would be by default.
type Edit func(rules, byDefault *Rules)

// Rules returns those in force.
func (p *Pipeline) Rules(s Subject) *Rules {
	if s.Tree != nil {
		if t := p.trees.find(s.Tree); t != nil {
			return t.rules.Load()
		}
		return &noRules
	}
	if tn := p.trees.lookupTenant(s.Tenant); tn != nil {
		return tn.rules.Load()
	}
	return p.trees.defaults.Load()
}

// EditRules changes a subject's rules, and returns once they are durable and in force. If
// the subject does not exist, it creates it or else does nothing.
func (p *Pipeline) EditRules(ctx context.Context, s Subject, create bool, edit Edit) error {
	name, c := "", func() (func(), error) { return p.editDefaultsLocked(edit), nil }
	if s.Tree != nil {
		name, c = s.Tree.Name, func() (func(), error) { return p.editTreeLocked(s.Tree.Name, create, edit) }
	} else if s.Tenant != "" {
		c = func() (func(), error) { return p.editTenantLocked(s.Tenant, create, edit), nil }
	}
	return p.submitChange(ctx, name, c)
}

// AwaitCaps returns once a subject's limits on keys and bytes apply to every write that
// is not yet visible. A first one does not until the subject has been counted.
func (p *Pipeline) AwaitCaps(ctx context.Context, s Subject) error {
	_, _, err := p.awaitTally(ctx, s, quota.AtMost)
	p.mu.Lock()
	aloft := p.flight.aloft
	p.mu.Unlock()
	if err == nil && aloft { // That group may have been judged before the count ended.
		err = p.submitChange(ctx, "", func() (func(), error) { return nil, nil })
	}
	if err != nil {
		return fmt.Errorf("%w: the limit is stored, and applies once usage has been counted: %w", fault.ErrOutcomeUnknown, err)
	}
	return nil
}

func edited(rules, byDefault *Rules, edit Edit) *Rules {
	own := *rules
	edit(&own, byDefault)
	return &own
}

func (p *Pipeline) editTreeLocked(name string, create bool, edit Edit) (func(), error) {
	t := p.resolveLocked(name)
	if !create && !t.exists.Load() {
		return nil, nil
	}
	if err := p.ensureLocked(name, t); err != nil {
		return nil, err
	}
	rules := edited(t.rules.Load(), &noRules, edit)
	p.noteRules(treeKey+t.name, rules)
	return func() {
		t.rules.Store(rules)
		t.quotaCounts.streak.end()
		p.meterLocked(t)
	}, nil
}

// ensureLocked has a change create a tree, unless it exists or is one too many.
func (p *Pipeline) ensureLocked(name string, t *tree) error {
	if t.exists.Load() {
		return nil
	}
	var v quota.Verdict
	c := caller{name, t, t.tenant}
	if t.weighCreation(&v, 0); v.Refused {
		return p.exceeded(c, v.Breach)
	}
	if err := p.trees.numberLocked(t); err != nil {
		return err
	}
	p.createLocked(t)
	p.advised(c, v.Advised)
	return nil
}

func (p *Pipeline) editTenantLocked(name string, create bool, edit Edit) func() {
	if tn := p.trees.tenants[name]; !create && (tn == nil || !tn.exists.Load()) {
		return nil
	}
	tn := p.tenantLocked(name)
	p.createTenantLocked(tn)
	rules := edited(tn.rules.Load(), p.trees.defaults.Load(), edit)
	p.noteRules(tenantKey+name, rules)
	return func() { p.ruleTenantLocked(tn, rules) }
}

func (p *Pipeline) editDefaultsLocked(edit Edit) func() {
	rules := edited(p.trees.defaults.Load(), &noRules, edit)
	p.noteRules(defaultsKey, rules)
	return func() {
		p.trees.defaults.Store(rules)
		for _, tn := range p.trees.tenants {
			if !tn.exists.Load() {
				p.ruleTenantLocked(tn, rules)
			}
		}
	}
}
