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
func (p *Pipeline) StateOf(name string) saturation.State {
	return p.stateOf(p.trees.lookup(name).resolved())
}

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

// A waiter is a caller of WaitHealthy.
type waiter struct {
	name     string
	released chan struct{}
	healthy  bool // otherwise its name has turned to another tree
}

// WaitHealthy returns nil once the tree is Healthy and it is this caller's turn.
func (p *Pipeline) WaitHealthy(ctx context.Context, name string) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	for t := p.resolveLocked(name); t.verdict.State != saturation.Healthy; t = p.resolveLocked(name) {
		w := &waiter{name: name, released: make(chan struct{})}
		place := t.waiters.PushBack(w)
		p.mu.Unlock()
		err := wait(ctx, p.stopping, w.released)
		p.mu.Lock()
		if t.waiters.Remove(place); err != nil || w.healthy {
			return err
		}
	}
	return nil
}

// dismissWaiters has those who wait on the tree under a name look it up again.
func (t *tree) dismissWaiters(name string) {
	for next := t.waiters.Front(); next != nil; {
		place := next
		if next = next.Next(); place.Value.(*waiter).name == name {
			close(t.waiters.Remove(place).(*waiter).released)
		}
	}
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
		w := t.waiters.Remove(t.waiters.Front()).(*waiter)
		w.healthy = true
		close(w.released)
	}
}

// Watch yields a tree's present state, as a change from itself, and then each
// change. It returns nil only if yield declines.
func (p *Pipeline) Watch(ctx context.Context, name string, yield func(notify.Change) bool) error {
	box := notify.NewMailbox(notify.Backlog)
	p.mu.Lock()
	t := p.trackLocked(name)
	t.watchers = append(t.watchers, box)
	v := &t.resolved().verdict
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
