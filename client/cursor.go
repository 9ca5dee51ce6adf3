package client

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"strings"

	"github.com/lattice-kv/lattice"
	pb "github.com/lattice-kv/lattice/api/lattice/v1"
	"github.com/lattice-kv/lattice/internal/valid"
	"github.com/lattice-kv/lattice/internal/wire"
)

// A Cursor is a [lattice.Cursor]. After a break in the connection a loop goes on from the batch that it had got to.
type Cursor struct {
	tree scope
	name string
}

// Cursor is [lattice.Tree.Cursor]. A token that may only read can open one, but not create it.
func (t *Tree) Cursor(ctx context.Context, name string) (*Cursor, error) {
	c, err := t.CursorNamed(name)
	if err == nil {
		err = c.arrange(ctx, pb.Data_OpenCursor_FullMethodName)
	}
	if err != nil {
		return nil, err
	}
	return c, nil
}

// CursorNamed is [lattice.Tree.CursorNamed].
func (t *Tree) CursorNamed(name string) (*Cursor, error) {
	if err := valid.Name("cursor", name); err != nil {
		return nil, err
	}
	return &Cursor{t.scope, strings.Clone(name)}, nil
}

// DropCursor is [lattice.Tree.DropCursor].
func (t *Tree) DropCursor(ctx context.Context, name string) error {
	return (&Cursor{t.scope, name}).arrange(ctx, pb.Data_DropCursor_FullMethodName)
}

func (c *Cursor) arrange(ctx context.Context, method string) error {
	return c.tree.arrange(ctx, method, &pb.CursorRequest{Tree: c.tree.id, Cursor: c.name})
}

// Name returns the cursor's name.
func (c *Cursor) Name() string { return c.name }

// Commit is [lattice.Cursor.Commit].
func (c *Cursor) Commit(ctx context.Context, b lattice.Batch) error {
	return c.tree.arrange(ctx, pb.Data_CommitCursor_FullMethodName,
		&pb.CommitCursorRequest{Tree: c.tree.id, Cursor: c.name, Position: []byte(b.Position)})
}

// Reset is [lattice.Cursor.Reset].
func (c *Cursor) Reset(ctx context.Context) error {
	return c.arrange(ctx, pb.Data_ResetCursor_FullMethodName)
}

// Read is [lattice.Cursor.Read].
func (c *Cursor) Read(ctx context.Context) iter.Seq2[lattice.Batch, error] { return c.read(ctx, false) }

// Follow is like Read, but waits for more batches until its context ends.
func (c *Cursor) Follow(ctx context.Context) iter.Seq2[lattice.Batch, error] {
	return c.read(ctx, true)
}

func (c *Cursor) read(ctx context.Context, follow bool) iter.Seq2[lattice.Batch, error] {
	return func(yield func(lattice.Batch, error) bool) {
		var last lattice.Version
		var gap error
		sub := subscription{pb.Data_ReadFeed_FullMethodName, &pb.ReadFeedRequest{Tree: c.tree.id, Cursor: c.name, Follow: follow}, true}
		err := receive(ctx, c.tree, sub, func(reply *pb.Batch) bool {
			b := wire.FromBatch(reply)
			if !last.IsZero() && b.Version.Origin != last.Origin {
				gap = fmt.Errorf("%w: the server has another store now, perhaps a restored one; Reset cursor %q, and scan the tree", lattice.ErrCursorGap, c.name)
				return false
			}
			if b.Version.Compare(last) <= 0 { // A new stream begins at the last commit.
				return true
			}
			last = b.Version
			return yield(b, nil)
		})
		if err = cmp.Or(gap, err); err != nil {
			yield(lattice.Batch{}, err)
		}
	}
}
