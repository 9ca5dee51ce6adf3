package client

import (
	"context"
	"time"

	"github.com/lattice-kv/lattice"
	pb "github.com/lattice-kv/lattice/api/lattice/v1"
	"github.com/lattice-kv/lattice/internal/wire"
)

// A Tree is a [lattice.Tree].
type Tree struct {
	reader
	metered
}

// Name returns the tree's id: its name or, for a tenant's tree, t/{tenant}/{name}.
func (t *Tree) Name() string { return t.id }

// State returns the last state that any reply gave for the tree, without asking the server. After 2 s
// with no news and no write under way it is Healthy, so that a producer who has stopped tries again.
func (t *Tree) State() lattice.State { return t.db.pacer.state(t.id) }

// Status describes the tree as it is now.
func (t *Tree) Status(ctx context.Context) (lattice.TreeStatus, error) { return t.status(ctx) }

func (s scope) status(ctx context.Context) (lattice.TreeStatus, error) {
	reply, err := do[pb.TreeStatus](ctx, s, call{method: pb.Data_GetState_FullMethodName, request: &pb.TreeRequest{Tree: s.id}})
	if err != nil {
		return lattice.TreeStatus{}, err
	}
	return wire.FromTreeStatus(reply), nil
}

// Create makes it exist, if it does not already.
func (t *Tree) Create(ctx context.Context) error {
	return t.arrange(ctx, pb.Admin_CreateTree_FullMethodName, &pb.TreeRequest{Tree: t.id})
}

// SetDefaultTTL is [lattice.Tree.SetDefaultTTL].
func (t *Tree) SetDefaultTTL(ctx context.Context, ttl time.Duration) error {
	return t.arrange(ctx, pb.Admin_SetDefaultTTL_FullMethodName, &pb.SetDefaultTTLRequest{Tree: t.id, Ttl: wire.Duration(ttl)})
}

// DefaultTTL returns the tree's default TTL, or zero.
func (t *Tree) DefaultTTL(ctx context.Context) (time.Duration, error) {
	rules, err := t.rules(ctx)
	return rules.GetDefaultTtl().AsDuration(), err
}
