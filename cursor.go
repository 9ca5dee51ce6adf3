package lattice

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
	"strings"
	"time"

	"github.com/lattice-kv/lattice/crdt"
	"github.com/lattice-kv/lattice/internal/batch"
	"github.com/lattice-kv/lattice/internal/commit"
	"github.com/lattice-kv/lattice/internal/feed"
	"github.com/lattice-kv/lattice/internal/valid"
	"github.com/lattice-kv/lattice/wal"
)

// A Cursor is a consumer's place in a tree's change feed: every batch written to
// the tree, in order, once it is durable.
//
// The place is durable too, and moves only with Commit or Reset, so a consumer gets each
// batch at least once. The log is kept for a cursor that is behind, up to
// [Options.FeedRetention]. One that is far behind and still in use has its tree
// Throttled. A cursor lasts until it or its tree is dropped.
type Cursor struct {
	tree *Tree
	name string
}

// A Batch is one write to a tree, or several that a [Writer] joined. Of a batch for several
// trees it is this one's share.
type Batch struct {
	Version Version
	// Mutations is in the order in which they were applied.
	Mutations []Mutation
	// Position is opaque, and is all that [Cursor.Commit] needs of the batch.
	Position string
}

// A position is what that stands for. The names follow the rest, with a zero byte between them.
type position struct {
	origin uint64
	id     batch.TreeID
	place  feed.Place
	via    string // the name under which the batch was read
	tree   string // and the one that this led to
}

const positionSize = 8 + 4 + 8 + 8

func (p *position) encode() string {
	b := make([]byte, 0, positionSize+len(p.via)+1+len(p.tree))
	b = binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint64(b, p.origin), uint32(p.id))
	b = binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(b, p.place.After), uint64(p.place.From))
	return string(append(append(append(b, p.via...), 0), p.tree...))
}

func parsePosition(s string) (p position, ok bool) {
	if len(s) < positionSize {
		return p, false
	}
	b := []byte(s[:positionSize])
	p.origin, p.id = binary.LittleEndian.Uint64(b), batch.TreeID(binary.LittleEndian.Uint32(b[8:]))
	p.place = feed.Place{After: binary.LittleEndian.Uint64(b[12:]), From: wal.Position(binary.LittleEndian.Uint64(b[20:]))}
	p.via, p.tree, ok = strings.Cut(s[positionSize:], "\x00")
	return p, ok && p.place.After != 0 && p.place.From != 0
}

// A Mutation is one change within a batch.
type Mutation struct {
	Kind MutationKind
	Key  string // of any but a range delete
	// Value is that of a set or a patch. If Type is not zero it is an encoded [crdt.State]: that
	// of a set is whole, and that of a patch has the fields of a set or a map that changed.
	Value []byte
	Type  crdt.Type
	// TTL is what was left to a set when it was read: zero if it never expires, and a
	// nanosecond if it has. Expiry itself is not in the feed.
	TTL time.Duration
	// Version is what a set or a patch leaves its key at: that of the batch, unless a merge copied it.
	Version Version
	Range   Range // of a range delete: From and To
}

// MutationKind says what a Mutation does.
type MutationKind int

// The kinds of mutation.
const (
	MutationSet         = MutationKind(batch.Set)
	MutationDelete      = MutationKind(batch.Delete)
	MutationDeleteRange = MutationKind(batch.DeleteRange)
	MutationPatch       = MutationKind(batch.Patch)
)

func (k MutationKind) String() string {
	switch k {
	case MutationSet:
		return "set"
	case MutationDelete:
		return "delete"
	case MutationDeleteRange:
		return "delete range"
	case MutationPatch:
		return "patch"
	}
	return "unknown"
}

// Cursor opens the tree's cursor with a name. If there is none it creates one, and
// the tree too, before the next batch to be written. A name is text, like a tree's.
func (t *Tree) Cursor(ctx context.Context, name string) (*Cursor, error) {
	c, err := t.CursorNamed(name)
	if err = cmp.Or(t.db.usable(ctx), err); err != nil {
		return nil, err
	}
	if err := t.db.pipeline.OpenCursor(ctx, t.handle, c.name); err != nil {
		return nil, public(err)
	}
	return c, nil
}

