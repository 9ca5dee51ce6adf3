package commit

import (
	"sync/atomic"
	"time"

	"github.com/lattice-kv/lattice/internal/fault"
	"github.com/lattice-kv/lattice/internal/quota"
)

// Rules is the durable settings of a tree or a tenant. It is stored as it is laid out,
// and is immutable once it is in force.
type Rules struct {
	quota.Limits
	DefaultTTL time.Duration // of a tree
	Paused     bool          // of a tenant
}

var noRules = Rules{Limits: quota.None()}

// An Excess is a request turned away by a limit. It has the fields of
// lattice.QuotaExceededError, which documents them.
type Excess struct {
	Tree, Tenant              string
	Dimension                 quota.Dimension
	Current, Requested, Limit int64
	RetryAfter                time.Duration
}

func (*Excess) Error() string { return fault.ErrQuotaExceeded.Error() }

// QuotaCounts is how many requests each dimension has refused since Open, and how many
// its advisory limit would have.
type QuotaCounts struct {
	Refused, WouldRefuse [quota.Dimensions]int64
	Paused               int64 // refused by a pause
}

type quotaCounters struct {
	refused, wouldRefuse [quota.Dimensions]atomic.Int64
	paused               atomic.Int64
	streak               streak
}

func (c *quotaCounters) read() (counts QuotaCounts) {
	for d := range quota.Dimensions {
		counts.Refused[d], counts.WouldRefuse[d] = c.refused[d].Load(), c.wouldRefuse[d].Load()
	}
	counts.Paused = c.paused.Load()
	return counts
}

func (c *quotaCounters) reset() {
	for d := range quota.Dimensions {
		c.refused[d].Store(0)
		c.wouldRefuse[d].Store(0)
	}
	c.paused.Store(0)
	c.streak.end()
}

// A caller is who makes a request, as far as limits are concerned.
type caller struct {
	name   string  // that it knows the tree by
	tree   *tree   // nil if there is none
	tenant *tenant // likewise
}

// count counts a request with its tenant, and with its tree. That of a tree that does
// not exist, and may soon be forgotten, is counted among the strays.
func (p *Pipeline) count(c caller, add func(*quotaCounters)) {
	known := c.tenant != nil && c.tenant.exists.Load()
	if known {
		add(&c.tenant.quotaCounts)
	}
	switch {
	case c.tree != nil && c.tree.exists.Load():
		add(&c.tree.quotaCounts)
	case known:
		add(&c.tenant.strays)
	default:
		add(&p.trees.unnamed.quotaCounts)
	}
}

// exceeded counts and explains a refusal.
func (p *Pipeline) exceeded(c caller, b quota.Breach) error {
	p.count(c, func(n *quotaCounters) { n.refused[b.Dimension].Add(1) })
	e := &Excess{Tree: c.name, Dimension: b.Dimension, Current: b.Current, Requested: b.Requested, Limit: b.Limit}
	if b.OfTenant {
		e.Tenant = TenantOf(c.name)
	}
	if b.OfTenant && c.tenant != nil {
		c.tenant.quotaCounts.streak.extend(b.Dimension, p.now())
	} else if !b.OfTenant && c.tree != nil {
		c.tree.quotaCounts.streak.extend(b.Dimension, p.now())
	}
	if b.RetryAfter > 0 { // It is never too soon.
		e.RetryAfter = b.RetryAfter + jitter(min(b.RetryAfter/4, time.Second)+time.Millisecond)
	}
	return e
}

// advised counts a request that has passed some advisory limits.
func (p *Pipeline) advised(c caller, passed quota.Set) {
	for d := quota.Dimension(0); passed>>d != 0; d++ {
		if passed.Has(d) {
			p.count(c, func(n *quotaCounters) { n.wouldRefuse[d].Add(1) })
		}
	}
}
