package commit

import (
	"cmp"
	"context"
	"errors"

	"github.com/lattice-kv/lattice/internal/batch"
	"github.com/lattice-kv/lattice/internal/decide"
	"github.com/lattice-kv/lattice/internal/fault"
	"github.com/lattice-kv/lattice/internal/quota"
	"github.com/lattice-kv/lattice/internal/store"
	"github.com/lattice-kv/lattice/wal"
)

// decide decides all the slices of a write that has terms, as of a moment. The verdict is
// what the terms have against it.
func (p *Pipeline) decide(r *request, m store.Moment, clock uint64) (informed bool, verdict error) {
	informed = true
	for s := range r.slices() {
		// However many arenas have gone by, what was fetched holds if the tree has not changed.
		unchanged := s.scene.Tree == s.tree.id() && !s.tree.changedSince(r.read)
		s.scene.Tree, s.scene.Clock = s.tree.id(), clock
		err := s.scene.Decide(s.write.Terms, &s.write, p.cfg.Store, m, unchanged)
		if mismatch, ok := errors.AsType[*decide.Mismatch](err); ok {
			mismatch.Tree = s.handle.Name
		}
		if informed = informed && !errors.Is(err, decide.ErrUninformed); verdict == nil {
			verdict = err
		}
		if err == nil {
			s.weigh()
		}
	}
	return informed, verdict
}

// weigh finds what a slice that has been decided comes to.
func (r *request) weigh() {
	var gross quota.Tally
	r.idle = true
	for i := range r.Len() {
		op := r.scene.Reader.At(r, i)
		if r.idle = r.idle && op.Kind == batch.Skip; op.Kind == batch.Set && r.write.Effect == Creates {
			gross = gross.Plus(quota.Tally{Keys: 1, Bytes: int64(op.Footprint().Bytes)})
		}
	}
	r.usage.Gross = gross
}

// writes reports whether some slice that has been decided has anything to log.
func (r *request) writes() bool { return r != nil && (!r.idle || r.next.writes()) }

// rehearse decides a write on its caller's goroutine, and fetches what the committer will need
// to do so again. If nothing is to be written, and no write in flight could change that, the
// request is answered. It reports whether the write has ops that can be vetted.
func (p *Pipeline) rehearse(ctx context.Context, r *request) (decided bool, err error) {
	if !r.write.Divisible {
		if err := p.Afford(r.handle, r.load().ops); err != nil {
			return false, err
		}
	}
	if t := p.trees.find(r.handle); r.write.Terms.Simple && r.read == 0 && t != nil && t.account.Load() == nil {
		r.scene.Tree, r.read = t.id(), wal.Position(p.landed.Load())
		if size, ok := r.scene.Glance(&r.write, p.cfg.Store, p.cfg.Store.Published()); ok {
			r.write.Cost += int64(size)
			return false, nil
		}
	}
	// It takes three times to find a head and then its fields. If arenas go by too fast for
	// that, or there is no room for them, the committer sends it back, and its budgets see to the rest.
	for range 4 {
		landed := wal.Position(p.landed.Load())
		for s := range r.slices() {
			s.tree = p.findOrUnnamed(s.handle)
		}
		informed, verdict := p.decide(r, p.cfg.Store.Published(), 1)
		if r.read = landed; !informed {
			if err := r.fetch(ctx); errors.Is(err, store.ErrNoRoom) {
				break
			} else if err != nil {
				return false, err
			}
			continue
		}
		if decided = verdict == nil && r.writes(); decided {
			for s := range r.slices() {
				s.price()
			}
		} else if (verdict != nil || r.write.Claim == nil) && p.undisturbed(r) {
			r.stage, r.onlyRead = answered, true
			return false, verdict
		}
		break
	}
	return decided, nil
}

func (r *request) fetch(ctx context.Context) (err error) {
	for s := r; s != nil && err == nil; s = s.next {
		err = s.scene.Fetch(ctx)
	}
	for s := r; s != nil && err != nil; s = s.next {
		s.scene.Forget() // Two must not each hold what the other needs.
	}
	return err
}

func (p *Pipeline) findOrUnnamed(h *Handle) *tree {
	if t := p.trees.find(h); t != nil {
		return t
	}
	return &p.trees.unnamed
}

// price has an edited slice cost what it would now log.
func (r *request) price() {
	if r.write.edited() {
		r.write.Cost = 0
		for i := range r.scene.Ops {
			r.write.Cost += r.scene.Ops[i].Cost()
		}
	}
}

// undisturbed reports whether nothing has been sequenced for a request's trees that its
// rehearsal did not see, and its names still lead to them.
func (p *Pipeline) undisturbed(r *request) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	for s := range r.slices() {
		if p.closed || s.tree.changedSince(r.read) || p.findOrUnnamed(s.handle) != s.tree || s.tree.id() != s.scene.Tree {
			return false
		}
	}
	return true
}

// settle decides a write against everything before it, and returns the verdict.
func (p *Pipeline) settle(r *request, clock uint64) error {
	informed, verdict := p.decide(r, p.cfg.Store.Peek(), clock)
	if !informed {
		return errAgain
	}
	return verdict
}

// conclude ends a write that has terms. One that came to nothing is charged as a read.
func (p *Pipeline) conclude(r *request, err error) error {
	if err == nil && r.write.edited() {
		r.receipt.Result = r.scene.Result
	}
	if r.onlyRead && !errors.Is(err, fault.ErrOutcomeUnknown) {
		return cmp.Or(p.ChargeRead(r.handle, r.load().ops), err)
	}
	return err
}
