package commit

import (
	"context"
	"slices"
	"time"

	"github.com/lattice-kv/lattice/internal/fault"
	"github.com/lattice-kv/lattice/internal/notify"
	"github.com/lattice-kv/lattice/internal/saturation"
)

// State returns the pressure that a write to the tree would meet.
func (p *Pipeline) State(h *Handle) saturation.State { return p.stateOf(p.trees.find(h)) }

// StateOf is State, by name.
func (p *Pipeline) StateOf(name string) saturation.State { return p.stateOf(p.trees.lookup(name)) }

func (p *Pipeline) stateOf(t *tree) saturation.State {
	if t == nil {
		t = &p.trees.unnamed
	}
	return saturation.State(t.state.Load())
}

// Aggregate returns the worst state of any tree.
func (p *Pipeline) Aggregate() saturation.State { return saturation.State(p.signal.aggregate.Load()) }

// Subscribe has an observer told of every change.
func (p *Pipeline) Subscribe(observer func(notify.Change)) (cancel func()) {
	return p.hub.Subscribe(observer)
}

// WaitHealthy returns nil once the tree is Healthy and it is this caller's turn.
func (p *Pipeline) WaitHealthy(ctx context.Context, name string) error {
	p.mu.Lock()
	t := p.trackLocked(name)
	if t.verdict.State == saturation.Healthy {
		p.mu.Unlock()
		return nil
	}
	released := make(chan struct{})
	place := t.waiters.PushBack(released)
	p.mu.Unlock()

	err := wait(ctx, p.stopping, released)
	if err != nil {
		p.mu.Lock()
		defer p.mu.Unlock()
		t.waiters.Remove(place)
	}
	return err
}

// Sleep returns nil after some time, unless the context or the store ends first.
func (p *Pipeline) Sleep(ctx context.Context, d time.Duration) error {
	return wait(ctx, p.stopping, time.After(d))
}

func wait[T any](ctx context.Context, stopping <-chan struct{}, ready <-chan T) error {
	select {
	case <-ready:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-stopping:
		return fault.ErrClosed
	}
}

// releaseLocked lets one batch of a recovered tree's waiters go, oldest first. It
// is called at each sample and, while some are left, after each append.
func (p *Pipeline) releaseLocked(t *tree, now time.Duration) {
	n := t.policy.ReleaseBatch
	p.queue.Release(&t.lane, n, now)
	for ; n > 0 && t.waiters.Len() > 0 && t.verdict.State == saturation.Healthy; n-- {
		close(t.waiters.Remove(t.waiters.Front()).(chan struct{}))
	}
}

// Watch yields a tree's present state, as a change from itself, and then each
// change. It returns nil only if yield declines.
func (p *Pipeline) Watch(ctx context.Context, name string, yield func(notify.Change) bool) error {
	box := notify.NewMailbox(notify.Backlog)
	p.mu.Lock()
	t := p.trackLocked(name)
	t.watchers = append(t.watchers, box)
	v := &t.verdict
	c := notify.Change{Tree: t.name, Previous: v.State, New: v.State, Cause: v.Cause, ObservedAt: time.Now()}
	p.mu.Unlock()
	defer func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		t.watchers = slices.DeleteFunc(t.watchers, func(other *notify.Mailbox) bool { return other == box })
		p.trees.stirLocked(t)
	}()

	for ok := true; ; c, ok = box.Take() {
		if !ok {
			if err := wait(ctx, p.stopping, box.Ready()); err != nil {
				return err
			}
		} else if !yield(c) {
			return nil
		}
	}
}

// SetPolicy gives a tree a policy of its own or, given nil, takes it away.
func (p *Pipeline) SetPolicy(name string, policy *Policy) {
	p.mu.Lock()
	defer p.mu.Unlock()
	t, now := p.trackLocked(name), p.now()
	if t.policy = policy; policy == nil {
		t.policy = p.cfg.Policy
	}
	p.reactLocked(now)
	p.alarm.setLocked(now, now)
}
