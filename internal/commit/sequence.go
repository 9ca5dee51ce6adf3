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
	id      uint64       // of a final part, the batch's version
	first   wal.Position // the record in which the batch begins
	settled bool         // its turn has come
}

// inTurn reports whether the part must be judged against the arena itself, and so only
// once all before it have been applied.
func (pt *part) inTurn() bool {
	for s := range pt.Write.slices() {
		if s.write.Terms != nil || s.usage.Planned() {
			return true
		}
	}
	return false
}

// takeLocked takes the next group from the queue, and returns its cost. From here on
// its whole writes cannot be cancelled.
func (p *Pipeline) takeLocked(room int64, now time.Duration) (cost int64) {
	c := &p.committer
	c.shares = p.queue.Take(c.shares[:0], p.groupSize(), room, now)
	c.begin(now)
	for _, share := range c.shares {
		r, t := share.Write, share.Write.tree
		cost, c.parts = cost+share.Cost, append(c.parts, part{Share: share, id: c.tickFor(r), first: c.next})
		r.taken = true
		first, begun := p.flight.fragmented[r]
		if r.reportsFlush = t.record != c.next; begun {
			c.parts[len(c.parts)-1].first = first
		}
		for s := range r.slices() {
			p.includeLocked(s, begun)
		}
		if !share.Final {
			p.flight.fragmented[r], r.call.Since = c.parts[len(c.parts)-1].first, now
			continue
		}
		delete(p.flight.fragmented, r)
		r.stage, r.slot, r.receipt.Queued = sequenced, len(p.flight.callers), max(now-r.call.Arrived, 0)
		p.signal.totals.turns++
		p.signal.totals.queueWait += r.receipt.Queued
		if p.flight.callers = append(p.flight.callers, r); t.policy != p.cfg.Policy {
			p.alarm.setLocked(now+t.policy.Signal.DispatchTimeout, now)
		}
	}
	c.draft.Begin()
	return cost
}

// includeLocked makes a slice's tree one of the group's.
func (p *Pipeline) includeLocked(s *request, begun bool) {
	c, t := &p.committer, s.tree
	if t.record = c.next; !begun {
		if s.ttl = cmp.Or(s.write.TTL, t.rules.Load().DefaultTTL); s.write.Effect == Creates && (s.ttl != 0 || s.write.HasTTLs) {
			s.born = p.born()
		}
	}
	if !s.write.control() && t.counted() {
		if t.account.Load() == nil {
			p.meterLocked(t)
		}
		c.draft.Include(t.account.Load())
	}
}

// born returns when the group's TTLs begin to run.
func (p *Pipeline) born() int64 {
	c, clock := &p.committer, p.cfg.Store.Clock()
	if !c.timed {
		clock.Use()
		c.timed, c.born = true, max(clock.Now(), 1)
	}
	return c.born
}

// decideLocked sequences the group's parts, as far as the next that must wait its turn. After
// the last it ends the group.
func (p *Pipeline) decideLocked() {
	c := &p.committer
	for ; c.decided < len(c.parts); c.decided++ {
		if pt := &c.parts[c.decided]; !pt.settled && pt.inTurn() {
			return
		} else if pt.Final {
			p.judge(pt.Write)
			p.sequenceLocked(pt)
		}
	}
	if r := c.changing; r != nil {
		if c.enact, r.result = r.write.change(); r.result == nil {
			p.rememberLocked(r)
		}
	}
	c.notes = append(c.notes, p.feeds.Notes()...)
	if clock := p.cfg.Store.Clock(); c.timed || clock.InUse() && (!c.draft.Empty() || clock.Outdates(c.stamp)) {
		p.noteStamp()
	}
	if len(c.notes) > 0 {
		c.notesID = c.tick()
	}
}

// judge has the caps on keys and bytes judge each slice of a write.
func (p *Pipeline) judge(r *request) {
	c := &p.committer
	c.verdicts = c.verdicts[:0]
	for s := range r.slices() {
		var v quota.Verdict
		if !c.draft.Empty() && !r.write.control() && r.verdict == nil {
			v = c.draft.Judge(s.tree.id(), &s.usage)
		}
		c.verdicts = append(c.verdicts, v)
	}
}

// sequenceLocked gives a write that has just been judged its place in history, or else a
// result that says why not.
func (p *Pipeline) sequenceLocked(pt *part) {
	c, r := &p.committer, pt.Write
	if r.write.change != nil {
		c.changing = r
		return
	}
	if r.result = p.objectLocked(r); r.result == nil && r.write.cursor != nil {
		r.result = p.sequenceCursorLocked(r.tree, r.write.cursor, pt.id, c.began)
		p.trees.stirLocked(r.tree)
	}
	if r.result != nil {
		p.refundLocked(r)
		return
	}
	c.verdicts[0].Advised |= r.charge.advised
	for i, s := 0, r; s != nil; i, s = i+1, s.next {
		p.acceptLocked(pt, s)
		p.advised(s.caller(), c.verdicts[i].Advised)
	}
	if r.tree.exists.Load() {
		r.receipt.Tree = r.tree.name
	}
	if r.onlyRead = !r.writes() && r.write.Claim == nil; r.onlyRead {
		p.refundLocked(r)
	}
	p.rememberLocked(r)
	p.spendLocked(r)
}

// objectLocked returns why a write cannot be sequenced, or nil.
func (p *Pipeline) objectLocked(r *request) (objection error) {
	if r.verdict != nil {
		r.onlyRead = r.verdict != errAgain //nolint:errorlint // It is never wrapped.
		return r.verdict
	}
	var created int64
	for i, s := 0, r; s != nil; i, s = i+1, s.next {
		v := &p.committer.verdicts[i]
		if s.creates() {
			s.tree.weighCreation(v, created)
			created++
		}
		if v.Refused {
			return p.exceeded(s.caller(), v.Breach)
		}
		if v.Undecided(s.usage.Lenient) {
			objection, s.usage.Doubted = errAgain, true
		}
	}
	return objection
}

func (r *request) creates() bool {
	return r.write.Effect == Creates && !r.idle && !r.tree.exists.Load()
}

func (r *request) createsAny() bool { return r != nil && (r.creates() || r.next.createsAny()) }

// acceptLocked sequences one slice.
func (p *Pipeline) acceptLocked(pt *part, s *request) {
	c, t := &p.committer, s.tree
	if s.write.cursor == nil && !s.idle {
		t.counts.Accepted++
		t.change(c.next)
		pt.Write.receipt.Clock = pt.id
		p.writers.wrote(p.nagging(s.caller()), c.began)
		if p.feeds.Wrote(t.id(), pt.first, pt.id, c.began); !c.draft.Empty() {
			c.draft.Admit(t.id(), &s.usage)
		}
	}
	if s.creates() {
		p.createLocked(t)
	}
}

// weighCreation adds to a verdict what the tenant's limits say of one more tree, after some others.
func (t *tree) weighCreation(v *quota.Verdict, others int64) {
	if t.tenant != nil {
		v.Weigh(&t.tenant.rules.Load().Limits, true, quota.Trees, t.tenant.trees, others+1, quota.Exact)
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
