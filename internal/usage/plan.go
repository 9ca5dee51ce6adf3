package usage

import (
	"slices"
	"strings"

	"github.com/lattice-kv/lattice/internal/batch"
	"github.com/lattice-kv/lattice/internal/quota"
	"github.com/lattice-kv/lattice/internal/store"
)

// A Write is a batch that is to be judged, or one tree's slice of it.
type Write struct {
	Ops batch.Ops
	// Account is its tree's, when it is vetted.
	Account *Account
	// Next is the batch's next slice. Its tenant's limits judge them all together, with the
	// first. The others have Follows set.
	Next    *Write
	Follows bool
	// Gross is the most that it can add: every key new, and nothing replaced.
	Gross quota.Tally
	// DeletesRange says that this is its one op.
	DeletesRange bool
	// Doubted says that its Gross has proved not to be enough to go by.
	Doubted bool
	// Lenient says that it may not be held up for an advisory limit's sake.
	Lenient bool

	// plan is kept apart, since most writes have none and all pay for their size.
	plan *plan
}

// Emptied returns a zero Write that reuses some of the memory of this one.
func (w *Write) Emptied() Write {
	if w.plan != nil {
		*w.plan = plan{}
	}
	return Write{plan: w.plan}
}

// Planned reports whether its caller has looked up what it replaces.
func (w *Write) Planned() bool { return w.plan != nil && w.plan.arena != 0 }

func (w *Write) dropPlan() {
	if w.plan != nil {
		w.plan.arena = 0
	}
}

// A plan is what each key of a batch held at some moment. From the arenas alone, the
// committer can bring it up to date.
type plan struct {
	tree  batch.TreeID
	arena uint64 // the active one at that moment; zero if there is no plan
	steps []step // in key order
	// net is what it came to at some time, unless that is zero.
	net    quota.Tally
	netAt  int64
	one    [1]step
	reader batch.Reader
	key    [48]byte // room for most stored keys
}

type step struct {
	op      int // the last of the batch with its key
	key     string
	old     batch.Footprint
	skipped bool // when the plan was made
	known   bool // old has been found
}

// beginPlan lists a batch's keys, with what the arenas know of them at a moment. It
// reports whether that is all.
func (w *Write) beginPlan(tree batch.TreeID, m store.Moment) (whole bool) {
	if w.plan == nil {
		w.plan = new(plan)
	}
	p := w.plan
	if p.tree, p.arena = tree, 0; w.Ops.Len() > 1 {
		p.steps = p.lastOfEachKey(w.Ops)
	} else {
		p.steps, p.one[0] = p.one[:], step{key: p.reader.At(w.Ops, 0).Key}
	}
	return p.readArenas(m)
}

func (p *plan) readArenas(m store.Moment) (whole bool) {
	key, whole := p.key[:], true
	p.netAt = 0
	for i := range p.steps {
		step := &p.steps[i]
		key = p.tree.AppendKey(key[:0], step.key)
		if f, known := m.Footprint(key); known {
			step.old, step.known = f, true
		}
		whole = whole && step.known
	}
	return whole
}

// readTables finds the rest, unless the moment has gone too far into the past.
func (p *plan) readTables(s *store.Store, m store.Moment) (whole bool, _ error) {
	key := p.tree.AppendKey(p.key[:0], p.steps[0].key)
	probe, err := s.NewProbe(key)
	if err != nil {
		return false, err
	}
	defer probe.Close()
	if _, active := s.Arenas(); active != m.Arena {
		return false, nil // The probe may see later writes.
	}
	for i := 0; i < len(p.steps) && err == nil; i++ {
		if step := &p.steps[i]; !step.known {
			key = p.tree.AppendKey(key[:0], step.key)
			step.old, err = probe.Footprint(key)
			step.known = true
		}
	}
	return err == nil, err
}

func (p *plan) lastOfEachKey(ops batch.Ops) []step {
	steps := make([]step, ops.Len())
	for i := range steps {
		op := p.reader.At(ops, i)
		steps[i] = step{op: i, key: op.Key, skipped: op.Kind == batch.Skip}
	}
	rank := func(s step) int { // An op that is skipped stands for its key only if all are.
		if s.skipped {
			return s.op - len(steps)
		}
		return s.op
	}
	slices.SortFunc(steps, func(a, b step) int {
		if a.key != b.key {
			return strings.Compare(a.key, b.key)
		}
		return rank(b) - rank(a)
	})
	return slices.CompactFunc(steps, func(a, b step) bool { return a.key == b.key })
}

// updatePlan brings the plan up to a later moment, or else drops it.
func (w *Write) updatePlan(tree batch.TreeID, m store.Moment) {
	if p := w.plan; w.Planned() && p.tree == tree && m.Reaches(p.arena) {
		p.readArenas(m)
		p.arena = m.Arena
	} else {
		w.dropPlan()
	}
}

// each passes each key's old footprint to count with a sign of -1, and its new one with +1.
func (w *Write) each(count func(f batch.Footprint, sign int64)) {
	for _, step := range w.plan.steps {
		if op := w.plan.reader.At(w.Ops, step.op); op.Kind != batch.Skip {
			count(step.old, -1)
			count(op.Footprint(), +1)
		}
	}
}

// A measure is what a write adds.
type measure func(w *Write, now int64) (quota.Tally, quota.Certainty)

func byGross(w *Write, _ int64) (quota.Tally, quota.Certainty) { return w.Gross, quota.AtMost }

// byPlan is byGross for a write that has none.
func byPlan(w *Write, now int64) (net quota.Tally, _ quota.Certainty) {
	if !w.Planned() {
		return byGross(w, now)
	}
	if p := w.plan; p.netAt != now {
		w.each(func(f batch.Footprint, sign int64) { net = net.Plus(TallyOf(f, sign, now)) })
		p.net, p.netAt = net, now
	}
	return w.plan.net, quota.Exact
}

// judge judges the write against its tree's standing, and then its tenant's.
func (w *Write) judge(by measure, tree, tenant *quota.Standing, now int64) (v quota.Verdict) {
	change, c := by(w, now)
	if v.Judge(tree, false, change, c); w.Follows || tenant.Limits == nil {
		return v
	}
	for next := w.Next; next != nil; next = next.Next {
		more, certainty := by(next, now)
		change, c = change.Plus(more), min(c, certainty)
	}
	v.Judge(tenant, true, change, c)
	return v
}
