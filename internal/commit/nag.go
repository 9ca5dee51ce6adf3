package commit

import (
	"context"
	"time"

	"github.com/lattice-kv/lattice/internal/quota"
)

// neighbourly is for how long after a write others' refusals may be drawn out for its sake.
const neighbourly = time.Second

// writers knows when anybody but one party last wrote. A party is known by its nagging.
type writers struct {
	last                   *quota.Nagging
	lastUntil, othersUntil time.Duration
}

func (w *writers) wrote(party *quota.Nagging, now time.Duration) {
	if party != w.last {
		w.last, w.othersUntil = party, w.lastUntil
	}
	w.lastUntil = now + neighbourly
}

func (w *writers) anyBut(party *quota.Nagging, now time.Duration) bool {
	return now < w.othersUntil || party != w.last && now < w.lastUntil
}

// nagging returns that of the caller's tenant, or else of its tree.
func (p *Pipeline) nagging(c caller) *quota.Nagging {
	switch {
	case c.tenant != nil:
		return &c.tenant.nagging
	case c.tree != nil:
		return &c.tree.nagging
	}
	return &p.trees.unnamed.nagging
}

// slowNagger draws out a refusal by a limit, if it is one of very many and others are writing.
func (p *Pipeline) slowNagger(ctx context.Context, h *Handle, now time.Duration) {
	party := p.nagging(p.trees.caller(h))
	p.mu.Lock()
	slow := party.Refused(now) && p.writers.anyBut(party, now)
	p.mu.Unlock()
	if slow {
		_ = p.Sleep(ctx, quota.NagDelay) // The refusal stands either way.
	}
}
