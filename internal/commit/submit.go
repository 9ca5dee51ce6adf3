package commit

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/lattice-kv/lattice/internal/admit"
	"github.com/lattice-kv/lattice/internal/batch"
	"github.com/lattice-kv/lattice/internal/decide"
	"github.com/lattice-kv/lattice/internal/fault"
	"github.com/lattice-kv/lattice/internal/quota"
	"github.com/lattice-kv/lattice/internal/saturation"
)

// Submit returns nil once the write is durable and visible. An error that
// matches ErrOutcomeUnknown means that it may yet land; any other, that it never
// will. Either way Submit has finished with the write's memory.
func (p *Pipeline) Submit(ctx context.Context, h *Handle, w *Write) (Receipt, error) {
	return p.submit(ctx, p.newRequest(h, w))
}

func (p *Pipeline) newRequest(h *Handle, w *Write) *request {
	r := p.requests.Get().(*request)
	r.write, r.handle, r.usage.Ops, r.usage.DeletesRange = *w, h, r, w.Op.Kind == batch.DeleteRange
	if w.Effect == Creates {
		r.usage.Gross = quota.Tally{Keys: int64(r.Len()), Bytes: batch.Size(r.Len(), w.Cost)}
	}
	if w.Terms != nil && r.scene == nil {
		r.scene = new(decide.Scene)
	}
	return r
}

func (p *Pipeline) free(r *request) {
	for r != nil {
		next := r.next
		if r.write.Terms != nil {
			r.scene.Reset()
		}
		*r = request{answer: r.answer, scene: r.scene, usage: r.usage.Emptied()}
		p.requests.Put(r)
		r = next
	}
}

func (p *Pipeline) submit(ctx context.Context, r *request) (Receipt, error) {
	defer p.free(r)
	if err := ctx.Err(); err != nil {
		return Receipt{}, err
	}
	now := p.now()
	r.call = admit.Call{Arrived: now, Since: now, Deadline: Never, Batch: r.write.Ops != nil}
	if deadline, ok := ctx.Deadline(); ok {
		r.call.Deadline = now + min(time.Until(deadline), Never)
	}

	counts := !r.write.control()
	if counts {
		p.signal.totals.offered.Add(1)
	}
	err := p.try(ctx, r, now)
	for err == errAgain { //nolint:errorlint // It is never wrapped.
		err = p.retry(ctx, r)
	}
	if r.write.Terms != nil {
		err = p.conclude(r, err)
	}
	if counts {
		p.signal.totals.ended(err)
	}
	if err == nil && r.pace > 0 {
		// Pacing comes after the write and not before it, so it keeps nothing from
		// the log, holds no place in a queue, and can never fail the call.
		_ = p.Sleep(ctx, now+r.pace-p.now())
	}
	if _, exceeded := errors.AsType[*Excess](err); (exceeded || errors.Is(err, fault.ErrPaused)) && !r.write.NoWait {
		p.slowNagger(ctx, r.handle, now)
	}
	return r.receipt, err
}

func (p *Pipeline) try(ctx context.Context, r *request, now time.Duration) (err error) {
	hasOps := true
	if r.write.Terms != nil {
		if hasOps, err = p.rehearse(ctx, r); err != nil || r.stage == answered {
			return err
		}
		now = p.now()
	}
	for s := range r.slices() {
		if t := p.trees.find(s.handle); hasOps && t != nil && t.account.Load() != nil && !r.write.control() {
			if err := p.vet(ctx, r, s); err != nil {
				return err
			}
			now = p.now()
		}
	}
	if err := p.enqueue(r, now); err != nil {
		return err
	}
	return p.await(ctx, r)
}

// retry tries a request that has been sent back, unless its time is up.
func (p *Pipeline) retry(ctx context.Context, r *request) error {
	err := ctx.Err()
	p.mu.Lock()
	now := p.now()
	if end, source := r.end(); err == nil && now >= end {
		err = p.refuseLocked(r, source, now)
	}
	p.mu.Unlock()
	for s := range r.slices() {
		s.attempt = attempt{}
	}
	if err != nil {
		return err
	}
	return p.try(ctx, r, now)
}

