package commit

import (
	"context"
	"time"

	"github.com/lattice-kv/lattice/internal/admit"
	"github.com/lattice-kv/lattice/internal/fault"
	"github.com/lattice-kv/lattice/internal/usage"
)

// vet judges a slice of a write against the caps on keys and bytes, on its caller's goroutine, so
// that the committer never waits for the disk and need not hear of most refusals.
func (p *Pipeline) vet(ctx context.Context, r, s *request) error {
	for {
		for each := range r.slices() {
			each.tree, each.usage.Account = &p.trees.unnamed, nil
			if t := p.trees.find(each.handle); t != nil {
				each.tree, each.usage.Account = t, t.account.Load()
			}
		}
		if tn := s.tree.tenant; s.usage.Account == nil || tn != nil && tn.rules.Load().Paused {
			return nil
		}
		v, progress, err := p.usage.Vet(ctx, &s.usage)
		switch {
		case err != nil:
			return err
		case v.Refused && s.write.edited() && !p.undisturbed(r):
			return nil // Its ops are out of date, and only the committer's will not be.
		case v.Refused:
			return p.exceeded(s.caller(), v.Breach)
		case !v.Undecided(s.usage.Lenient):
			return nil
		}
		source, err := p.awaitCount(ctx, r, progress)
		switch {
		case source == 0 && err == nil:
		case !v.Doubtful && ctx.Err() == nil:
			s.usage.Lenient = true // An advisory limit fails no write.
		case err != nil:
			return err
		default:
			p.mu.Lock()
			defer p.mu.Unlock()
			return p.refuseLocked(r, source, p.now())
		}
	}
}

// smallWrite is a cost with which a tree's first caller may wait for a count, however
// many others are.
const smallWrite = 16 << 10

// awaitCount waits for progress with a count, or returns the limit that prevents that.
// Those who wait are bounded like those who queue, and leave half of their time for it.
func (p *Pipeline) awaitCount(ctx context.Context, r *request, progress *usage.Progress) (admit.Source, error) {
	t, cost := r.tree, r.load().cost
	p.mu.Lock()
	r.call.NoWait = r.noWait()
	end, source := t.policy.Budgets.End(&r.call, 0, false, true)
	if end = r.call.Since + (end-r.call.Since)/2; r.write.Patient {
		end = Never
	}
	full := t.counting >= t.policy.MaxPendingBatches ||
		p.countingBytes > 0 && p.countingBytes+cost > p.cfg.QueueBytes && (t.counting > 0 || cost > smallWrite)
	if full {
		p.mu.Unlock()
		return admit.SourceQueue, nil
	}
	t.counting, p.countingBytes = t.counting+1, p.countingBytes+cost
	p.mu.Unlock()
	defer func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		t.counting, p.countingBytes = t.counting-1, p.countingBytes-cost
	}()

	left := end - p.now()
	if left <= 0 {
		return source, nil
	}
	timeout := time.NewTimer(left)
	defer timeout.Stop()
	select {
	case <-progress.Made:
		return 0, progress.Err
	case <-timeout.C:
		return source, nil
	case <-ctx.Done():
		return 0, ctx.Err()
	case <-p.stopping:
		return 0, fault.ErrClosed
	}
}
