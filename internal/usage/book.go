// Package usage counts the keys and bytes of the trees that have limits, exactly,
// without making the committer read the disk.
//
// A write's new entries are counted at once, and so is whatever they replace in the
// active arena. What they may replace beneath it is a debt: it is still counted,
// until somebody has looked it up. So an account is always an upper bound, and is
// exact when it has no debts. A bound may admit a write but never refuse one.
//
// The committer stages each group in a Draft. The settler, a goroutine, pays debts for
// callers who need exact figures. The materialiser saves accounts with each arena,
// after paying that arena's debts or, far from any limit, writing them off. An account
// that has had debts written off is loose, until its tree has been counted again.
package usage

import (
	"container/list"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/google/btree"

	"github.com/lattice-kv/lattice/internal/batch"
	"github.com/lattice-kv/lattice/internal/expiry"
	"github.com/lattice-kv/lattice/internal/quota"
	"github.com/lattice-kv/lattice/internal/store"
)

// Config configures a Book.
type Config struct {
	Store      *store.Store
	ArenaBytes int64
	// Crowded is called when Book.Crowded has become true.
	Crowded func()
}

// A Book holds the accounts.
type Book struct {
	cfg   Config
	clock *expiry.Clock
	nodes *btree.FreeListG[lot]
	wake  chan struct{} // for the settler

	// reading is held, before mu, while debts are paid and while a job opens its scan.
	// Neither may overlap the loading of the arena that it is from.
	reading sync.Mutex

	mu       sync.Mutex // never held during I/O
	accounts map[batch.TreeID]*Account
	most     int            // that there have been in that map
	closed   []batch.TreeID // of accounts that may still be on the disk
	arena    uint64         // the number of the active one
	// The accounts that are to be saved with each arena.
	active, sealed []*Account
	settler        settler

	unsaved, crowded atomic.Bool
}

type settler struct {
	queue   list.List  // of the accounts that may have work
	blocked []*Account // on the limits below
	jobs    map[*job]*Account
	counts  int    // how many of the jobs count a whole tree
	lots    int64  // how many deadlines jobs have added since the last seal
	litter  []*job // called off, with scans to close
}

// Open returns the book, with the accounts that were saved with the pin.
func Open(cfg Config) (*Book, error) {
	b := &Book{
		cfg: cfg, clock: cfg.Store.Clock(), nodes: btree.NewFreeListG[lot](btree.DefaultFreeListSize),
		wake: make(chan struct{}, 1), accounts: map[batch.TreeID]*Account{},
	}
	b.settler.jobs = map[*job]*Account{}
	_, b.arena = cfg.Store.Arenas()
	return b, b.load()
}

// Accounts returns the accounts that are open, by tree.
func (b *Book) Accounts() map[batch.TreeID]*Account {
	b.mu.Lock()
	defer b.mu.Unlock()
	return maps.Clone(b.accounts)
}

// OpenAccount opens a tree's account. Unless the tree is known to be empty it must be
// counted, and no group that writes to it may be in flight.
func (b *Book) OpenAccount(tree batch.TreeID, empty bool) *Account {
	b.mu.Lock()
	defer b.mu.Unlock()
	a := b.newAccount(tree)
	a.loose, a.unknown = !empty, !empty
	b.touchLocked(a)
	if a.refresh(); !empty {
		b.queueLocked(a)
	}
	return a
}

func (b *Book) newAccount(tree batch.TreeID) *Account {
	a := &Account{tree: tree, first: b.arena, wipe: true, horizon: never}
	a.own.members, a.own.ofTree = []*Account{a}, true
	b.accounts[tree] = a
	b.most = max(b.most, len(b.accounts))
	return a
}

// CloseAccount closes an account, and has it removed from the disk.
func (b *Book) CloseAccount(a *Account) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.resetLocked(a)
	a.refresh()
	a.wake(nil)
	if s := a.tenant; s != nil {
		last := s.members[len(s.members)-1]
		s.members[a.slot], last.slot = last, a.slot
		s.members = slices.Delete(s.members, len(s.members)-1, len(s.members))
	}
	a.closed, a.tenant, a.own.ofTree, a.own.limits = true, nil, false, nil
	if delete(b.accounts, a.tree); len(b.accounts) < b.most/4 { // A map never shrinks.
		b.accounts, b.most = maps.Collect(maps.All(b.accounts)), len(b.accounts)
	}
	if a.onDisk {
		b.closed = append(b.closed, a.tree)
	}
	// Closed accounts must not pile up while the active arena stays open.
	if len(b.active) > 2*len(b.accounts) {
		b.active = slices.DeleteFunc(b.active, func(a *Account) bool { return a.closed })
	}
}

// Join makes an account part of its tenant's scope, unless it is already.
func (b *Book) Join(a *Account, tenant *Scope) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if a.tenant == nil {
		a.tenant, a.slot, tenant.members = tenant, len(tenant.members), append(tenant.members, a)
		tenant.change(figures{}, a.figures)
		tenant.due = min(tenant.due, a.due())
	}
}

// Limit sets a scope's limits. Those of a tenant need an account for each of its
// trees. With grace, first limits wait to apply until the scope has been counted.
func (b *Book) Limit(s *Scope, limits *quota.Limits, grace bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !limits.Counted() {
		limits = nil
	}
	s.limits, s.grace = limits, s.unknown > 0 && (s.grace || grace && s.limits == nil)
	s.wake(nil)
}

// Wake has the writes that are waiting on an account look again.
func (b *Book) Wake(a *Account) {
	b.mu.Lock()
	defer b.mu.Unlock()
	a.wake(nil)
}

// touchLocked has an account saved with the active arena.
func (b *Book) touchLocked(a *Account) {
	if a.touched != b.arena {
		a.touched, b.active = b.arena, append(b.active, a)
	}
}

// resetLocked forgets all that an account has counted, owes and is doing.
func (b *Book) resetLocked(a *Account) {
	for len(a.jobs) > 0 {
		j := a.jobs[0]
		b.endJobLocked(a, j)
		b.settler.litter = append(b.settler.litter, j)
		b.rouse()
	}
	a.base, a.sealed, a.active = layer{}, layer{}, layer{}
	a.guess, a.loose, a.unknown = quota.Tally{}, false, false
	a.first, a.wipe, a.horizon = b.arena, true, never
	a.atSeal.certainty = min(a.atSeal.certainty, quota.AtMost)
	a.resets++
}

// Crowded reports whether the settler is waiting for the active arena to be sealed.
func (b *Book) Crowded() bool { return b.crowded.Load() }

// Unsaved reports whether sealing the active arena would save the next Open work.
func (b *Book) Unsaved() bool { return b.unsaved.Load() }