func (p *Pipeline) enqueue(r *request, now time.Duration) (err error) {
	l := r.load()
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return fault.ErrClosed
	}
	if r.handle.tenant != "" && !r.write.control() {
		for s := range r.slices() {
			if err := p.screenLocked(&s.write, l, p.trees.caller(s.handle)); err != nil {
				return err
			}
		}
	}
	if r.tree = &p.trees.unnamed; r.write.change == nil {
		if r.tree, err = p.forWriteLocked(r.handle); err != nil {
			return err
		}
	}
	if was := r.handle.pinned; was != "" && was != r.tree.name {
		return fmt.Errorf("%w: %q has been pointed at another tree since the call began", fault.ErrInvalid, r.handle.Name)
	}
	if r.next != nil {
		if err := p.spreadLocked(r); err != nil {
			return err
		}
	}
	if err := p.chargeLocked(r, l, now); err != nil {
		return err
	}
	r.ticket.Write, r.ticket.Cost, r.ticket.Shrinks, r.ticket.Yields = r, l.cost, !l.grows, r.write.Bulk
	if err := p.offerLocked(r, now); err != nil {
		p.refundLocked(r)
		return err
	}
	return nil
}

func (p *Pipeline) offerLocked(r *request, now time.Duration) error {
	t, policy := r.tree, r.tree.policy
	r.call.NoWait = r.noWait()
	lane, terms := &t.lane, admit.Terms{
		Now: now, Patience: policy.Budgets.Patience(&r.call), Hurried: r.call.Deadline != Never, LaneCount: policy.MaxPendingBatches,
	}
	switch {
	case r.write.cursor != nil:
		lane, terms.LaneCount = &p.control, maxControlBatches
	case r.write.change != nil:
		lane, terms.LaneCount = &p.admin, maxControlBatches
	case r.write.Patient:
		terms.Patience = Never
	}
	if lane.Gate().Stops(r.ticket.Shrinks) && !r.write.Patient {
		switch {
		case r.write.NoWait || !policy.Gate:
			return p.refuseLocked(r, admit.SourceGate, now)
		case policy.NoWait:
			return p.refuseLocked(r, admit.SourceCallBudget, now)
		}
	}
	evicted := func(victim *request) { p.answerQueuedLocked(victim, p.refuseLocked(victim, admit.SourceQueue, now)) }
	if !p.queue.Offer(&r.ticket, lane, terms, evicted) {
		return p.refuseLocked(r, admit.SourceQueue, now)
	}

	if t.verdict.State == saturation.Throttled && terms.Patience > 0 && !r.write.control() {
		if r.pace = min(t.verdict.Pace(policy.ThrottledPace, r.ticket.Cost, r.ticket.Shrinks), terms.Patience); r.pace > 0 {
			t.counts.Paced++
		}
	}
	end, _ := r.end()
	p.alarm.setLocked(end, now)
	p.wakeLocked()
	return nil
}

func (r *request) noWait() bool {
	return r.write.NoWait || r.tree.policy.NoWait && !r.write.control()
}

// end returns when a queued request must be refused, and by what.
func (r *request) end() (time.Duration, admit.Source) {
	if r.write.Patient {
		return Never, 0
	}
	r.call.NoWait = r.noWait() // The policy may have changed.
	stoppedAt, stopped := r.ticket.StoppedAt()
	return r.tree.policy.Budgets.End(&r.call, stoppedAt, stopped, r.tree.verdict.State != saturation.Healthy)
}

func (p *Pipeline) await(ctx context.Context, r *request) (err error) {
	if done := ctx.Done(); done == nil {
		err = <-r.answer
	} else {
		select {
		case err = <-r.answer:
		case <-done:
			err = p.leave(r, ctx.Err())
		}
	}
	if err != nil && r.taken {
		// Without success there is no telling whether the committer has
		// finished copying the write, or a fragment of it.
		p.copying.Lock()
		defer p.copying.Unlock()
	}
	return err
}

// linger is how long a bulk chunk that has been sequenced outstays its context, so that
// its job knows how far it got.
const linger = time.Second

// leave is the one step that decides between cancelled and sequenced.
func (p *Pipeline) leave(r *request, cause error) error {
	p.mu.Lock()
	if r.stage == sequenced && r.write.Bulk {
		p.mu.Unlock()
		select {
		case err := <-r.answer:
			return err
		case <-time.After(linger):
		}
		p.mu.Lock()
	}
	switch r.stage {
	case queued:
		p.queue.Remove(&r.ticket)
		p.answerQueuedLocked(r, cause)
	case sequenced:
		p.flight.abandon(r, cause)
	}
	p.mu.Unlock()
	return <-r.answer
}

// answerQueuedLocked fails a request that has been taken out of the queue.
func (p *Pipeline) answerQueuedLocked(r *request, err error) {
	delete(p.flight.fragmented, r)
	p.refundLocked(r)
	r.stage = answered
	r.answer <- err
}
