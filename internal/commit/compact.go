package commit

import (
	"context"
	"fmt"
	"time"

	"github.com/lattice-kv/lattice/internal/fault"
)

// Compact gives back the space of what a tree no longer holds or, given none, the store.
func (p *Pipeline) Compact(ctx context.Context, h *Handle) error {
	err := p.compact(ctx, h)
	if err != nil && p.isStopping() {
		return fault.ErrClosed
	}
	return err
}

func (p *Pipeline) compact(ctx context.Context, h *Handle) error {
	compaction := p.cfg.Store.NewCompaction(0)
	if h != nil {
		id := p.ID(h)
		if id == 0 {
			return nil
		}
		compaction = p.cfg.Store.NewCompaction(id)
	}
	if err := p.flush(ctx); err != nil {
		return err
	}
	for more := true; more; {
		err := p.betweenArenas(ctx, func() (err error) {
			more, err = compaction.Sweep(p.outwaitFlight)
			return err
		})
		if err != nil {
			return err
		}
	}
	return compaction.Rewrite(ctx)
}

const flushPoll = 5 * time.Millisecond

// flush returns once the tables have every write that had been acknowledged.
func (p *Pipeline) flush(ctx context.Context) error {
	_, arena := p.cfg.Store.Arenas()
	p.mu.Lock()
	p.flushArena.Store(max(p.flushArena.Load(), arena))
	p.wakeLocked()
	p.mu.Unlock()
	for {
		select {
		case <-time.After(flushPoll):
		case <-ctx.Done():
			return ctx.Err()
		case <-p.stopping:
			return fault.ErrClosed
		}
		if oldest, _ := p.cfg.Store.Arenas(); oldest > arena {
			return nil
		}
		p.mu.Lock()
		err := p.signal.pinErr
		p.mu.Unlock()
		if err != nil {
			return fmt.Errorf("writing recent writes to tables: %w", err)
		}
	}
}

// betweenArenas runs a step on the materialiser's goroutine. If the caller leaves first, the
// step may still be running.
func (p *Pipeline) betweenArenas(ctx context.Context, step func() error) error {
	finished := make(chan error, 1)
	for errands := p.materialiser.errands; ; errands = nil {
		select {
		case errands <- func() { finished <- step() }:
		case err := <-finished:
			return err
		case <-ctx.Done():
			return ctx.Err()
		case <-p.stopping:
			return fault.ErrClosed
		}
	}
}
