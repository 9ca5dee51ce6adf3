package service

import (
	"context"

	"google.golang.org/protobuf/proto"

	"github.com/lattice-kv/lattice"
	pb "github.com/lattice-kv/lattice/api/lattice/v1"
	"github.com/lattice-kv/lattice/internal/wire"
)

func getState(_ context.Context, tree *lattice.Tree, _ *pb.TreeRequest) (*pb.TreeStatus, error) {
	return wire.TreeStatus(tree.Status()), nil
}

func getStatus(_ context.Context, c *Caller, _ *pb.Done) (*pb.Status, error) {
	return wire.Status(c.service.db.Status()), nil
}

func watch(ctx context.Context, c *Caller, r *pb.TreeRequest, send func(proto.Message) error) error {
	tree, err := c.tree(r.Tree)
	if err != nil {
		return err
	}
	ctx, stop := c.service.untilDrained(ctx)
	defer stop()
	for change, err := range c.service.db.Signal().Watch(ctx, tree.Name()) {
		if err == nil {
			err = send(wire.Change(change))
		}
		if err != nil {
			return cause(ctx, err)
		}
	}
	return nil
}

// watchAll begins with a change that names no tree, from the worst state of any to itself.
func watchAll(ctx context.Context, c *Caller, _ *pb.Done, send func(proto.Message) error) error {
	ctx, stop := c.service.untilDrained(ctx)
	defer stop()
	signal, changes := c.service.db.Signal(), make(chan *pb.Change)
	defer signal.Subscribe(func(change lattice.Change) {
		select {
		case changes <- wire.Change(change):
		case <-ctx.Done():
		}
	})()
	defer stop() // The observer must not hold up its own end.
	worst := pb.State(signal.Aggregate())
	for change := (&pb.Change{Previous: worst, New: worst}); ; {
		if err := send(change); err != nil {
			return err
		}
		select {
		case change = <-changes:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func waitHealthy(ctx context.Context, c *Caller, r *pb.TreeRequest) (*pb.Done, error) {
	tree, err := c.tree(r.Tree)
	if err != nil {
		return nil, err
	}
	ctx, stop := c.job(ctx)
	defer stop()
	return done(cause(ctx, c.service.db.Signal().WaitHealthy(ctx, tree.Name())))
}
