package intake

import (
	"container/list"
	"context"
	"time"
)

// A Hold is some bytes that have been granted. It is for one goroutine at a time.
type Hold struct {
	in    *Intake
	party Party
	bytes int64 // of the pool's
	over  bool  // it is the overdraft
}

// Hold returns one that has no bytes yet. Release must follow.
func (in *Intake) Hold(party Party) *Hold { return &Hold{in: in, party: party} }

type waiter struct {
	hold    *Hold
	n       int64
	granted chan struct{}
}

// grantLocked reports whether a hold may have more, and gives it that if so.
func (in *Intake) grantLocked(h *Hold, n int64) bool {
	// One that has some already must not wait for others that have too.
	mayOverdraw := h.bytes > 0 || in.bytes.byParty[h.party] == 0 && n > in.bytes.limit/16
	switch {
	case in.bytes.fits(h.party, n):
		in.addLocked(h, n)
	case h.over || in.overdraft == nil && mayOverdraw:
		in.overdraft, h.over = h, true
		in.overdrawn += n
	default:
		return false
	}
	return true
}

func (in *Intake) addLocked(h *Hold, n int64) {
	in.bytes.add(h.party, n)
	h.bytes += n
}

func (h *Hold) hasSome() bool { return h.bytes > 0 || h.over }

// Force adds to a hold whether or not there is room. It is for the reply to a write that has been
// made, which is no larger than the request that is about to be released.
func (h *Hold) Force(n int64) {
	if n <= Free {
		return
	}
	h.in.mu.Lock()
	defer h.in.mu.Unlock()
	if !h.in.grantLocked(h, n) {
		h.in.addLocked(h, n)
	}
}

// Try adds to a hold if there is room now, and otherwise refuses.
func (h *Hold) Try(n int64) error {
	if n <= Free {
		return nil
	}
	h.in.mu.Lock()
	defer h.in.mu.Unlock()
	if !h.in.grantLocked(h, n) {
		return h.party.refusal(0)
	}
	return nil
}

// Take is like Try, but waits a little, and for no more than half of the context's time.
func (h *Hold) Take(ctx context.Context, n int64) error {
	if n <= Free {
		return nil
	}
	limit := patience
	if deadline, ok := ctx.Deadline(); ok {
		limit = min(limit, time.Until(deadline)/2)
	}
	waiting, stop := context.WithTimeout(ctx, limit)
	defer stop()
	if err := h.Await(waiting, n); err == nil || ctx.Err() != nil {
		return err
	}
	return h.party.refusal(max(limit, 0))
}

// Await is like Try, but waits its turn for as long as the context lasts.
func (h *Hold) Await(ctx context.Context, n int64) error {
	if n <= Free {
		return nil
	}
	in := h.in
	in.mu.Lock()
	queue := in.waiting[h.party]
	if (queue == nil || h.hasSome()) && in.grantLocked(h, n) {
		in.mu.Unlock()
		return nil
	}
	if queue == nil {
		queue = list.New()
		in.waiting[h.party] = queue
	}
	w, join := &waiter{h, n, make(chan struct{})}, queue.PushBack
	if h.hasSome() {
		join = queue.PushFront
	}
	place := join(w)
	in.mu.Unlock()

	select {
	case <-w.granted:
		return nil
	case <-ctx.Done():
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	queue.Remove(place) // If it has been granted meanwhile, Release sees to that.
	in.serveLocked()
	return ctx.Err()
}

// serveLocked grants what it can, to the head of each lane in turn.
func (in *Intake) serveLocked() {
	for served := true; served; {
		served = false
		for party, queue := range in.waiting {
			if first := queue.Front(); first != nil {
				if w := first.Value.(*waiter); in.grantLocked(w.hold, w.n) {
					queue.Remove(first)
					close(w.granted)
					served = true
				}
			}
			if queue.Len() == 0 {
				delete(in.waiting, party)
			}
		}
	}
}

// Release gives back all that it has. It may be called again.
func (h *Hold) Release() {
	if !h.hasSome() {
		return
	}
	in := h.in
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.bytes.add(h.party, -h.bytes); h.over {
		in.overdraft, in.overdrawn = nil, 0
	}
	h.bytes, h.over = 0, false
	in.serveLocked()
}
