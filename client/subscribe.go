package client

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/lattice-kv/lattice"
	pb "github.com/lattice-kv/lattice/api/lattice/v1"
	"github.com/lattice-kv/lattice/internal/notify"
	"github.com/lattice-kv/lattice/internal/wire"
)

// observers shares one source of changes, which runs while there are any.
type observers struct {
	mu    sync.Mutex
	hub   *notify.Hub
	count int
	stop  context.CancelFunc
}

// Subscribe is [lattice.Signal.Subscribe]. Only an admin may follow every tree: with a tenant's token
// the changes are those of [Signal.State], and have no cause. An observer's panic goes to [slog.Default].
func (s *Signal) Subscribe(observer func(lattice.Change)) (cancel func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.count++; s.count == 1 {
		s.hub = notify.NewHub(slog.Default())
		defer s.startLocked()
	}
	unsubscribe := s.hub.Subscribe(func(c notify.Change) { observer(lattice.Change(c)) })
	return sync.OnceFunc(func() {
		unsubscribe()
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.count--; s.count == 0 {
			s.stop()
		}
	})
}

// startLocked returns once no later change will be missed, unless the server is slow to say so.
func (s *Signal) startLocked() {
	ctx, stop := context.WithCancel(s.db.life)
	hub := s.hub
	s.stop = stop
	s.db.spawn(func() { hub.Run(ctx) })
	if s.db.identity.Role != RoleAdmin {
		s.db.pacer.onChange(func(tree string, previous, state lattice.State) {
			hub.Publish(notify.Change{Tree: tree, Previous: previous, New: state, ObservedAt: time.Now()})
		})
		return
	}
	starting, started := context.WithTimeout(ctx, connectTimeout)
	defer started()
	s.db.spawn(func() { s.follow(ctx, hub, started) })
	<-starting.Done()
}

// follow publishes the server's changes, through any outage, since there is nobody to tell of one.
func (s *Signal) follow(ctx context.Context, hub *notify.Hub, started func()) {
	unwell := map[string]lattice.State{}
	publish := func(c lattice.Change) {
		if unwell[c.Tree] = c.New; c.New == lattice.Healthy {
			delete(unwell, c.Tree)
		}
		s.db.pacer.hear(c.Tree, c.New)
		hub.Publish(notify.Change(c))
	}
	sub := subscription{method: pb.Admin_WatchAll_FullMethodName, request: &pb.Done{}}
	for more := true; more; more = s.db.sleep(ctx, jitter(maxBackoff)) == nil {
		_ = receiveOnce(ctx, s.db.scope, sub, func(c *pb.Change) bool {
			if started(); c.Tree != "" {
				publish(wire.FromChange(c))
				return true
			}
			// A stream has begun, and a tree may have recovered since the last.
			for tree, previous := range unwell {
				if now, err := s.scope(tree).status(ctx); err == nil && now.State != previous {
					publish(lattice.Change{Tree: tree, Previous: previous, New: now.State, Cause: now.Cause, ObservedAt: time.Now()})
				}
			}
			return true
		})
		started()
	}
}
