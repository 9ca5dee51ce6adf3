// Package intake bounds what a server holds for its callers: their calls, and the bytes of their
// requests and replies. Bytes are granted before a request is read.
//
// Nobody has a fixed share. Each tenant, and each lane of a tenant's, may hold only a multiple of
// what is still free. So a flood takes most of the whole, and always leaves room for a newcomer.
package intake

import (
	"container/list"
	"context"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/lattice-kv/lattice"
)

const (
	// Free is the size up to which a message is counted only as a call.
	Free = 4 << 10
	// MaxMessage is the size of the largest request: a full batch, with room for its framing.
	MaxMessage = lattice.MaxBatchSize + 48*lattice.MaxBatchEntries

	// How many times what is free a tenant and a lane may hold.
	tenantShare, laneShare = 8, 3
	// patience is the longest that a request waits to be read, unless it is part of a stream.
	patience = time.Second
)

// An Intake is safe for concurrent use.
type Intake struct {
	mu      sync.Mutex
	calls   pool
	bytes   pool
	waiting map[Party]*list.List // of *waiter
	// overdraft is the one hold that may take the bytes past their limit, so that any request can pass.
	overdraft *Hold
}

// A Party is whose something is. A lane is a tree if that is known, and otherwise a size of request.
type Party struct{ Tenant, Lane string }

// BySize returns the party of a request that has not been read.
func BySize(tenant string, size int64) Party {
	if size > 128<<10 {
		return Party{tenant, "\x00large"}
	}
	return Party{tenant, "\x00small"}
}

type pool struct {
	limit, used int64
	byParty     map[Party]int64 // a tenant's sum has no lane
}

func (p *pool) fits(party Party, n int64) bool {
	free := p.limit - p.used - n
	return free >= 0 && p.byParty[Party{Tenant: party.Tenant}] <= tenantShare*free &&
		(party.Lane == "" || p.byParty[party] <= laneShare*free)
}

func (p *pool) add(party Party, n int64) {
	p.used += n
	for more := true; more; party.Lane, more = "", party.Lane != "" {
		if p.byParty[party] += n; p.byParty[party] == 0 {
			delete(p.byParty, party)
		}
	}
}

// New returns an intake for so many calls and bytes.
func New(calls int, bytes int64) *Intake {
	return &Intake{
		calls: pool{limit: int64(calls), byParty: map[Party]int64{}},
		bytes: pool{limit: bytes, byParty: map[Party]int64{}}, waiting: map[Party]*list.List{},
	}
}

// MaxCalls returns the limit on calls.
func (in *Intake) MaxCalls() int { return int(in.calls.limit) }

// Used returns the calls and the bytes that are held.
func (in *Intake) Used() (calls, bytes int64) {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.calls.used, in.bytes.used
}

// Enter counts a call, or refuses it. Leave must follow.
func (in *Intake) Enter(party Party) error {
	in.mu.Lock()
	defer in.mu.Unlock()
	if !in.calls.fits(party, 1) {
		return Refusal(0)
	}
	in.calls.add(party, 1)
	return nil
}

// Leave ends a call.
func (in *Intake) Leave(party Party) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.calls.add(party, -1)
}

// Refusal returns the error of a call for which there is no room.
func Refusal(waited time.Duration) error {
	hint := max(waited, 50*time.Millisecond)
	return &lattice.SaturatedError{
		Source: lattice.SourceQueue, Cause: lattice.CauseAdmissionDepth,
		Waited: waited, InQueue: waited, RetryAfter: hint/2 + rand.N(hint),
	}
}

// A Hold is some bytes that have been granted. It is for one goroutine at a time.
type Hold struct {
	in    *Intake
	party Party
	bytes int64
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
	if !in.bytes.fits(h.party, n) && in.overdraft != h {
		// One that has some already must not wait for others that have too.
		alone := in.bytes.byParty[h.party] == 0 && n > in.bytes.limit/16
		if in.overdraft != nil || !alone && h.bytes == 0 {
			return false
		}
		in.overdraft = h
	}
	in.bytes.add(h.party, n)
	h.bytes += n
	return true
}

// Try adds to a hold if there is room now, and otherwise refuses.
func (h *Hold) Try(n int64) error {
	if n <= Free {
		return nil
	}
	h.in.mu.Lock()
	defer h.in.mu.Unlock()
	if !h.in.grantLocked(h, n) {
		return Refusal(0)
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
	return Refusal(limit)
}

// Await is like Try, but waits its turn for as long as the context lasts.
func (h *Hold) Await(ctx context.Context, n int64) error {
	if n <= Free {
		return nil
	}
	in := h.in
	in.mu.Lock()
	queue := in.waiting[h.party]
	if (queue == nil || h.bytes > 0) && in.grantLocked(h, n) {
		in.mu.Unlock()
		return nil
	}
	if queue == nil {
		queue = list.New()
		in.waiting[h.party] = queue
	}
	w, join := &waiter{h, n, make(chan struct{})}, queue.PushBack
	if h.bytes > 0 {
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
	if h.bytes == 0 {
		return
	}
	in := h.in
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.bytes.add(h.party, -h.bytes); in.overdraft == h {
		in.overdraft = nil
	}
	h.bytes = 0
	in.serveLocked()
}
