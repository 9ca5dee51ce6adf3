package commit

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"github.com/lattice-kv/lattice/internal/admit"
	"github.com/lattice-kv/lattice/internal/batch"
	"github.com/lattice-kv/lattice/internal/expiry"
	"github.com/lattice-kv/lattice/internal/fault"
	"github.com/lattice-kv/lattice/internal/store"
)

// Remembered is how long the outcome of a request that has an id is kept.
const Remembered = 10 * time.Minute

// The keys of batch.Requests:
//
//	"l" | tree id (4) | a load's name     →  how many entries it has had (8)
//	"r" | tree's name | 0 | request's id  →  fingerprint (8) | clock (8) | result
const (
	loadKey    = "l"
	requestKey = "r"

	outcomeSize = 16
)

// LoadKey returns the key in batch.Requests of a bulk load's progress. It goes with its tree.
func LoadKey(tree batch.TreeID, name string) string {
	return string(tree.AppendKey([]byte(loadKey), name))
}

// A Claim is the sole right to make the request with some id. It lasts until its caller has
// released it and what that sequenced is durable. So whoever gets the next finds the outcome among
// what is durable, or knows that there is none, before any condition or quota is looked at.
type Claim struct {
	// Result is stored or, if it is nil, that of the write's editor.
	Result []byte

	key      string
	tree, id string // parts of that
	// If newIn is not zero, no earlier arena than that one has had the id.
	newIn       uint64
	fingerprint uint64

	// Guarded by the pipeline's mutex.
	holders  int
	waiters  int
	released chan struct{} // nil until somebody waits
}

func (c *Claim) size() int64 { return int64(len(c.key) + outcomeSize + len(c.Result)) }

// Claim returns either the claim on an id, which Release must follow, or else the outcome of
// the request that had it. The fingerprint tells a retry from another request.
func (p *Pipeline) Claim(ctx context.Context, h *Handle, id string, fingerprint uint64, noWait bool) (*Claim, Outcome, error) {
	c := &Claim{key: requestKey + h.Name + "\x00" + id, fingerprint: fingerprint, holders: 1}
	c.tree, c.id = c.key[len(requestKey):][:len(h.Name)], c.key[len(c.key)-len(id):]
	if err := p.acquire(ctx, c, h, noWait); err != nil {
		return nil, Outcome{}, err
	}
	stored, err := p.recall(ctx, c)
	if stored == nil && err == nil {
		return c, Outcome{}, nil
	}
	if p.Release(c); err != nil {
		return nil, Outcome{}, err
	}
	if binary.LittleEndian.Uint64(stored) != fingerprint {
		return nil, Outcome{}, fmt.Errorf("%w: request id %q has been used for a different write to tree %q", fault.ErrInvalid, id, h.Name)
	}
	return nil, Outcome{binary.LittleEndian.Uint64(stored[8:]), bytes.Clone(stored[outcomeSize:])}, nil
}

// maxRivals is how many retries of one request may wait for it.
const maxRivals = 256

// acquire waits for any earlier attempt to end. While one is under way the outcome is unknown.
func (p *Pipeline) acquire(ctx context.Context, c *Claim, h *Handle, noWait bool) (err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return fault.ErrClosed
	}
	for rival, waiting := p.claims[c.key], false; rival != nil; rival, waiting = p.claims[c.key], true {
		if !waiting {
			patience := p.patienceLocked(h, noWait)
			var stop context.CancelFunc
			ctx, stop = context.WithTimeoutCause(ctx, patience, fmt.Errorf("waited %v", patience))
			defer stop()
		}
		if err := p.outwaitLocked(ctx, rival); err != nil {
			return fmt.Errorf("%w: an earlier attempt with this request id is still under way: %w", fault.ErrOutcomeUnknown, err)
		}
	}
	p.claims[c.key] = c
	if _, active := p.cfg.Store.Arenas(); p.marks.above(c.tree, c.id, active, p.now()) {
		c.newIn = active
	}
	return nil
}

// Patience returns how long a call to a tree may spend on attempts that others are in the way of.
func (p *Pipeline) Patience(h *Handle, noWait bool) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.patienceLocked(h, noWait)
}

func (p *Pipeline) patienceLocked(h *Handle, noWait bool) time.Duration {
	policy := p.findOrUnnamed(h).policy
	if noWait || policy.NoWait {
		return admit.UnforeseenWait
	}
	return policy.Budgets.Call
}

func (p *Pipeline) outwaitLocked(ctx context.Context, rival *Claim) error {
	if rival.waiters >= maxRivals {
		return fmt.Errorf("%d more are waiting", maxRivals)
	}
	if rival.waiters++; rival.released == nil {
		rival.released = make(chan struct{})
	}
	p.mu.Unlock()
	err := wait(ctx, p.stopping, rival.released)
	p.mu.Lock()
	if rival.waiters--; err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// recall returns what is durable under a claim's key, or nil.
func (p *Pipeline) recall(ctx context.Context, c *Claim) ([]byte, error) {
	var facts store.Facts
	defer facts.Forget()
	for {
		m := p.cfg.Store.Published()
		if c.newIn != 0 && m.Reaches(c.newIn) && !m.Has(batch.Requests, c.key) {
			return nil, nil
		}
		facts.Begin(p.cfg.Store, m, false)
		if e, _ := facts.Get(batch.Requests, c.key); facts.End() {
			return e.Value, nil
		}
		err := facts.Fetch(ctx)
		if errors.Is(err, store.ErrNoRoom) {
			err = p.Sleep(ctx, time.Millisecond)
		}
		if err != nil {
			return nil, err
		}
	}
}

// forgetRequests has the group delete the ids of a tenant's requests.
func (p *Pipeline) forgetRequests(tenant string) {
	from := requestKey + NameOf(tenant, "")
	to := []byte(from)
	to[len(to)-1]++
	p.committer.notes = append(p.committer.notes, batch.Op{Kind: batch.DeleteRange, Tree: batch.Requests, Key: from, Value: to})
}

// Release ends a caller's hold on a claim.
func (p *Pipeline) Release(c *Claim) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.releaseClaimLocked(c)
}

func (p *Pipeline) releaseClaimLocked(c *Claim) {
	if c.holders--; c.holders == 0 {
		if delete(p.claims, c.key); c.released != nil {
			close(c.released)
		}
	}
}

// rememberLocked has the group store the outcome of a request that it has accepted, if that has an id.
func (p *Pipeline) rememberLocked(r *request) {
	c := r.write.Claim
	if c == nil {
		return
	}
	result := c.Result
	if result == nil && r.write.edited() {
		result = r.scene.Result
	}
	value := binary.LittleEndian.AppendUint64(make([]byte, 0, outcomeSize+len(result)), c.fingerprint)
	value = append(binary.LittleEndian.AppendUint64(value, r.receipt.Clock), result...)
	op := batch.Op{Kind: batch.Set, Tree: batch.Requests, Key: c.key, Value: value, Deadline: expiry.Deadline(p.born(), Remembered)}
	p.committer.notes = append(p.committer.notes, op)
	_, active := p.cfg.Store.Arenas()
	p.marks.add(c.tree, c.id, active)
	c.holders, p.flight.claims = c.holders+1, append(p.flight.claims, c)
}
