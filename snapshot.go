package lattice

import (
	"context"
	"crypto/rand"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lattice-kv/lattice/internal/commit"
	"github.com/lattice-kv/lattice/internal/store"
)

// A Snapshot is all the trees of a tenant, or of none, as they were at one moment. It is
// safe for concurrent use. It holds up no writer, and keeps little but disk space from
// being freed.
//
// It ends with Close, or once it has gone unused for [Options.SnapshotIdleTime], and its
// calls then get [ErrSnapshotExpired]. It is in use for as long as a loop over a scan runs.
type Snapshot struct {
	names namespace
	id    string
	data  *store.Snapshot
	at    time.Time
	ended atomic.Bool

	mu       sync.Mutex
	users    int
	lastUsed time.Time
	timer    *time.Timer
}

// Snapshot returns the trees as they are now, with every acknowledged write and nothing
// later. Its entries never expire, and have the TTL that is left now. That of a DB leaves
// out its tenants' trees.
//
// It copies nothing. Past [MaxSnapshots] or [MaxSnapshotsInAll] it fails with [ErrTooLarge].
func (n *namespace) Snapshot(ctx context.Context) (*Snapshot, error) {
	if err := n.db.usable(ctx); err != nil {
		return nil, err
	}
	before := n.db.store.Clock().Stamp()
	data, err := n.db.store.Snapshot()
	if err != nil {
		return nil, err
	}
	s := &Snapshot{names: *n, id: rand.Text(), data: data, lastUsed: time.Now()}
	s.at = time.Unix(0, before.Wall+max(data.Time()-before.Time, 0))
	if err := n.db.snapshots.add(s); err != nil {
		data.Close()
		return nil, err
	}
	return s, nil
}

// SnapshotByID returns the open snapshot that has an [Snapshot.ID], which counts as a use of
// it. Any other id gives [ErrSnapshotExpired], that of another tenant's snapshot included.
func (n *namespace) SnapshotByID(ctx context.Context, id string) (*Snapshot, error) {
	if err := n.db.usable(ctx); err != nil {
		return nil, err
	}
	s := n.db.snapshots.find(n.tenant, id)
	if s == nil {
		return nil, ErrSnapshotExpired
	}
	s.enter()
	defer s.leave()
	if err := s.err(); err != nil {
		return nil, err
	}
	return s, nil
}

// ID returns a name for the snapshot that cannot be guessed, and is safe in a URL.
func (s *Snapshot) ID() string { return s.id }

// Time returns when it was taken, from which its entries' TTLs run.
func (s *Snapshot) Time() time.Time { return s.at }

// A ReadOnlyTree is a tree as a [Snapshot] has it. It has the reads of a [Tree], and they
// cost its tenant the same.
type ReadOnlyTree struct{ reader }

// Tree returns the tree that a name or an alias led to when the snapshot was taken,
// whatever has become of either since. One that did not exist reads as empty.
func (s *Snapshot) Tree(name string) (*ReadOnlyTree, error) {
	name, err := s.names.id(name)
	if err != nil {
		return nil, err
	}
	s.enter()
	defer s.leave()
	id, err := commit.IDIn(s.data, name)
	if err != nil {
		return nil, err
	}
	return &ReadOnlyTree{reader{db: s.names.db, handle: commit.NewHandle(name), snapshot: s, id: id}}, nil
}

// Close ends the snapshot, and the scans that are under way on it. It may be called again.
func (s *Snapshot) Close() {
	s.mu.Lock()
	s.ended.Store(true)
	s.timer.Stop()
	s.mu.Unlock()
	s.data.Close()
	s.names.db.snapshots.remove(s)
}

// err returns that of a call on a snapshot that has ended.
func (s *Snapshot) err() error {
	switch {
	case !s.ended.Load():
		return nil
	case s.names.db.closed.Load():
		return ErrClosed
	}
	return ErrSnapshotExpired
}

// enter keeps the snapshot from being idle until leave.
func (s *Snapshot) enter() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.users++
}

func (s *Snapshot) leave() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.users, s.lastUsed = s.users-1, time.Now()
}

// closeWhenIdle has the snapshot closed once it has gone unused for some time.
func (s *Snapshot) closeWhenIdle(limit time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.timer = time.AfterFunc(limit, func() {
		if s.expire(limit) {
			s.Close()
		}
	})
}

// expire marks the snapshot as ended if it is idle, and otherwise sets the timer for when
// it next may be.
func (s *Snapshot) expire(limit time.Duration) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	left := limit
	if s.users == 0 {
		left -= time.Since(s.lastUsed)
	}
	if left <= 0 {
		s.ended.Store(true)
	} else if !s.ended.Load() {
		s.timer.Reset(left)
	}
	return left <= 0
}

// A TreeSnapshot is a [Snapshot] of which only one tree can be read.
type TreeSnapshot struct{ *ReadOnlyTree }

// Snapshot is the short form of [DB.Snapshot] or [Tenant.Snapshot], and [Snapshot.Tree].
func (t *Tree) Snapshot(ctx context.Context) (*TreeSnapshot, error) {
	tenant, name := SplitID(t.Name())
	s, err := (&namespace{t.db, tenant}).Snapshot(ctx)
	if err != nil {
		return nil, err
	}
	tree, err := s.Tree(name)
	if err != nil {
		s.Close()
		return nil, err
	}
	return &TreeSnapshot{tree}, nil
}

// Time is [Snapshot.Time].
func (t *TreeSnapshot) Time() time.Time { return t.snapshot.at }

// Close is [Snapshot.Close].
func (t *TreeSnapshot) Close() { t.snapshot.Close() }
