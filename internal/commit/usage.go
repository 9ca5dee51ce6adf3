package commit

import (
	"context"
	"time"

	"github.com/lattice-kv/lattice/internal/batch"
	"github.com/lattice-kv/lattice/internal/fault"
	"github.com/lattice-kv/lattice/internal/quota"
	"github.com/lattice-kv/lattice/internal/usage"
)

// A QuotaReport is a subject's usage beside its limits.
type QuotaReport struct {
	Rules *Rules
	Used  [quota.Dimensions]int64
	// Counted says that Used has keys and bytes, if only as upper bounds.
	Counted bool
	QuotaCounts
	Streak *Streak // nil if there is none
}

func (r *QuotaReport) setTally(t quota.Tally, counted bool) {
	r.Used[quota.Keys], r.Used[quota.Bytes], r.Counted = t.Keys, t.Bytes, counted
}

// Usage returns exact figures. If no limit has had them kept, it reads all the keys.
func (p *Pipeline) Usage(ctx context.Context, s Subject) (QuotaReport, error) {
	if p.isStopping() {
		return QuotaReport{}, fault.ErrClosed
	} else if err := ctx.Err(); err != nil {
		return QuotaReport{}, err
	}
	tally, counted, err := p.awaitTally(ctx, s, quota.Exact)
	if err != nil {
		return QuotaReport{}, err
	}
	r, trees := p.describe(s)
	for i := 0; !counted && i < len(trees); i++ {
		if err := p.scanTally(ctx, trees[i], &tally); err != nil {
			return QuotaReport{}, err
		}
	}
	r.setTally(tally, true)
	return r, nil
}

// describe returns all that is known of a subject without counting, and its trees.
func (p *Pipeline) describe(s Subject) (r QuotaReport, trees []batch.TreeID) {
	p.mu.Lock()
	defer p.mu.Unlock()
	r.Rules = p.Rules(s)
	if s.Tree != nil {
		if t := p.trees.find(s.Tree); t != nil && t.used {
			r, trees = p.treeQuotasLocked(t, p.now()), append(trees, t.id())
		}
	} else if tn := p.trees.tenants[s.Tenant]; tn != nil {
		r = p.tenantQuotasLocked(tn)
		for t := range tn.members {
			if t.used {
				trees = append(trees, t.id())
			}
		}
	}
	return r, trees
}

func (p *Pipeline) treeQuotasLocked(t *tree, now time.Duration) QuotaReport {
	r := QuotaReport{Rules: t.rules.Load(), QuotaCounts: t.quotaCounts.read(), Streak: t.quotaCounts.streak.read(now)}
	if a := t.account.Load(); a != nil {
		r.setTally(p.usage.Peek(a.Scope()))
	}
	return r
}

func (p *Pipeline) tenantQuotasLocked(tn *tenant) QuotaReport {
	r := QuotaReport{Rules: tn.rules.Load(), QuotaCounts: tn.quotaCounts.read(), Streak: tn.quotaCounts.streak.read(p.now())}
	r.setTally(p.usage.Peek(&tn.scope))
	oldest, _ := p.cfg.Store.Arenas()
	r.Used[quota.Memory], r.Used[quota.Trees] = tn.memory.queued+tn.memory.since(oldest), tn.trees
	tn.pacing.Lock()
	defer tn.pacing.Unlock()
	tn.rates.Drain(&r.Rules.Limits, p.now())
	for _, d := range []quota.Dimension{quota.OpsPerSecond, quota.BytesPerSecond} {
		r.Used[d] = tn.rates.Used(&r.Rules.Limits, d)
	}
	return r
}

// awaitTally returns a subject's keys and bytes with some certainty, if they are kept.
func (p *Pipeline) awaitTally(ctx context.Context, s Subject, need quota.Certainty) (_ quota.Tally, counted bool, _ error) {
	for {
		scope := p.scopeOf(s)
		if scope == nil {
			return quota.Tally{}, false, nil
		}
		tally, progress, counted := p.usage.Count(scope, need)
		if progress == nil {
			return tally, counted, nil
		}
		if err := wait(ctx, p.stopping, progress.Made); err != nil {
			return tally, counted, err
		}
		if progress.Err != nil {
			return tally, counted, progress.Err
		}
	}
}

func (p *Pipeline) scopeOf(s Subject) *usage.Scope {
	if s.Tree == nil {
		if tn := p.trees.lookupTenant(s.Tenant); tn != nil {
			return &tn.scope
		}
	} else if t := p.trees.find(s.Tree); t != nil {
		if a := t.account.Load(); a != nil {
			return a.Scope()
		}
	}
	return nil
}

func (p *Pipeline) scanTally(ctx context.Context, tree batch.TreeID, tally *quota.Tally) error {
	now := p.cfg.Store.Clock().Now()
	return usage.Scan(ctx, p.cfg.Store, tree, func(f batch.Footprint) { *tally = tally.Plus(usage.TallyOf(f, +1, now)) })
}
