package client

import (
	"context"
	"time"
	"unicode/utf8"

	"github.com/lattice-kv/lattice"
	pb "github.com/lattice-kv/lattice/api/lattice/v1"
)

// A Snapshot is a [lattice.Snapshot]. It is the server's, and outlasts a connection but not a restart.
type Snapshot struct {
	names namespace
	id    string
	at    time.Time
}

// A ReadOnlyTree is a tree as a [Snapshot] has it.
type ReadOnlyTree struct{ reader }

// A TreeSnapshot is a [Snapshot] of which only one tree can be read.
type TreeSnapshot struct {
	*ReadOnlyTree
	at time.Time
}

// Snapshot is [lattice.DB.Snapshot].
func (n *namespace) Snapshot(ctx context.Context) (*Snapshot, error) {
	reply, err := do[pb.Snapshot](ctx, n.scope, call{method: pb.Data_OpenSnapshot_FullMethodName, request: &pb.OpenSnapshotRequest{Tenant: n.tenant}})
	if err != nil {
		return nil, err
	}
	return &Snapshot{*n, reply.Id, reply.Time.AsTime()}, nil
}

// SnapshotByID is [lattice.DB.SnapshotByID].
func (n *namespace) SnapshotByID(ctx context.Context, id string) (*Snapshot, error) {
	if id == "" || !utf8.ValidString(id) {
		return nil, lattice.ErrSnapshotExpired
	}
	// To read no keys of any tree is to ask whether it is open.
	s := &Snapshot{names: *n, id: id}
	tree, err := s.Tree("any")
	if err == nil {
		_, err = tree.GetMany(ctx, nil)
	}
	if err != nil {
		return nil, err
	}
	return s, nil
}

// ID returns a name for the snapshot that cannot be guessed, and is safe in a URL.
func (s *Snapshot) ID() string { return s.id }

// Time is [lattice.Snapshot.Time], by the server's clock. It is zero for one that was found by its id.
func (s *Snapshot) Time() time.Time { return s.at }

// Tree is [lattice.Snapshot.Tree]. It does not ask the server.
func (s *Snapshot) Tree(name string) (*ReadOnlyTree, error) {
	tree, err := s.names.named(name)
	if err != nil {
		return nil, err
	}
	return &ReadOnlyTree{reader{tree, s.id}}, nil
}

// Close ends the snapshot. If the server cannot be told within a second, it is left to expire.
func (s *Snapshot) Close() { s.names.closeSnapshot(s.id) }

func (s scope) closeSnapshot(id string) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = s.arrange(ctx, pb.Data_CloseSnapshot_FullMethodName, &pb.Snapshot{Tenant: s.tenant, Id: id})
}

// Snapshot is [lattice.Tree.Snapshot].
func (t *Tree) Snapshot(ctx context.Context) (*TreeSnapshot, error) {
	s, err := (&namespace{scope{db: t.db, tenant: t.tenant}}).Snapshot(ctx)
	if err != nil {
		return nil, err
	}
	return &TreeSnapshot{&ReadOnlyTree{reader{t.scope, s.id}}, s.at}, nil
}

// Time is [Snapshot.Time].
func (t *TreeSnapshot) Time() time.Time { return t.at }

// Close is [Snapshot.Close].
func (t *TreeSnapshot) Close() { t.closeSnapshot(t.snapshot) }
