package client

import (
	"context"
	"errors"
	"maps"
	"sync"
	"time"

	"github.com/lattice-kv/lattice"
	pb "github.com/lattice-kv/lattice/api/lattice/v1"
	"github.com/lattice-kv/lattice/internal/convoy"
)

const (
	// maxJoined is the size of the largest key and value that join a party.
	maxJoined = 4 << 10
	// minPatience is the nearest deadline that does. A party may be a second in the server's queue.
	minPatience = 2 * time.Second
	// maxFollow is how long a party waits for the one before it, whose members may then join it.
	maxFollow = time.Millisecond
	// waryFor is how long a tree's Sets go alone after a party has failed.
	waryFor = time.Second
	// maxVenues is how many trees are remembered before the idle are forgotten.
	maxVenues = 1024
)

// A party is concurrent Sets to one tree, which go as one batch that will not wait. If that is
// turned away it has written nothing, and each tries alone. So none is refused for another's sake.
//
// Once a member has left, the party is not sent, or not again: that could put its value over one
// that it has written since.
type party struct {
	// Guarded by the host's mutex.
	entries []byte
	members int

	whole  context.Context // ends when a member leaves
	split  context.CancelFunc
	cancel context.CancelFunc // when all have
	done   chan struct{}
	err    error
}

// A host forms the parties of the trees that are being set.
type host struct {
	mu      sync.Mutex
	venues  map[string]*venue
	sweepAt int
}

// A venue is one tree's.
type venue struct {
	calls     int    // under way, alone or not
	returning int    // have just been answered, and are likely to call again
	open      *party // nil if none is forming
	before    <-chan struct{}
	size      int // of the last party's entries
	waryUntil time.Time
}

// joinable reports whether a Set may join a party.
func (t *Tree) joinable(ctx context.Context, size int, opts []lattice.WriteOption) bool {
	deadline, hurried := ctx.Deadline()
	return len(opts) == 0 && size <= maxJoined && (!hurried || time.Until(deadline) >= minPatience) &&
		t.db.usable(ctx) == nil && t.db.pacer.unhindered(t.id)
}

// setTogether is Set, in a party if there are others to make one.
func (t *Tree) setTogether(ctx context.Context, key string, value []byte) error {
	h := &t.db.host
	v, p := h.arrive(t, lattice.Entry{Key: key, Value: value})
	defer h.depart(v)
	if p != nil {
		if err := h.await(ctx, p); err == nil || errors.Is(err, lattice.ErrOutcomeUnknown) {
			return err
		}
	}
	_, err := t.set(ctx, key, value, nil, nil)
	return err
}

// arrive counts a call, and returns its party if it has one.
func (h *host) arrive(t *Tree, e lattice.Entry) (*venue, *party) {
	h.mu.Lock()
	defer h.mu.Unlock()
	v := h.venueLocked(t.id)
	v.calls, v.returning = v.calls+1, max(v.returning-1, 0)
	if v.open == nil && v.calls+v.returning > 1 && time.Now().After(v.waryUntil) {
		h.openLocked(t, v)
	}
	p := v.open
	if p != nil {
		p.members++
		if p.entries = appendEntries(p.entries, listField, 0, e); len(p.entries) >= chunkBytes {
			v.open = nil
		}
	}
	return v, p
}

func (h *host) depart(v *venue) {
	h.mu.Lock()
	defer h.mu.Unlock()
	v.calls--
}

func (h *host) venueLocked(tree string) *venue {
	v := h.venues[tree]
	if v == nil {
		if len(h.venues) >= h.sweepAt {
			maps.DeleteFunc(h.venues, func(_ string, v *venue) bool { return v.calls == 0 })
			h.sweepAt = 2*len(h.venues) + maxVenues
		}
		v = new(venue)
		h.venues[tree] = v
	}
	return v
}

// openLocked begins a party, unless the client is closed.
func (h *host) openLocked(t *Tree, v *venue) {
	ctx, cancel := context.WithCancel(context.Background())
	p, before := &party{entries: make([]byte, 0, v.size+v.size/8), cancel: cancel, done: make(chan struct{})}, v.before
	p.whole, p.split = context.WithCancel(ctx)
	if t.db.spawn(func() { h.gather(v, p, before); h.send(ctx, t, v, p) }) {
		v.open, v.before = p, p.done
	} else {
		cancel()
	}
}

// gather closes a party, once it is full or its members have stopped coming.
func (h *host) gather(v *venue, p *party, before <-chan struct{}) {
	h.mu.Lock()
	full := v.open != p
	if h.mu.Unlock(); before != nil && !full {
		select {
		case <-before:
		case <-time.After(maxFollow):
		}
	}
	convoy.Await(func() (int, bool) {
		h.mu.Lock()
		defer h.mu.Unlock()
		return p.members, v.returning == 0 || v.open != p
	})
	h.mu.Lock()
	defer h.mu.Unlock()
	if v.size = len(p.entries); v.open == p {
		v.open, v.returning = nil, v.returning/2
	}
}

func (h *host) send(ctx context.Context, t *Tree, v *venue, p *party) {
	defer close(p.done)
	defer p.cancel()
	request := withList(&pb.SetManyRequest{Tree: t.id, Options: &pb.WriteOptions{NoWait: true, Divisible: true}}, p.entries)
	// It is not paced: a window is counted in Sets, and its refusal is no caller's.
	_, p.err = do[pb.SetManyResponse](ctx, t.scope, call{
		method: pb.Data_SetMany_FullMethodName, request: request, effect: identified, options: request.Options, sendable: p.whole,
	})

	h.mu.Lock()
	defer h.mu.Unlock()
	if v.returning += p.members; p.err != nil {
		v.waryUntil = time.Now().Add(waryFor)
	}
}

// await returns a party's outcome, unless the member's context ends well before that. The last
// to leave calls it off.
func (h *host) await(ctx context.Context, p *party) error {
	select {
	case <-p.done:
		return p.err
	case <-ctx.Done():
	}
	p.split()
	h.mu.Lock()
	if p.members--; p.members == 0 {
		p.cancel()
	}
	h.mu.Unlock()
	select {
	case <-p.done:
		if errors.Is(p.err, lattice.ErrOutcomeUnknown) {
			break
		}
		return p.err
	case <-time.After(grace):
	}
	return unknown(ctx.Err())
}