// CursorNamed is like [Tree.Cursor], but creates nothing. If there is no such cursor, its calls
// get [ErrNotFound].
func (t *Tree) CursorNamed(name string) (*Cursor, error) {
	if err := valid.Name("cursor", name); err != nil {
		return nil, err
	}
	return &Cursor{tree: t, name: strings.Clone(name)}, nil
}

// DropCursor removes a cursor, and frees the log that was kept for it. It is not
// an error if there is none. [Tree.Status] lists them.
func (t *Tree) DropCursor(ctx context.Context, name string) error {
	if err := cmp.Or(t.db.usable(ctx), valid.Name("cursor", name)); err != nil {
		return err
	}
	return public(t.db.pipeline.DropCursor(ctx, t.handle, strings.Clone(name)))
}

// Name returns the cursor's name.
func (c *Cursor) Name() string { return c.name }

// Read yields the batches after the cursor's place, and ends once it has caught up
// with what had been written when the loop began. An error is the last thing it yields:
// [ErrCursorGap] if the log no longer has the next batch, or [ErrNotFound] if the
// cursor has been dropped.
func (c *Cursor) Read(ctx context.Context) iter.Seq2[Batch, error] { return c.read(ctx, false) }

// Follow is like Read, but waits for more batches until its context ends.
func (c *Cursor) Follow(ctx context.Context) iter.Seq2[Batch, error] { return c.read(ctx, true) }

func (c *Cursor) read(ctx context.Context, follow bool) iter.Seq2[Batch, error] {
	return func(yield func(Batch, error) bool) {
		db := c.tree.db
		err := db.usable(ctx)
		if err == nil {
			err = db.pipeline.ReadFeed(ctx, c.tree.handle, c.name, follow, func(tree string, b feed.Batch) bool {
				return yield(c.batch(tree, b), nil)
			})
		}
		if errors.Is(err, ErrCursorGap) {
			err = fmt.Errorf("%w: cursor %q of tree %q fell further behind than the log is kept, was behind in a backup, or had its alias swapped; Reset it, and scan the tree", err, c.name, c.tree.Name())
		}
		if err != nil {
			yield(Batch{}, err)
		}
	}
}

func (c *Cursor) batch(tree string, b feed.Batch) Batch {
	db := c.tree.db
	mutations := make([]Mutation, len(b.Ops))
	for i, op := range b.Ops {
		mutations[i] = Mutation{Kind: MutationKind(op.Kind), Key: op.Key, Value: op.Value, Type: op.Type}
		if op.Kind == batch.Set || op.Kind == batch.Patch {
			mutations[i].Version = db.version(op.Stamp(b.Place.After).Clock())
		}
		if op.Deadline != 0 {
			mutations[i].TTL = db.timeLeft(op.Deadline)
		} else if op.Kind == batch.DeleteRange {
			mutations[i] = Mutation{Kind: MutationDeleteRange, Range: Range{From: op.Key, To: string(op.Value)}}
		}
	}
	at := position{db.dir.origin, b.Ops[0].Tree, b.Place, c.tree.Name(), tree}
	return Batch{db.version(b.Place.After), mutations, at.encode()}
}

// Commit moves the cursor past a batch and all before it, and returns once that is
// durable. It never moves the cursor back. It takes a sync, so a busy consumer
// commits every so many batches. No flood on the tree holds it up.
func (c *Cursor) Commit(ctx context.Context, b Batch) error {
	// After a swap of an alias, it is still the old tree's cursor that moves.
	at, ok := parsePosition(b.Position)
	db, from := c.tree.db, commit.NewHandle(at.tree)
	ours := ok && commit.TenantOf(at.tree) == commit.TenantOf(c.tree.Name()) && (at.via == c.tree.Name() || at.tree == db.pipeline.Resolve(c.tree.handle))
	if id := db.pipeline.ID(from); !ours || id != 0 && id != at.id || at.origin != db.dir.origin {
		return fmt.Errorf("%w: the batch was not read from tree %q", ErrInvalid, c.tree.Name())
	}
	return public(db.pipeline.AdvanceCursor(ctx, from, c.name, at.place))
}

// Reset moves the cursor past every batch written so far. To recover from
// [ErrCursorGap], reset the cursor, copy the tree with a scan, and read on.
func (c *Cursor) Reset(ctx context.Context) error {
	return public(c.tree.db.pipeline.ResetCursor(ctx, c.tree.handle, c.name))
}
