package commit

import (
	"cmp"
	"context"
	"errors"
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
	id, _ := p.ID(h)
	p.mu.Lock()
	p.trackLocked(h.Name) // A cursor that is fresh again may have lag to count.
	exists := p.feeds.Report(id, name, p.now())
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

func (p *Pipeline) viewCursor(h *Handle, id batch.TreeID, name string) (feed.View, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return feed.View{}, fault.ErrClosed
	}
	view, ok := p.feeds.View(id, name)
	if !ok {
		return view, noCursor(h.Name, name)
	}
	return view, nil
}

// ReadFeed yields the batches after a cursor's place. It returns nil if yield
// declines or, unless it is to follow, when it reaches what was the head at first.
func (p *Pipeline) ReadFeed(ctx context.Context, h *Handle, name string, follow bool, yield func(feed.Batch) bool) error {
	id, _ := p.ID(h)
	view, err := p.viewCursor(h, id, name)
	if err != nil {
		return err
	}
	reader := feed.NewReader(p.cfg.Log, id, view.Place)
	defer reader.Close()
	for dropped := view.Dropped; ; {
		more, err := p.catchUp(ctx, reader, view.Head, yield)
		gap := errors.Is(err, fault.ErrCursorGap)
		if !gap {
			if err != nil || !more || !follow {
				return err
			}
			if err := p.awaitBatch(ctx, reader, view); err != nil {
				return err
			}
		}
		if view, err = p.viewCursor(h, id, name); err != nil {
			return err
		}
		if view.Dropped != dropped { // This is another of the same name.
			return noCursor(h.Name, name)
		}
		// The log may have gone only because someone else moved the cursor on.
		if gap && !reader.JumpTo(view.Place) {
			return fault.ErrCursorGap
		}
	}
}

func (p *Pipeline) catchUp(ctx context.Context, reader *feed.Reader, head uint64, yield func(feed.Batch) bool) (more bool, err error) {
	for reader.Behind(head) {
		select {
		case <-p.stopping:
			return false, fault.ErrClosed
		default:
		}
		batches, err := reader.Next(ctx)
		if err != nil {
			return false, err
		}
		for _, b := range batches {
			if !yield(b) {
				return false, nil
			}
		}
	}
	return true, nil
}

// awaitBatch returns nil when a reader that has caught up should look again.
func (p *Pipeline) awaitBatch(ctx context.Context, reader *feed.Reader, view feed.View) error {
	select {
	case <-view.Next.Ready:
		reader.SkipTo(view.Next.From) // What lies between is other trees'.
	case <-view.Dropped:
	case <-p.stopping:
	case <-ctx.Done():
		return ctx.Err()
	}
	return nil
}
