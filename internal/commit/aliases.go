package commit

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/lattice-kv/lattice/internal/batch"
	"github.com/lattice-kv/lattice/internal/fault"
	"github.com/lattice-kv/lattice/internal/notify"
)

// MaxAliases is how many a tenant may have. They take memory, and no quota counts them.
const MaxAliases = 1000

// SetAlias points a name at a tree of the same tenant.
func (p *Pipeline) SetAlias(ctx context.Context, alias, target string) error {
	return p.submitChange(ctx, alias, func() (func(), error) {
		a, t := p.trackLocked(alias), p.trackLocked(target)
		switch {
		case a.exists.Load():
			return nil, fmt.Errorf("%w: there is a tree named %q, which an alias would hide", fault.ErrInvalid, alias)
		case len(a.aliases) > 0:
			return nil, fmt.Errorf("%w: alias %q points at %q, which therefore cannot be an alias", fault.ErrInvalid, a.aliases[0].name, alias)
		case t.target.Load() != nil:
			return nil, fmt.Errorf("%w: %q is itself an alias, of %q", fault.ErrInvalid, target, t.target.Load().name)
		case a.tenant != nil && a.target.Load() == nil && a.tenant.aliases >= MaxAliases:
			return nil, fmt.Errorf("%w: tenant %q has %d aliases, which is the limit", fault.ErrTooLarge, a.tenant.name, MaxAliases)
		}
		if old := a.target.Load(); old != nil && old != t && p.feeds.Len(old.id()) > 0 {
			// Their consumers must not take the new tree for more of the old.
			if err := p.ensureLocked(target, t); err != nil {
				return nil, err
			}
			p.feeds.Strand(old.id(), t.id(), p.committer.clock, MaxCursors)
		}
		if a.tenant != nil {
			p.createTenantLocked(a.tenant)
		}
		t.record = p.committer.next
		return p.aliasLocked(a, t), nil
	})
}

// DropAlias removes an alias, if there is one.
func (p *Pipeline) DropAlias(ctx context.Context, alias string) error {
	return p.submitChange(ctx, alias, func() (func(), error) {
		if a := p.trees.byName[alias]; a != nil && a.target.Load() != nil {
			return p.aliasLocked(a, nil), nil
		}
		return nil, nil
	})
}

// Resolve returns the name of the tree that a handle leads to.
func (p *Pipeline) Resolve(h *Handle) string {
	if t := p.trees.find(h); t != nil {
		return t.name
	}
	return h.Name
}

// aliasLocked sequences a name's turning to a tree or, given nil, back to itself.
func (p *Pipeline) aliasLocked(a, target *tree) (enact func()) {
	var value []byte
	if a.record = p.committer.next; target != nil {
		value = []byte(target.name)
	}
	p.note(batch.Settings, aliasKey+a.name, value)
	return func() { p.pointLocked(a, target) }
}

// pointLocked turns a name, and all who are waiting under it.
func (p *Pipeline) pointLocked(a, target *tree) {
	from := a.resolved()
	if tn := a.tenant; tn != nil && from == a && target != nil {
		tn.aliases++
	} else if tn != nil && from != a && target == nil {
		tn.aliases--
	}
	from.aliases = slices.DeleteFunc(from.aliases, func(other *tree) bool { return other == a })
	if a.target.Store(target); target != nil {
		target.aliases = append(target.aliases, a)
	}
	to := a.resolved()
	if to == from {
		return
	}
	p.trees.stirLocked(a)
	p.trees.stirLocked(from)
	p.bounceLocked(from, a.name)
	if from.dismissWaiters(a.name); from.account.Load() != nil {
		p.usage.Wake(from.account.Load())
	}
	if a.turned != nil {
		close(a.turned)
		a.turned = nil
	}
	if before, v := from.verdict.State, &to.verdict; before != v.State {
		p.announceLocked(a, notify.Change{Previous: before, New: v.State, Cause: v.Cause, ObservedAt: time.Now()})
	}
}

// bounceLocked sends back the requests that are queued for a tree under a name or,
// given none, under any.
func (p *Pipeline) bounceLocked(t *tree, name string) {
	waiting := p.control.Waiting(t.lane.Waiting(nil))
	if t.lane.Visited() {
		waiting = waiting[:0]
		for _, ticket := range p.queue.Tickets(nil) {
			waiting = append(waiting, ticket.Write)
		}
	}
	for _, r := range waiting {
		for s := range r.slices() {
			if s.tree == t && (name == "" || s.handle.Name == name) {
				p.queue.Remove(&r.ticket)
				p.answerQueuedLocked(r, errAgain)
				break
			}
		}
	}
}
