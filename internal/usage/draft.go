package usage

import (
	"strings"

	"github.com/lattice-kv/lattice/internal/batch"
	"github.com/lattice-kv/lattice/internal/quota"
	"github.com/lattice-kv/lattice/internal/recent"
)

// A Draft is what one group does to the accounts. It belongs to the store's writer,
// whose ops go through it. Nobody else sees any of it until Publish.
//
// It judges against a copy of the standings, as of one time. What the settler finds
// meanwhile can only lower them, and finds nothing if they were exact.
type Draft struct {
	book    *Book
	now     int64
	pages   map[batch.TreeID]*page
	tenants map[*Scope]*quota.Standing
	spare   []*page
	seen    int // how many of the active arena's records have been counted
}

// A page is what a group does to one account.
type page struct {
	account *Account
	tree    quota.Standing
	tenant  *quota.Standing

	emptied bool // all that follows is since then
	change  change
	owed    []recent.Ref
	jobs    []*job
}

// NewDraft returns an empty draft.
func (b *Book) NewDraft() *Draft {
	return &Draft{book: b, pages: map[batch.TreeID]*page{}, tenants: map[*Scope]*quota.Standing{}}
}

// Empty reports whether the group concerns no account.
func (d *Draft) Empty() bool { return len(d.pages) == 0 }

// Include says that the group may write to an account's tree, and has not yet.
func (d *Draft) Include(a *Account) {
	if d.pages[a.tree] != nil {
		return
	}
	if d.Empty() {
		d.seen, d.now = d.book.cfg.Store.Records(), d.book.clock.Now()
	}
	var p *page
	if n := len(d.spare) - 1; n >= 0 {
		p, d.spare = d.spare[n], d.spare[:n]
	} else {
		p = new(page)
	}
	p.account, p.tenant, p.change.now, d.pages[a.tree] = a, new(quota.Standing), d.now, p
}

// Begin copies the standings of the accounts that have been included.
func (d *Draft) Begin() {
	if d.Empty() {
		return
	}
	d.book.mu.Lock()
	defer d.book.mu.Unlock()
	d.now = d.book.clock.Now()
	for _, p := range d.pages {
		p.tree, *p.tenant = p.account.standings(d.now)
		p.change.now = d.now
		if s := p.account.tenant; s != nil && d.tenants[s] == nil {
			d.tenants[s] = p.tenant
		} else if s != nil {
			p.tenant = d.tenants[s]
		}
	}
}

// Update brings a write's plan up to date with all that has been applied. It then
// holds until some other write to its tree is.
func (d *Draft) Update(tree batch.TreeID, w *Write) {
	if w.Planned() {
		w.updatePlan(tree, d.book.cfg.Store.Peek())
	}
}

// Judge judges a write against everything before it.
func (d *Draft) Judge(tree batch.TreeID, w *Write) quota.Verdict {
	if p := d.pages[tree]; p != nil {
		return w.judge(byPlan, &p.tree, p.tenant, d.now)
	}
	return quota.Verdict{}
}

// Admit says that a write will be applied. If it has no plan, the standings are only bounds
// for the rest of the group.
func (d *Draft) Admit(tree batch.TreeID, w *Write) {
	if p := d.pages[tree]; p != nil {
		p.raise(byPlan(w, d.now))
	}
}

// Follow counts a write by its plan. Nothing else may have been applied since Count.
func (d *Draft) Follow(tree batch.TreeID, w *Write) {
	if p := d.pages[tree]; p != nil {
		w.each(p.change.count)
		d.seen = d.book.cfg.Store.Records()
	}
}

func (p *page) raise(by quota.Tally, c quota.Certainty) {
	for _, s := range [...]*quota.Standing{&p.tree, p.tenant} {
		s.Used, s.Certainty = s.Used.Plus(by), min(s.Certainty, c)
	}
}

// Apply applies an op to the store.
func (d *Draft) Apply(op *batch.Op, clock uint64) {
	if op.Kind == batch.DeleteRange && d.pages[op.Tree] != nil {
		d.deleteRange(d.pages[op.Tree], op)
	}
	d.book.cfg.Store.Apply(op, clock)
}

func (d *Draft) deleteRange(p *page, op *batch.Op) {
	d.Count()
	if op.Key == "" && len(op.Value) == 0 {
		p.emptied, p.change.tally, p.owed, p.jobs = true, quota.Tally{}, p.owed[:0], nil
		clear(p.change.lots)
		return
	}
	p.jobs = append(p.jobs, &job{moment: d.book.cfg.Store.Applied(), from: strings.Clone(op.Key), to: string(op.Value), sign: -1})
}

// Count counts the records that have been applied since it last did.
func (d *Draft) Count() {
	s := d.book.cfg.Store
	if d.Empty() || d.seen == s.Records() {
		return
	}
	var p *page
	for w := range s.Peek().Since(d.seen) {
		if tree := batch.TreeOf(w.Key); p == nil || p.account.tree != tree {
			if p = d.pages[tree]; p == nil {
				continue
			}
		}
		if p.change.count(batch.FootprintOf(w.Key, w.Value), +1); w.Known {
			p.change.count(batch.FootprintOf(w.Key, w.Old), -1)
		} else {
			p.owed = append(p.owed, w.Ref)
		}
	}
	d.seen = s.Records()
}

// Publish shows readers the group, and in the same step changes the accounts.
func (d *Draft) Publish() {
	b := d.book
	if d.Empty() {
		b.cfg.Store.Publish()
		return
	}
	d.Count()
	b.cfg.Store.Date(d.now)
	b.mu.Lock()
	b.cfg.Store.Publish()
	for _, p := range d.pages {
		b.postLocked(p)
	}
	b.mu.Unlock()

	for _, p := range d.pages {
		if len(d.spare) < maxSparePages && cap(p.owed)+len(p.change.lots) < maxSpareSize {
			clear(p.change.lots)
			*p = page{owed: p.owed[:0], change: change{lots: p.change.lots}}
			d.spare = append(d.spare, p)
		}
	}
	clear(d.pages)
	clear(d.tenants)
}

const maxSparePages, maxSpareSize = 64, 16 << 10

func (b *Book) postLocked(p *page) {
	a := p.account
	if p.emptied {
		b.resetLocked(a)
		a.wake(nil)
	}
	a.active.add(&p.change, a.time, b.nodes)
	a.active.owed = append(a.active.owed, p.owed...)
	for _, j := range p.jobs {
		if len(a.jobs) < maxJobsPerTree && len(b.settler.jobs) < maxJobs {
			b.beginJobLocked(a, j)
		} else {
			a.loose = true
		}
	}
	b.touchLocked(a)
	a.refresh()
}
