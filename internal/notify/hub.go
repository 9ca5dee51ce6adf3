package notify

import (
	"context"
	"log/slog"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// Backlog is how many of a tree's changes are kept apart for one who keeps up.
	Backlog = 64
	// turn is how long an observer may keep a change from those after it.
	turn = 100 * time.Millisecond
)

// A Hub passes each change to its observers, in the order in which they
// subscribed. One that outlasts its turn is left to catch up by itself.
type Hub struct {
	logger *slog.Logger
	box    *Mailbox

	mu        sync.Mutex
	observers []*observer // replaced, never changed
}

type observer struct {
	call      func(Change)
	cancelled atomic.Bool
	box       *Mailbox // what it has missed by being slow

	mu      sync.Mutex
	running bool
}

// NewHub returns a hub, which delivers nothing until Run.
func NewHub(logger *slog.Logger) *Hub { return &Hub{logger: logger, box: NewMailbox(Backlog)} }

func (h *Hub) list() []*observer {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.observers
}

// Publish announces a change.
func (h *Hub) Publish(c Change) {
	if len(h.list()) > 0 {
		h.box.Put(c)
	}
}

// Subscribe adds an observer.
func (h *Hub) Subscribe(call func(Change)) (cancel func()) {
	o := &observer{call: call, box: NewMailbox(1)}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.observers = append(slices.Clip(h.observers), o)
	return func() {
		o.cancelled.Store(true)
		h.mu.Lock()
		defer h.mu.Unlock()
		h.observers = slices.DeleteFunc(slices.Clone(h.observers), func(other *observer) bool { return other == o })
	}
}

// Run delivers changes until its context ends. It does not wait for an observer
// to return, so one may close the store.
func (h *Hub) Run(ctx context.Context) {
	for ctx.Err() == nil {
		c, ok := h.box.Take()
		if !ok {
			select {
			case <-h.box.Ready():
			case <-ctx.Done():
			}
			continue
		}
		for _, o := range h.list() {
			h.deliver(ctx, o, c)
		}
	}
}

func (h *Hub) deliver(ctx context.Context, o *observer, c Change) {
	if !o.post(c) {
		return
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		for c, ok := o.take(); ok; c, ok = o.take() {
			if ctx.Err() == nil && !o.cancelled.Load() {
				h.call(o, c)
			}
		}
	}()
	select {
	case <-done:
	case <-time.After(turn):
	case <-ctx.Done():
	}
}

// post leaves a change for an observer, and reports whether it needs starting.
func (o *observer) post(c Change) (start bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.box.Put(c)
	start, o.running = !o.running, true
	return start
}

func (o *observer) take() (c Change, ok bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	c, o.running = o.box.Take()
	return c, o.running
}

func (h *Hub) call(o *observer, c Change) {
	defer func() {
		if cause := recover(); cause != nil {
			h.logger.Warn("an observer of the signal panicked", "tree", c.Tree, "panic", cause, "stack", string(debug.Stack()))
		}
	}()
	o.call(c)
}
