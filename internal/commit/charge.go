package commit

import (
	"context"
	"fmt"
	"time"

	"github.com/lattice-kv/lattice/internal/fault"
	"github.com/lattice-kv/lattice/internal/quota"
)

// ErrDivide tells the caller of a Divisible write that it must be made in parts.
var ErrDivide = fmt.Errorf("%w: the batch is more than its tenant may write at once", fault.ErrTooLarge)

// A charge is what a queued write holds of its tenant's rates and memory.
type charge struct {
	load
	held    bool
	paced   bool
	advised quota.Set
}

// screenLocked refuses a tenant's write that could not pass, before anything is kept
// for the name of its tree. The tree and the tenant may be nil.
func (p *Pipeline) screenLocked(w *Write, l load, c caller) error {
	rules, trees := p.trees.defaults.Load(), int64(0)
	if c.tenant != nil {
		rules, trees = c.tenant.rules.Load(), c.tenant.trees
	}
	limits := &rules.Enforced
	switch {
	case rules.Paused:
		p.count(c, func(n *quotaCounters) { n.paused.Add(1) })
		return fmt.Errorf("%w: tenant %q takes no writes until it is resumed", fault.ErrPaused, TenantOf(c.name))
	case w.Divisible && (int64(l.ops) > limits[quota.OpsPerSecond] || l.size() > min(limits[quota.BytesPerSecond], limits[quota.Memory])):
		return ErrDivide
	// No wait gets past a rate of zero, so it comes before the limits that say to retry.
	case limits[quota.OpsPerSecond] == 0:
		return p.exceeded(c, quota.Breach{OfTenant: true, Dimension: quota.OpsPerSecond, Requested: int64(l.ops)})
	case limits[quota.BytesPerSecond] == 0 && l.size() > 0:
		return p.exceeded(c, quota.Breach{OfTenant: true, Dimension: quota.BytesPerSecond, Requested: l.size()})
	case l.grows && l.size() > limits[quota.Memory]:
		p.count(c, func(n *quotaCounters) { n.refused[quota.Memory].Add(1) })
		return fmt.Errorf("%w: a batch has %d bytes, and the memory limit of tenant %q is %d",
			fault.ErrTooLarge, l.size(), TenantOf(c.name), limits[quota.Memory])
	// While a group is in flight, only the committer knows what is left.
	case w.Effect == Creates && (c.tree == nil || !c.tree.exists.Load()) && trees >= limits[quota.Trees] && (c.tenant == nil || !p.aloftLocked(c.tenant.record)):
		return p.exceeded(c, quota.Breach{OfTenant: true, Dimension: quota.Trees, Current: trees, Requested: 1, Limit: limits[quota.Trees]})
	}
	return nil
}

// chargeLocked holds a write's share of its tenant's memory and rates, or refuses it.
func (p *Pipeline) chargeLocked(r *request, l load, now time.Duration) error {
	tn := r.tree.tenant
	if tn == nil || r.write.control() {
		return nil
	}
	var v quota.Verdict
	rules := tn.rules.Load()
	if rules.Has(quota.Memory) && l.grows {
		oldest, active := p.cfg.Store.Arenas()
		v.Weigh(&rules.Limits, true, quota.Memory, tn.memory.queued+tn.memory.since(oldest), l.size(), quota.Exact)
		if v.Refused {
			v.Breach.RetryAfter = p.drain(active) + markerDelay // An idle committer looks only that often.
			return p.exceeded(r.caller(), v.Breach)
		}
	}
	if rules.Paced() {
		paced := tn.pace(l.rates(), now)
		if v.Advised |= paced.Advised; paced.Refused {
			return p.exceeded(r.caller(), paced.Breach)
		}
	}
	tn.memory.queued += l.size()
	r.charge = charge{load: l, held: true, paced: rules.Paced(), advised: v.Advised}
	return nil
}

// refundLocked gives back the charge of a write that will not be made.
func (p *Pipeline) refundLocked(r *request) {
	if !r.charge.held {
		return
	}
	tn := r.tree.tenant
	if tn.memory.queued -= r.charge.size(); r.charge.paced {
		tn.pacing.Lock()
		tn.rates.Refund(&tn.rules.Load().Limits, r.charge.rates(), r.charge.advised)
		tn.pacing.Unlock()
	}
	r.charge = charge{}
}

// spendLocked makes the charge of a write that has been sequenced final.
func (p *Pipeline) spendLocked(r *request) {
	if r.charge.held {
		_, active := p.cfg.Store.Arenas()
		m := &r.tree.tenant.memory
		m.queued -= r.charge.size()
		m.add(active, r.charge.size())
		r.charge = charge{}
	}
}

// ChargeRead charges a read of some ops to the rate of its tree's tenant.
func (p *Pipeline) ChargeRead(h *Handle, ops int) error {
	if h.tenant == "" {
		return nil
	}
	c := p.trees.caller(h)
	if c.tenant == nil || !c.tenant.rules.Load().Has(quota.OpsPerSecond) {
		return nil
	}
	v := c.tenant.pace(quota.Charge{int64(ops)}, p.now())
	if v.Refused {
		return p.exceeded(c, v.Breach)
	}
	p.advised(c, v.Advised)
	return nil
}

// Afford refuses a write of some ops that its tenant's rate has no room for, before anything is
// read for it. It charges nothing.
func (p *Pipeline) Afford(h *Handle, ops int) error {
	if h.tenant == "" {
		return nil
	}
	c := p.trees.caller(h)
	if c.tenant == nil || !c.tenant.rules.Load().Has(quota.OpsPerSecond) || c.tenant.rules.Load().Paused {
		return nil
	}
	c.tenant.pacing.Lock()
	v := c.tenant.rates.Judge(&c.tenant.rules.Load().Limits, quota.Charge{int64(ops)}, p.now())
	if c.tenant.pacing.Unlock(); v.Refused {
		return p.exceeded(c, v.Breach)
	}
	return nil
}

// ChargePage is ChargeRead for a later page of a scan. It waits if that can help,
// since a refusal would waste what has been read.
func (p *Pipeline) ChargePage(ctx context.Context, h *Handle) error {
	for h.tenant != "" {
		c := p.trees.caller(h)
		if c.tenant == nil || !c.tenant.rules.Load().Has(quota.OpsPerSecond) {
			break
		}
		switch v := c.tenant.pace(quota.Charge{1}, p.now()); {
		case !v.Refused:
			p.advised(c, v.Advised)
			return nil
		case v.Breach.RetryAfter == 0:
			return p.exceeded(c, v.Breach)
		default:
			// The limit may be raised meanwhile.
			if err := p.Sleep(ctx, min(v.Breach.RetryAfter, time.Second)); err != nil {
				return err
			}
		}
	}
	return nil
}
