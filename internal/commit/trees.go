package commit

import (
	"encoding/binary"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/lattice-kv/lattice/internal/admit"
	"github.com/lattice-kv/lattice/internal/batch"
	"github.com/lattice-kv/lattice/internal/fault"
	"github.com/lattice-kv/lattice/internal/saturation"
	"github.com/lattice-kv/lattice/internal/store"
)

// A tree is what the pipeline keeps for a name that is in the catalog, or has
// been written to lately.
type tree struct {
	name string
	id   batch.TreeID

	state     atomic.Int32 // the saturation.State of its own lane
	forgotten atomic.Bool

	// Guarded by the pipeline's mutex.
	lane    admit.Lane[*request]
	verdict saturation.Verdict
	takenAt time.Duration // when its last write was sequenced
	exists  bool          // as of the last write sequenced
	busy    bool          // it is in registry.busy
}

// catalogOp returns the op that records the tree's creation or, if it does not
// exist, its drop.
func (t *tree) catalogOp() batch.Op {
	if !t.exists {
		return batch.Op{Kind: batch.Delete, Tree: batch.Catalog, Key: t.name}
	}
	return batch.Op{Kind: batch.Set, Tree: batch.Catalog, Key: t.name, Value: binary.BigEndian.AppendUint32(nil, uint32(t.id))}
}

// A Handle names a tree, which need not exist, and remembers where it found it.
type Handle struct {
	Name string
	tree atomic.Pointer[tree]
}

func (h *Handle) cached() *tree {
	if t := h.tree.Load(); t != nil && !t.forgotten.Load() {
		return t
	}
	return nil
}

// A registry finds trees by name. It is guarded by the pipeline's mutex.
type registry struct {
	byName map[string]*tree
	lastID batch.TreeID
	busy   []*tree // those that the next sample must look at
}

func (g *registry) load(s *store.Store) error {
	g.byName = make(map[string]*tree)
	scan, err := s.Scan(batch.Catalog, "", "", false)
	if err != nil {
		return err
	}
	defer scan.Close()
	var e store.Entry
	for {
		if ok, err := scan.Next(&e); !ok {
			return err
		}
		t := &tree{name: e.Key, id: batch.TreeID(binary.BigEndian.Uint32(e.Value)), exists: true}
		g.byName[t.name], g.lastID = t, max(g.lastID, t.id)
	}
}

func (g *registry) findLocked(h *Handle) *tree {
	t := h.cached()
	if t == nil {
		t = g.byName[h.Name]
		h.tree.Store(t)
	}
	return t
}

// forWriteLocked returns the tree of a handle, and gives a new name an id.
func (g *registry) forWriteLocked(h *Handle) (*tree, error) {
	t := g.findLocked(h)
	if t == nil {
		if g.lastID+1 == batch.Meta {
			return nil, fmt.Errorf("%w: all %d tree ids have been used", fault.ErrTooLarge, g.lastID)
		}
		g.lastID++
		t = &tree{name: h.Name, id: g.lastID}
		g.byName[t.name] = t
	}
	if !t.busy {
		t.busy, g.busy = true, append(g.busy, t)
	}
	return t, nil
}

// restLocked ends the sampling of a tree that has nothing queued or in flight,
// and forgets it if it does not exist.
func (g *registry) restLocked(t *tree) {
	if t.busy = false; !t.exists {
		t.forgotten.Store(true)
		delete(g.byName, t.name)
	}
}

func (p *Pipeline) find(h *Handle) *tree {
	if t := h.cached(); t != nil {
		return t
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.trees.findLocked(h)
}

// ID returns the id under which a tree's keys are stored. If ok is false the
// tree has none.
func (p *Pipeline) ID(h *Handle) (id batch.TreeID, ok bool) {
	if t := p.find(h); t != nil {
		return t.id, true
	}
	return 0, false
}

// State returns the pressure that a write to the tree would meet.
func (p *Pipeline) State(h *Handle) saturation.State {
	state := p.state.Load()
	if t := p.find(h); t != nil {
		state = max(state, t.state.Load())
	}
	return saturation.State(state)
}
