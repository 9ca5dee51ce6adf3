// Package intake bounds what a server holds for its callers: their calls, and the bytes of their
// requests and replies. Bytes are granted before a request is read.
//
// Nobody has a fixed share. Each tenant, and each lane of a tenant's, may hold only a multiple of
// what is still free. So a flood takes most of the whole, and always leaves room for a newcomer.
package intake

import (
	"container/list"
	"sync"
	"time"

	"github.com/lattice-kv/lattice"
)

const (
	// Free is the size up to which a message is counted only as a call.
	Free = 4 << 10
	// CallBytes is the buffers that a call may have without their being held. A stream that has more
	// counts as more calls.
	CallBytes = 64 << 10
	// MaxMessage is the size of the largest request: a full batch, with room for its framing.
	MaxMessage = lattice.MaxBatchSize + 48*lattice.MaxBatchEntries
	// MaxLasting is for a request that is kept while replies are streamed: a range, and some names.
	MaxLasting = 4 * lattice.MaxKeySize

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
	// overdraft is the one hold that may have bytes beyond the limit, so that any message can pass.
	// Those are kept out of the pool, or nobody else would have room meanwhile.
	overdraft *Hold
	overdrawn int64
}

// A Party is whose something is. A lane is a tree if that is known, and otherwise a size of request.
// One that is no tree begins with a zero byte.
type Party struct {
	Tenant, Lane string
	// Replies keeps those apart from the lane's requests, so that a tree is read while it is flooded.
	Replies bool
}

func (p Party) whole() Party { return Party{Tenant: p.Tenant} }

// BySize returns the party of a request that has not been read.
func BySize(tenant string, size int64) Party {
	if size > 128<<10 {
		return Party{Tenant: tenant, Lane: "\x00large"}
	}
	return Party{Tenant: tenant, Lane: "\x00small"}
}

type pool struct {
	limit, used int64
	byParty     map[Party]int64 // a tenant's sum has no lane
}

func (p *pool) fits(party Party, n int64) bool {
	free := p.limit - p.used - n
	// The first unit is not counted, so that a pool of one can be used.
	within := func(party Party, share int64) bool { return p.byParty[party]+n-1 <= share*free }
	return free >= 0 && within(party.whole(), tenantShare) && (party == party.whole() || within(party, laneShare))
}

func (p *pool) add(party Party, n int64) {
	p.used += n
	for more := true; more; party, more = party.whole(), party != party.whole() {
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
	return in.calls.used, in.bytes.used + in.overdrawn
}

// Enter counts a call, or refuses it. Leave must follow.
func (in *Intake) Enter(party Party) error { return in.Recount(party, 0, 1) }

// Leave ends a call.
func (in *Intake) Leave(party Party) { _ = in.Recount(party, 1, 0) } // Only more can be refused.

// Recount changes how many calls something counts as, or refuses. Nothing counts as more than a
// quarter of them all, so that it can be let in.
func (in *Intake) Recount(party Party, from, to int64) error {
	most := max(in.calls.limit/4, 1)
	n := min(to, most) - min(from, most)
	in.mu.Lock()
	defer in.mu.Unlock()
	if n > 0 && !in.calls.fits(party, n) {
		return party.refusal(0)
	}
	in.calls.add(party, n)
	return nil
}
