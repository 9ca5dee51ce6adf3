package commit

import (
	"container/list"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lattice-kv/lattice/internal/admit"
	"github.com/lattice-kv/lattice/internal/batch"
	"github.com/lattice-kv/lattice/internal/fault"
	"github.com/lattice-kv/lattice/internal/notify"
	"github.com/lattice-kv/lattice/internal/quota"
	"github.com/lattice-kv/lattice/internal/saturation"
	"github.com/lattice-kv/lattice/internal/usage"
	"github.com/lattice-kv/lattice/wal"
)

// A tree is what the pipeline keeps for a name that is in the catalog, is an alias or the
// target of one, or is in use.
type tree struct {
	name   string
	tenant *tenant // nil if it has none

	number    atomic.Uint32 // its batch.TreeID; zero until its first write
	state     atomic.Int32  // that of the verdict
	forgotten atomic.Bool
	exists    atomic.Bool   // as of the last write sequenced
	changed   atomic.Uint64 // the wal.Position of that write
	// These are as of the last group acknowledged.
	target  atomic.Pointer[tree] // nil unless it is an alias
	rules   atomic.Pointer[Rules]
	account atomic.Pointer[usage.Account] // nil unless it is counted

	quotaCounts quotaCounters

	// Guarded by the pipeline's mutex.
	policy     *Policy
	lane       admit.Lane[*request]
	verdict    saturation.Verdict
	lag        time.Duration
	counts     Counts
	nagging    quota.Nagging
	knownSince time.Duration
	waiters    list.List // of *waiter
	watchers   []*notify.Mailbox
	record     wal.Position  // the last that it had a write in
	aliases    []*tree       // that point at it
	turned     chan struct{} // if somebody is reading an alias's feed: closed when it is swapped
	counting   int           // how many of its writes are waiting for a count
	used       bool          // it has existed under its id
	busy       bool          // it is in registry.busy
	waiting    bool          // it is in registry.waiting
}

func (t *tree) id() batch.TreeID { return batch.TreeID(t.number.Load()) }

func (t *tree) change(record wal.Position) {
	if t.changed.Load() != uint64(record) {
		t.changed.Store(uint64(record))
	}
}

// changedSince reports whether a write to it has been sequenced in some record or a later one.
func (t *tree) changedSince(record wal.Position) bool { return t.changed.Load() >= uint64(record) }

func (t *tree) hasWaiters() bool { return t.lane.Parked() || t.waiters.Len() > 0 }

// resolved returns the tree that a name leads to. Nil leads to nil.
func (t *tree) resolved() *tree {
	if t != nil {
		if target := t.target.Load(); target != nil {
			return target
		}
	}
	return t
}

// counted reports whether some limit calls for its keys and bytes to be counted.
func (t *tree) counted() bool {
	return t.rules.Load().Counted() || t.tenant != nil && t.tenant.rules.Load().Counted()
}

// A Handle names a tree, which need not exist, and remembers where it found it.
type Handle struct {
	Name   string
	tenant string
	pinned string // if set, the only tree that it may write to
	tree   atomic.Pointer[tree]
}

// NewHandle returns a handle for a name.
func NewHandle(name string) *Handle { return &Handle{Name: name, tenant: TenantOf(name)} }

// Pin returns a handle whose writes fail once its name leads to another tree than it does now.
func (p *Pipeline) Pin(h *Handle) *Handle {
	return &Handle{Name: h.Name, tenant: h.tenant, pinned: p.Resolve(h)}
}

// A registry finds trees and tenants by name. It is guarded by the pipeline's mutex, and
// its maps by their own as well, so that a lookup need not wait for writers.
type registry struct {
	names    sync.RWMutex
	byName   map[string]*tree
	tenants  map[string]*tenant
	defaults atomic.Pointer[Rules] // of new tenants

	most     int // names that byName has had at once
	lastID   batch.TreeID
	spareIDs []batch.TreeID // given to names that never came to exist

	// unnamed is judged like any other tree, and stands for those that are not busy
	// and those that do not exist.
	unnamed tree
	busy    []*tree // those that the next sample must look at
	waiting []*tree // those with waiters to release
}

func (g *registry) lookup(name string) *tree {
	g.names.RLock()
	defer g.names.RUnlock()
	return g.byName[name]
}

// find returns the tree that a handle leads to, or nil.
func (g *registry) find(h *Handle) *tree {
	t := h.tree.Load()
	if t == nil || t.forgotten.Load() {
		t = g.lookup(h.Name)
		h.tree.Store(t)
	}
	return t.resolved()
}

