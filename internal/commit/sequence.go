package commit

import (
	"cmp"
	"errors"
	"time"

	"github.com/lattice-kv/lattice/internal/admit"
	"github.com/lattice-kv/lattice/internal/batch"
	"github.com/lattice-kv/lattice/internal/quota"
	"github.com/lattice-kv/lattice/wal"
)

// errAgain sends a request back to its caller, to be vetted and queued afresh.
var errAgain = errors.New("the write must be submitted again")

// A part is a write, or a fragment of one, in the group.
type part struct {
	admit.Share[*request]
	id    uint64       // of a final part, the batch's version
	first wal.Position // the record in which the batch begins
}

// planned reports whether the part must be judged against the arena itself, and so only
// once all before it have been applied.
func (pt *part) planned() bool { return pt.Write.usage.Planned() }

// takeLocked takes the next group from the queue, and returns its cost. From here on
// its whole writes cannot be cancelled.
func (p *Pipeline) takeLocked(room int64, now time.Duration) (cost int64) {
	c := &p.committer
	c.shares = p.queue.Take(c.shares[:0], p.groupSize(), room, now)
	c.begin(now)
	for _, share := range c.shares {
		r, t := share.Write, share.Write.tree
		cost, c.parts = cost+share.Cost, append(c.parts, part{share, c.tick(), c.next})
		if first, begun := p.flight.fragmented[r]; begun {
			c.parts[len(c.parts)-1].first = first
		} else {
			p.startTTLs(r)
		}
		if !r.write.control() && t.counted() {
			if t.account.Load() == nil {
				p.meterLocked(t)
			}
			c.draft.Include(t.account.Load())
		}
		if r.reportsFlush, t.record = t.record != c.next, c.next; !share.Final {
			p.flight.fragmented[r], r.call.Since = c.parts[len(c.parts)-1].first, now
			continue
		}
		delete(p.flight.fragmented, r)
		r.stage, r.slot, r.receipt.Queued = sequenced, len(p.flight.callers), max(now-r.call.Arrived, 0)
		if p.flight.callers = append(p.flight.callers, r); t.policy != p.cfg.Policy {
			p.alarm.setLocked(now+t.policy.Signal.DispatchTimeout, now)
		}
	}
	c.draft.Begin()
	return cost
}

func (p *Pipeline) startTTLs(r *request) {
	c, clock := &p.committer, p.cfg.Store.Clock()
	if r.ttl = cmp.Or(r.write.TTL, r.tree.rules.Load().DefaultTTL); r.write.Effect == Creates && (r.ttl != 0 || r.write.HasTTLs) {
		if !c.timed {
			clock.Use()
			c.timed, c.born = true, max(clock.Now(), 1)
		}
		r.born = c.born
	}
}

// decideLocked sequences the group's parts, as far as the next that is planned. After
// the last it ends the group.
func (p *Pipeline) decideLocked() {
	c := &p.committer
	for ; c.decided < len(c.parts); c.decided++ {
		if pt := &c.parts[c.decided]; pt.planned() {
			return
		} else if pt.Final {
			p.sequenceLocked(pt, p.judge(pt.Write))
		}
	}
	if r := c.changing; r != nil {
		c.enact, r.result = r.write.change()
	}
	c.notes = append(c.notes, p.feeds.Notes()...)
	if clock := p.cfg.Store.Clock(); c.timed || clock.InUse() && (!c.draft.Empty() || clock.Outdates(c.stamp)) {
		p.noteStamp()
	}
	if len(c.notes) > 0 {
		c.notesID = c.tick()
	}
}

func (p *Pipeline) judge(r *request) quota.Verdict {
	if d := p.committer.draft; !d.Empty() && !r.write.control() {
		return d.Judge(r.tree.id(), &r.usage)
	}
	return quota.Verdict{}
}

// sequenceLocked gives a write its place in history, or else a result that says why not.
// The verdict is that of the caps on keys and bytes.
func (p *Pipeline) sequenceLocked(pt *part, v quota.Verdict) {
	c, r, t := &p.committer, pt.Write, pt.Write.tree
	if r.write.change != nil {
		c.changing = r
		return
	}
	creates := r.write.Effect == Creates && !t.exists.Load()
	if creates {
		t.weighCreation(&v)
	}
	switch {
	case v.Refused:
		r.result = p.exceeded(r.caller(), v.Breach)
	case v.Undecided(r.usage.Lenient):
		r.result, r.usage.Doubted = errAgain, true
	case r.write.cursor != nil:
		r.result = p.sequenceCursorLocked(t, r.write.cursor, pt.id, c.began)
		p.trees.stirLocked(t)
	default:
		t.counts.Accepted++
		p.writers.wrote(p.nagging(r.caller()), c.began)
		if p.feeds.Wrote(t.id(), pt.first, pt.id, c.began); !c.draft.Empty() && !pt.planned() {
			c.draft.Admit(t.id(), &r.usage)
		}
	}
	if r.result != nil {
		p.refundLocked(r)
		return
	}
	if creates {
		p.createLocked(t)
	}
	if t.exists.Load() {
		r.receipt.Tree = t.name
	}
	p.advised(r.caller(), v.Advised|r.charge.advised)
	p.spendLocked(r)
}

// weighCreation adds to a verdict what the tenant's limits say of one more tree.
func (t *tree) weighCreation(v *quota.Verdict) {
	if t.tenant != nil {
		v.Weigh(&t.tenant.rules.Load().Limits, true, quota.Trees, t.tenant.trees, 1, quota.Exact)
	}
}

// createLocked sequences the creation of a tree that has an id, and of its tenant.
func (p *Pipeline) createLocked(t *tree) {
	p.note(batch.Catalog, t.name, t.id().AppendKey(nil, ""))
	if t.account.Load() == nil {
		p.meterLocked(t) // It is still known to be empty.
	}
	t.exists.Store(true)
	if t.used = true; t.tenant != nil {
		p.createTenantLocked(t.tenant)
		t.tenant.trees++
	}
}

// createTenantLocked sequences a tenant's creation, unless it exists. It keeps the
// default rules that it has now.
func (p *Pipeline) createTenantLocked(tn *tenant) {
	if tn.record = p.committer.next; !tn.exists.Swap(true) {
		p.noteRules(tenantKey+tn.name, tn.rules.Load())
	}
}

// note has the group set a key of a reserved tree or, given no value, delete it.
func (p *Pipeline) note(tree batch.TreeID, key string, value []byte) {
	op := batch.Op{Kind: batch.Set, Tree: tree, Key: key, Value: value}
	if value == nil {
		op.Kind = batch.Delete
	}
	p.committer.notes = append(p.committer.notes, op)
}
