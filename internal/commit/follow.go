package commit

import (
	"context"
	"errors"

	"github.com/lattice-kv/lattice/internal/fault"
	"github.com/lattice-kv/lattice/internal/feed"
)

// A following is one read of a cursor's feed, for as long as the caller's name leads to
// one tree.
type following struct {
	*Pipeline
	tree   *tree
	cursor string
	turned <-chan struct{} // closed when the name no longer does
	yield  func(tree string, b feed.Batch) bool
}

// ReadFeed yields the batches after a cursor's place. It returns nil if yield
// declines or, unless it is to follow, when it reaches what was the head at first.
func (p *Pipeline) ReadFeed(ctx context.Context, h *Handle, cursor string, follow bool, yield func(tree string, b feed.Batch) bool) error {
	for {
		f := following{Pipeline: p, cursor: cursor, yield: yield}
		p.mu.Lock()
		name := p.trackLocked(h.Name)
		if f.tree = name.resolved(); f.tree != name {
			if name.turned == nil {
				name.turned = make(chan struct{})
			}
			f.turned = name.turned
		}
		p.mu.Unlock()
		if err := f.read(ctx, follow); !errors.Is(err, errAgain) {
			return err
		}
	}
}

func (f *following) read(ctx context.Context, follow bool) error {
	view, err := f.view()
	if err != nil {
		return err
	}
	reader := feed.NewReader(f.cfg.Log, f.tree.id(), view.Place)
	defer reader.Close()
	for dropped := view.Dropped; ; {
		more, err := f.catchUp(ctx, reader, view.Head)
		gap := errors.Is(err, fault.ErrCursorGap)
		if !gap {
			if err != nil || !more || !follow {
				return err
			}
			if err := f.awaitBatch(ctx, reader, view); err != nil {
				return err
			}
		}
		if view, err = f.view(); err != nil {
			return err
		}
		if view.Dropped != dropped { // This is another of the same name.
			return noCursor(f.tree.name, f.cursor)
		}
		// The log may have gone only because someone else moved the cursor on.
		if gap && !reader.JumpTo(view.Place) {
			return fault.ErrCursorGap
		}
	}
}

// interrupted returns why the read cannot go on, or nil.
func (f *following) interrupted() error {
	select {
	case <-f.stopping:
		return fault.ErrClosed
	case <-f.turned:
		return errAgain
	default:
		return nil
	}
}

func (f *following) view() (feed.View, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if err := f.interrupted(); err != nil {
		return feed.View{}, err
	}
	view, ok := f.feeds.View(f.tree.id(), f.cursor)
	switch {
	case !ok || f.tree.forgotten.Load():
		return view, noCursor(f.tree.name, f.cursor)
	case view.Place.From == feed.Lost:
		return view, fault.ErrCursorGap
	}
	return view, nil
}

func (f *following) catchUp(ctx context.Context, reader *feed.Reader, head uint64) (more bool, err error) {
	for reader.Behind(head) {
		if err := f.interrupted(); err != nil {
			return false, err
		}
		batches, err := reader.Next(ctx)
		if err != nil {
			return false, err
		}
		for _, b := range batches {
			if !f.yield(f.tree.name, b) {
				return false, nil
			}
		}
	}
	return true, nil
}

// awaitBatch returns nil when a reader that has caught up should look again.
func (f *following) awaitBatch(ctx context.Context, reader *feed.Reader, view feed.View) error {
	select {
	case <-view.Next.Ready:
		reader.SkipTo(view.Next.From) // What lies between is other trees'.
	case <-view.Dropped:
	case <-f.turned:
	case <-f.stopping:
	case <-ctx.Done():
		return ctx.Err()
	}
	return nil
}
