package client

import (
	"context"
	"iter"
	"time"

	"github.com/lattice-kv/lattice"
	pb "github.com/lattice-kv/lattice/api/lattice/v1"
	"github.com/lattice-kv/lattice/internal/commit"
	"github.com/lattice-kv/lattice/internal/wire"
)

// A Signal is a [lattice.Signal]. A tree is given by its id or, with a tenant's token, by its name too.
type Signal struct {
	db *DB
	observers
}

// Signal returns the store's signal.
func (db *DB) Signal() *Signal { return &db.signal }

func (s *Signal) scope(tree string) scope {
	if tenant, _ := lattice.SplitID(tree); tenant != "" {
		return scope{s.db, tenant, tree}
	}
	return scope{s.db, s.db.tenant, commit.NameOf(s.db.tenant, tree)}
}

// State is [Tree.State].
func (s *Signal) State(tree string) lattice.State { return s.db.pacer.state(s.scope(tree).id) }

// Aggregate returns the worst [Signal.State] of any tree. [DB.Status] asks the server.
func (s *Signal) Aggregate() lattice.State { return s.db.pacer.worst() }

// WaitHealthy is [lattice.Signal.WaitHealthy]. It always asks the server.
func (s *Signal) WaitHealthy(ctx context.Context, tree string) error {
	t := s.scope(tree)
	_, err := do[pb.Done](ctx, t, call{method: pb.Data_WaitHealthy_FullMethodName, request: &pb.TreeRequest{Tree: t.id}})
	if err == nil {
		s.db.pacer.hear(t.id, lattice.Healthy)
	}
	return err
}

// ApplyBackPressure is [lattice.Signal.ApplyBackPressure], going by [Signal.State].
func (s *Signal) ApplyBackPressure(ctx context.Context, tree string) error {
	return s.ApplyBackPressureWithDelay(ctx, tree, lattice.DefaultThrottledDelay)
}

// ApplyBackPressureWithDelay is ApplyBackPressure, with another delay for a Throttled tree.
func (s *Signal) ApplyBackPressureWithDelay(ctx context.Context, tree string, delay time.Duration) error {
	switch s.State(tree) {
	case lattice.Saturated:
		return s.WaitHealthy(ctx, tree)
	case lattice.Throttled:
		return s.db.sleep(ctx, delay)
	}
	return s.db.usable(ctx)
}

// Watch is [lattice.Signal.Watch]. The changes during a break in the connection are folded into one.
func (s *Signal) Watch(ctx context.Context, tree string) iter.Seq2[lattice.Change, error] {
	t := s.scope(tree)
	return func(yield func(lattice.Change, error) bool) {
		var last *pb.Change
		sub := subscription{pb.Data_Watch_FullMethodName, &pb.TreeRequest{Tree: t.id}, true}
		err := receive(ctx, t, sub, func(c *pb.Change) bool {
			s.db.pacer.hear(t.id, lattice.State(c.New))
			if last != nil && c.Previous == c.New {
				if c.Previous = last.New; c.Previous == c.New {
					return true
				}
			}
			last = c
			return yield(wire.FromChange(c), nil)
		})
		if err != nil {
			yield(lattice.Change{}, err)
		}
	}
}
