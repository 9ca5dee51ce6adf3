package service

import (
	"context"
	"fmt"

	"google.golang.org/protobuf/proto"

	"github.com/lattice-kv/lattice"
	pb "github.com/lattice-kv/lattice/api/lattice/v1"
	"github.com/lattice-kv/lattice/internal/token"
	"github.com/lattice-kv/lattice/internal/wire"
)

func openCursor(ctx context.Context, c *Caller, r *pb.CursorRequest) (*pb.Done, error) {
	tree, err := c.tree(r.Tree)
	if err != nil {
		return nil, err
	}
	if c.Role >= token.Write {
		_, err = tree.Cursor(ctx, r.Cursor)
		return done(err)
	}
	for _, cursor := range tree.Status().Cursors {
		if cursor.Name == r.Cursor {
			return done(nil)
		}
	}
	return nil, fmt.Errorf("%w: the token may only read, and there is no cursor %q; create it with one that may write", lattice.ErrForbidden, r.Cursor)
}

func readFeed(ctx context.Context, c *Caller, r *pb.ReadFeedRequest, send func(proto.Message) error) error {
	tree, err := c.tree(r.Tree)
	if err != nil {
		return err
	}
	cursor, err := tree.CursorNamed(r.Cursor)
	if err != nil {
		return err
	}
	ctx, stop := c.service.untilDrained(ctx)
	defer stop()
	read := cursor.Read
	if r.Follow {
		read = cursor.Follow
	}
	for b, err := range read(ctx) {
		if err == nil {
			err = send(wire.Batch(b))
		}
		if err != nil {
			return cause(ctx, err)
		}
	}
	return nil
}

func commitCursor(ctx context.Context, tree *lattice.Tree, r *pb.CommitCursorRequest) (*pb.Done, error) {
	cursor, err := tree.CursorNamed(r.Cursor)
	if err != nil {
		return nil, err
	}
	return done(cursor.Commit(ctx, lattice.Batch{Position: string(r.Position)}))
}

func resetCursor(ctx context.Context, tree *lattice.Tree, r *pb.CursorRequest) (*pb.Done, error) {
	cursor, err := tree.CursorNamed(r.Cursor)
	if err != nil {
		return nil, err
	}
	return done(cursor.Reset(ctx))
}

func dropCursor(ctx context.Context, tree *lattice.Tree, r *pb.CursorRequest) (*pb.Done, error) {
	return done(tree.DropCursor(ctx, r.Cursor))
}
