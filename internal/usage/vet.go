package usage

import (
	"context"
	"time"

	"github.com/lattice-kv/lattice/internal/quota"
)

const (
	// Writes look up what they replace for a while after one has had to wait, and after a
	// question only for as long as it takes to settle all of a tenant's trees at once.
	tightForWrite, tightForQuestion = int64(time.Second), int64(20 * time.Millisecond)
	// After exact figures were needed, debts are paid and not written off. That ends after
	// watchedFor, or once it has cost as much as a count, which reads keysPerDebt for each.
	watchedFor  = int64(30 * time.Second)
	keysPerDebt = 5
)

// Vet judges a write against what is durable, on its caller's goroutine. Near a limit
// it gives the write a plan, so that the committer can judge it again without I/O.
// If the verdict is undecided, the write should be vetted again after some progress.
func (b *Book) Vet(ctx context.Context, w *Write) (v quota.Verdict, _ *Progress, err error) {
	a := w.Account
	if w.DeletesRange {
		v, progress := b.vetRangeDelete(a)
		return v, progress, nil
	}
	for {
		b.mu.Lock()
		now, scope := b.clock.Now(), a.widest()
		tree, tenant := a.standings(now)
		v = w.judge(byGross, &tree, &tenant, now)
		if tenant.Limits != nil && !w.accounted() {
			b.mu.Unlock()
			return quota.Verdict{}, nil, nil // The committer opens the rest.
		}
		tight := now < max(a.own.tightUntil, scope.tightUntil) || a.wanted && !a.counting()
		if needless := !v.Undecided(w.Lenient) && !w.Doubted && !tight; needless || a.closed {
			if b.mu.Unlock(); !w.Follows { // The first slice may have needed it.
				w.dropPlan()
			}
			return quota.Verdict{}, nil, nil
		}
		var progress *Progress
		if inexact(&tree) || inexact(&tenant) {
			progress = scope.watch()
		}
		moment := b.cfg.Store.Published()
		b.mu.Unlock()

		switch planned, err := b.planAll(ctx, w, tenant.Limits != nil && !w.Follows, moment); {
		case err != nil && (v.Doubtful || ctx.Err() != nil):
			return quota.Verdict{}, nil, err
		case err != nil:
			w.Lenient = true
			return quota.Verdict{}, nil, nil //nolint:nilerr // No enforced limit needed the plan.
		case !planned:
			continue
		}
		if v = w.judge(byPlan, &tree, &tenant, now); v.Undecided(w.Lenient) {
			// The tenant's other trees are left alone if they cannot change the verdict.
			if of := w.judge(byPlan, &quota.Standing{}, &tenant, now); !of.Undecided(w.Lenient) {
				scope = &a.own
			}
			b.mu.Lock()
			b.wantLocked(scope, b.clock.Now(), tightForWrite)
			b.mu.Unlock()
		}
		return v, progress, nil
	}
}

// accounted reports whether all the slices from this one on have accounts.
func (w *Write) accounted() bool { return w == nil || w.Account != nil && w.Next.accounted() }

// vetRangeDelete keeps range deletes from outrunning the jobs that they make. Like a doubt
// about an advisory limit, that may delay a write and never fails one.
func (b *Book) vetRangeDelete(a *Account) (quota.Verdict, *Progress) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if n := len(a.jobs); n >= manyJobs || n > 0 && a.wanted && !a.jobs[0].isCount() {
		return quota.Verdict{AdviceDoubtful: true}, a.own.watch()
	}
	return quota.Verdict{}, nil
}

func inexact(s *quota.Standing) bool { return s.Limits != nil && s.Certainty != quota.Exact }

// widest returns the scope that hears of all that matters to the account.
func (a *Account) widest() *Scope {
	if a.tenant != nil {
		return a.tenant
	}
	return &a.own
}

// wantLocked has the settler make a scope exact, ahead of its other work.
func (b *Book) wantLocked(s *Scope, now, tightFor int64) {
	counting := false
	for _, a := range s.members {
		a.watchedUntil, a.worthPaying = now+watchedFor, a.figures.total.Keys/keysPerDebt
		counting = counting || a.counting()
		if !a.wanted && (a.figures.unsettled > 0 || a.horizon <= now) {
			a.wanted = true
			b.queueLocked(a)
			b.settler.queue.MoveToFront(a.queued)
		}
	}
	// While there are scans to wait for, new debts delay nobody.
	if !counting {
		s.tightUntil = max(s.tightUntil, now+tightFor)
	}
}

// Count returns a scope's usage if that is known with some certainty, and otherwise
// has it found out. It reports false if no limit has the scope counted.
func (b *Book) Count(s *Scope, need quota.Certainty) (_ quota.Tally, _ *Progress, counted bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !s.complete() {
		return quota.Tally{}, nil, false
	}
	now := b.clock.Now()
	if have := s.bound(now); have.certainty >= need {
		return have.total, nil, true
	}
	for _, a := range s.members {
		if a.unknown {
			a.countAfter = 0
			b.queueLocked(a)
		}
	}
	if need == quota.Exact {
		b.wantLocked(s, now, tightForQuestion)
	}
	return quota.Tally{}, s.watch(), true
}

// Peek returns an upper bound on a scope's usage, if one is known.
func (b *Book) Peek(s *Scope) (_ quota.Tally, known bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !s.complete() {
		return quota.Tally{}, false
	}
	have := s.bound(b.clock.Now())
	return have.total, have.certainty != quota.Unknown
}
