// Package notify carries changes of state to those who asked for them, without
// ever making the sender wait.
package notify

import (
	"sync"
	"time"

	"github.com/lattice-kv/lattice/internal/saturation"
)

// A Change has the fields of lattice.Change, which documents them.
type Change struct {
	Tree             string
	Previous, New    saturation.State
	Cause            saturation.Cause
	ObservedAt       time.Time
	Partition, Shard *int
}

// A Mailbox holds changes in order, and only so many for one tree. Past that a
// change is folded into the tree's last, so what is taken out is always an
// unbroken chain that ends in the true state.
type Mailbox struct {
	perTree int
	ready   chan struct{}

	mu      sync.Mutex
	changes []*Change
	trees   map[string]pending
}

type pending struct {
	last  *Change
	count int
}

// NewMailbox returns a mailbox that holds up to perTree changes for each tree.
func NewMailbox(perTree int) *Mailbox {
	return &Mailbox{perTree: perTree, ready: make(chan struct{}, 1), trees: map[string]pending{}}
}

// Ready has a value after each Put.
func (m *Mailbox) Ready() <-chan struct{} { return m.ready }

// Put adds a change.
func (m *Mailbox) Put(c Change) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if p := m.trees[c.Tree]; p.count == m.perTree {
		c.Previous = p.last.Previous
		*p.last = c
	} else {
		m.changes, m.trees[c.Tree] = append(m.changes, &c), pending{&c, p.count + 1}
	}
	select {
	case m.ready <- struct{}{}:
	default:
	}
}

// Take returns the oldest change, if there is one.
func (m *Mailbox) Take() (Change, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for len(m.changes) > 0 {
		c := m.changes[0]
		m.changes[0], m.changes = nil, m.changes[1:]
		if p := m.trees[c.Tree]; p.count == 1 {
			delete(m.trees, c.Tree)
		} else {
			m.trees[c.Tree] = pending{p.last, p.count - 1}
		}
		if c.Previous != c.New { // Otherwise it has been folded away.
			return *c, true
		}
	}
	return Change{}, false
}
