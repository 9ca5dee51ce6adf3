package commit

import (
	"container/list"
	"encoding/binary"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lattice-kv/lattice/internal/admit"
	"github.com/lattice-kv/lattice/internal/batch"
	"github.com/lattice-kv/lattice/internal/fault"
	"github.com/lattice-kv/lattice/internal/notify"
	"github.com/lattice-kv/lattice/internal/saturation"
	"github.com/lattice-kv/lattice/wal"
)

// A tree is what the pipeline keeps for a name that is in the catalog, or in use.
type tree struct {
	name string

	number    atomic.Uint32 // its batch.TreeID; zero until its first write
	state     atomic.Int32  // that of the verdict
	forgotten atomic.Bool

	// Guarded by the pipeline's mutex.
	policy     *Policy
	lane       admit.Lane[*request]
	verdict    saturation.Verdict
	lag        time.Duration
	counts     Counts
	knownSince time.Duration
	waiters    list.List // of channels, for WaitHealthy
	watchers   []*notify.Mailbox
	record     wal.Position // the last that it had a write in
	exists     bool         // as of the last write sequenced
	busy       bool         // it is in registry.busy
	waiting    bool         // it is in registry.waiting
}

func (t *tree) id() batch.TreeID { return batch.TreeID(t.number.Load()) }

func (t *tree) hasWaiters() bool { return t.lane.Parked() || t.waiters.Len() > 0 }

// catalogOp returns the op that records the tree's creation or, if it does not
// exist, its drop.
func (t *tree) catalogOp() batch.Op {
	if !t.exists {
		return batch.Op{Kind: batch.Delete, Tree: batch.Catalog, Key: t.name}
	}
	return batch.Op{Kind: batch.Set, Tree: batch.Catalog, Key: t.name, Value: binary.BigEndian.AppendUint32(nil, uint32(t.id()))}
}

// A Handle names a tree, which need not exist, and remembers where it found it.
type Handle struct {
	Name string
	tree atomic.Pointer[tree]
}

// A registry finds trees by name. It is guarded by the pipeline's mutex, and
// byName by its own as well, so that a lookup need not wait for writers.
type registry struct {
	names  sync.RWMutex
	byName map[string]*tree
	lastID batch.TreeID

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

func (g *registry) find(h *Handle) *tree {
	t := h.tree.Load()
	if t == nil || t.forgotten.Load() {
		t = g.lookup(h.Name)
		h.tree.Store(t)
	}
	return t
}

// ID returns the id under which a tree's keys are stored. If ok is false the
// tree has none.
func (p *Pipeline) ID(h *Handle) (id batch.TreeID, ok bool) {
	if t := p.trees.find(h); t != nil {
		id = t.id()
	}
	return id, id != 0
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
		p.signal.census[t.verdict.State]++
		p.queue.SetGate(&t.lane, g.unnamed.lane.Gate(), now)
		g.names.Lock()
		g.byName[t.name] = t
		g.names.Unlock()
	}
	g.stirLocked(t)
	return t
}

// forWriteLocked is trackLocked for a tree that needs an id.
func (p *Pipeline) forWriteLocked(h *Handle) (*tree, error) {
	g := &p.trees
	t := g.find(h)
	if t == nil || !t.busy {
		t = p.trackLocked(h.Name)
	}
	if t.id() == 0 {
		if g.lastID+1 == batch.Cursors {
			return nil, fmt.Errorf("%w: all %d tree ids have been used", fault.ErrTooLarge, g.lastID)
		}
		g.lastID++
		t.number.Store(uint32(g.lastID))
	}
	return t, nil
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
	inUse := !t.lane.Idle() || t.waiters.Len() > 0 || !p.control.Idle() && !t.exists ||
		p.flight.aloft && t.record == p.flight.record || t.policy != p.cfg.Policy || t.lag > g.unnamed.lag
	switch {
	case inUse:
		return false
	// Observers who have been told of pressure must be told when it ends.
	case !t.exists && len(t.watchers) == 0 && t.verdict.State == g.unnamed.verdict.State && (t.verdict.AtRest() || t.counts.Transitions == nil):
		p.signal.census[t.verdict.State]--
		t.forgotten.Store(true)
		g.names.Lock()
		delete(g.byName, t.name)
		g.names.Unlock()
	case !t.verdict.AtRest() || t.lane.Gate() != admit.Open:
		return false
	}
	t.busy = false
	return true
}