func (g *registry) caller(h *Handle) caller {
	if t := g.find(h); t != nil {
		return caller{h.Name, t, t.tenant}
	}
	return caller{h.Name, nil, g.lookupTenant(h.tenant)}
}

// ID returns the id under which a tree's keys are stored, or zero if it has none. What
// is read under an id holds only if the handle still has it afterwards.
func (p *Pipeline) ID(h *Handle) batch.TreeID {
	if t := p.trees.find(h); t != nil {
		return t.id()
	}
	return 0
}

// trackLocked returns the tree with a name, and has it sampled. A name that is
// new is remembered for as long as it is in use.
func (p *Pipeline) trackLocked(name string) *tree {
	g := &p.trees
	t := g.byName[name]
	if t == nil {
		now := p.now()
		t = &tree{name: strings.Clone(name), policy: p.cfg.Policy, verdict: g.unnamed.verdict, knownSince: now}
		t.state.Store(int32(t.verdict.State))
		t.rules.Store(&noRules)
		if tenant := TenantOf(name); tenant != "" {
			t.tenant = p.tenantLocked(tenant)
			t.lane.Party, t.tenant.members[t] = &t.tenant.party, struct{}{}
		}
		p.signal.census[t.verdict.State]++
		p.queue.SetGate(&t.lane, g.unnamed.lane.Gate(), now)
		g.names.Lock()
		g.byName[t.name] = t
		g.names.Unlock()
		g.most = max(g.most, len(g.byName))
	}
	g.stirLocked(t)
	return t
}

// resolveLocked is trackLocked for the tree that a name leads to.
func (p *Pipeline) resolveLocked(name string) *tree {
	t := p.trackLocked(name).resolved()
	p.trees.stirLocked(t)
	return t
}

// forWriteLocked is resolveLocked for a tree that needs an id.
func (p *Pipeline) forWriteLocked(h *Handle) (*tree, error) {
	t := p.trees.find(h)
	if t == nil || !t.busy {
		t = p.resolveLocked(h.Name)
	}
	return t, p.trees.numberLocked(t)
}

// numberLocked gives a tree an id, unless it has one.
func (g *registry) numberLocked(t *tree) error {
	switch last := len(g.spareIDs) - 1; {
	case t.id() != 0:
	case last >= 0:
		t.number.Store(uint32(g.spareIDs[last]))
		g.spareIDs = g.spareIDs[:last]
	case g.lastID+1 == batch.Fields:
		return fmt.Errorf("%w: all %d tree ids have been used", fault.ErrTooLarge, g.lastID)
	default:
		g.lastID++
		t.number.Store(uint32(g.lastID))
	}
	return nil
}

func (g *registry) stirLocked(t *tree) {
	if !t.busy {
		t.busy, g.busy = true, append(g.busy, t)
	}
}

func (g *registry) stirAllLocked() {
	if len(g.busy) < len(g.byName) {
		for _, t := range g.byName {
			g.stirLocked(t)
		}
	}
}

// restLocked ends the sampling of a tree that the unnamed one can stand for, and
// reports whether it did. If the tree does not exist either, it is forgotten.
func (p *Pipeline) restLocked(t *tree) bool {
	g := &p.trees
	inUse := !t.lane.Idle() || t.lane.Visited() || t.waiters.Len() > 0 || t.counting > 0 || !p.control.Idle() && !t.exists.Load() ||
		p.aloftLocked(t.record) || t.policy != p.cfg.Policy || t.lag > g.unnamed.lag
	kept := t.exists.Load() || len(t.watchers) > 0 || t.target.Load() != nil || len(t.aliases) > 0
	switch {
	case inUse:
		return false
	// Observers who have been told of pressure must be told when it ends.
	case !kept && t.verdict.State == g.unnamed.verdict.State && (t.verdict.AtRest() || t.counts.Transitions == nil):
		p.forgetLocked(t)
	case !t.verdict.AtRest() || t.lane.Gate() != admit.Open:
		return false
	}
	t.busy = false
	return true
}

func (p *Pipeline) forgetLocked(t *tree) {
	g := &p.trees
	p.signal.census[t.verdict.State]--
	t.forgotten.Store(true)
	g.names.Lock()
	delete(g.byName, t.name)
	g.names.Unlock()
	if p.unmeterLocked(t); t.id() != 0 && !t.used {
		g.spareIDs = append(g.spareIDs, t.id())
	}
	if t.tenant != nil {
		delete(t.tenant.members, t)
		g.forgetTenantLocked(t.tenant)
	}
}
