package usage

import (
	"cmp"
	"slices"
	"strings"

	"github.com/lattice-kv/lattice/internal/batch"
	"github.com/lattice-kv/lattice/internal/quota"
	"github.com/lattice-kv/lattice/internal/store"
)

// A Write is a batch that is to be judged.
type Write struct {
	Ops batch.Ops
	// Gross is the most that it can add: every key new, and nothing replaced.
	Gross quota.Tally
	// Doubted says that its Gross has proved not to be enough to go by.
	Doubted bool
	// Lenient says that it may not be held up for an advisory limit's sake.
	Lenient bool

	plan plan
}

// Planned reports whether its caller has looked up what it replaces.
func (w *Write) Planned() bool { return w.plan.arena != 0 }

// A plan is what each key of a batch held at some moment. From the arenas alone, the
// committer can bring it up to date.
type plan struct {
	tree  batch.TreeID
	arena uint64 // the active one at that moment; zero if there is no plan
	steps []step // in key order
	one   [1]step
	key   [48]byte // room for most stored keys
}

type step struct {
	op  int // the last of the batch with its key
	old batch.Footprint
}

// makePlan looks up a batch's keys as of a moment. It leaves no plan if the moment
// has gone too far into the past.
func (w *Write) makePlan(s *store.Store, tree batch.TreeID, m store.Moment) error {
	p := &w.plan
	p.tree, p.arena, p.steps = tree, 0, p.one[:]
	if p.one[0].op = 0; w.Ops.Len() > 1 {
		p.steps = lastOfEachKey(w.Ops)
	}
	probe, err := s.NewProbe()
	if err != nil {
		return err
	}
	defer probe.Close()
	if _, active := s.Arenas(); active != m.Arena {
		return nil // The probe may see later writes.
	}
	key := p.key[:]
	for i := range p.steps {
		step, known := &p.steps[i], false
		key = tree.AppendKey(key[:0], w.Ops.At(step.op).Key)
		if step.old, known = m.Footprint(key); !known {
			if step.old, err = probe.Footprint(key); err != nil {
				return err
			}
		}
	}
	p.arena = m.Arena
	return nil
}

func lastOfEachKey(ops batch.Ops) []step {
	keys, steps := make([]string, ops.Len()), make([]step, ops.Len())
	for i := range steps {
		keys[i], steps[i].op = ops.At(i).Key, i
	}
	slices.SortFunc(steps, func(a, b step) int { return cmp.Or(strings.Compare(keys[a.op], keys[b.op]), b.op-a.op) })
	return slices.CompactFunc(steps, func(a, b step) bool { return keys[a.op] == keys[b.op] })
}

// updatePlan brings the plan up to a later moment, or else drops it.
func (w *Write) updatePlan(tree batch.TreeID, m store.Moment) {
	p := &w.plan
	if p.tree != tree || !m.Reaches(p.arena) {
		p.arena = 0
	}
	if p.arena == 0 {
		return
	}
	key := p.key[:]
	for i := range p.steps {
		key = tree.AppendKey(key[:0], w.Ops.At(p.steps[i].op).Key)
		if f, known := m.Footprint(key); known {
			p.steps[i].old = f
		}
	}
	p.arena = m.Arena
}

// each passes each key's old footprint to count with a sign of -1, and its new one with +1.
func (w *Write) each(count func(f batch.Footprint, sign int64)) {
	for _, step := range w.plan.steps {
		op := w.Ops.At(step.op)
		count(step.old, -1)
		count(op.Footprint(), +1)
	}
}

// judge judges the write by its plan if it has one, and otherwise by its Gross.
func (w *Write) judge(tree, tenant *quota.Standing, now int64) quota.Verdict {
	if !w.Planned() {
		return quota.Judge(w.Gross, quota.AtMost, tree, tenant)
	}
	var net quota.Tally
	w.each(func(f batch.Footprint, sign int64) { net = net.Plus(TallyOf(f, sign, now)) })
	return quota.Judge(net, quota.Exact, tree, tenant)
}
