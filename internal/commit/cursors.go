package commit

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/lattice-kv/lattice/internal/batch"
	"github.com/lattice-kv/lattice/internal/fault"
	"github.com/lattice-kv/lattice/internal/feed"
)

const (
	// MaxCursors is how many cursors a tree may have.
	MaxCursors = 1000

	maxControlBatches = 4096
)

// A cursorChange is what a write does to one of its tree's cursors.
type cursorChange struct {
	name string
	verb verb
	to   feed.Place // for advance; zero is the head
}

type verb uint8

const (
	begin verb = iota
	advance
	drop
)

// OpenCursor creates a cursor at the head of a tree's feed, unless it exists.
func (p *Pipeline) OpenCursor(ctx context.Context, h *Handle, name string) error {
	p.mu.Lock()
	t := p.resolveLocked(h.Name) // A cursor that is fresh again may have lag to count.
	exists := p.feeds.Report(t.id(), name, p.now())
	p.mu.Unlock()
	if exists {
		return nil
	}
	return p.changeCursor(ctx, h, Creates, cursorChange{name: name, verb: begin})
}

// ResetCursor puts a cursor at the head of its feed.
func (p *Pipeline) ResetCursor(ctx context.Context, h *Handle, name string) error {
	return p.changeCursor(ctx, h, Keeps, cursorChange{name: name, verb: advance})
}

// AdvanceCursor moves a cursor on to a place, unless it is there or past it.
func (p *Pipeline) AdvanceCursor(ctx context.Context, h *Handle, name string, to feed.Place) error {
	return p.changeCursor(ctx, h, Keeps, cursorChange{name: name, verb: advance, to: to})
}

// DropCursor removes a cursor, if it exists.
func (p *Pipeline) DropCursor(ctx context.Context, h *Handle, name string) error {
	return p.changeCursor(ctx, h, Keeps, cursorChange{name: name, verb: drop})
}

func (p *Pipeline) changeCursor(ctx context.Context, h *Handle, effect Effect, c cursorChange) error {
	_, err := p.Submit(ctx, h, &Write{Cost: batch.Cost(2, int64(len(c.name))), Effect: effect, cursor: &c})
	return err
}

// sequenceCursorLocked applies a change, and returns its answer.
func (p *Pipeline) sequenceCursorLocked(t *tree, c *cursorChange, version uint64, now time.Duration) error {
	switch c.verb {
	case begin:
		if !p.feeds.Begin(t.id(), c.name, version, MaxCursors, now) {
			return fmt.Errorf("%w: tree %q has %d cursors, which is the limit", fault.ErrTooLarge, t.name, MaxCursors)
		}
	case advance:
		if c.to.After > version || c.to.From > p.committer.next {
			return fmt.Errorf("%w: tree %q has had no such batch", fault.ErrInvalid, t.name)
		}
		if !p.feeds.Advance(t.id(), c.name, cmp.Or(c.to, feed.Place{After: version}), now) {
			return noCursor(t.name, c.name)
		}
	case drop:
		p.feeds.Drop(t.id(), c.name)
	}
	return nil
}

func noCursor(tree, name string) error {
	return fmt.Errorf("%w: tree %q has no cursor %q", fault.ErrNotFound, tree, name)
}
