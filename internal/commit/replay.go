package commit

import (
	"context"
	"fmt"

	"github.com/lattice-kv/lattice/internal/batch"
	"github.com/lattice-kv/lattice/internal/fault"
	"github.com/lattice-kv/lattice/internal/store"
	"github.com/lattice-kv/lattice/wal"
)

// replay puts the log's batches from the pin on back in the store, and in the accounts
// that were saved with the pin. It returns the bytes that each tree has in memory.
func (p *Pipeline) replay(pin store.Pin) (replayed map[batch.TreeID]int64, err error) {
	c, data := &p.committer, p.cfg.Store
	c.clock = pin.Clock
	p.materialiser.keep.Store(uint64(pin.Keep))
	var decoder batch.Decoder
	accounts, replayed := p.usage.Accounts(), map[batch.TreeID]int64{}
	reapply := func(op *batch.Op, version uint64) {
		if a := accounts[op.Tree]; a != nil {
			c.draft.Include(a)
		}
		c.draft.Apply(op, version)
		replayed[op.Tree] += batch.Size(1, op.Cost())
	}

	c.next, err = p.cfg.Log.Replay(context.Background(), pin.Keep, func(at wal.Position, record []byte) error {
		if p.fill() >= p.cfg.ArenaBytes {
			// The log holds more than two arenas if the budget was larger before.
			if data.Sealed() {
				if _, err := p.usage.Materialise(func(float64) {}); err != nil {
					return err
				}
			}
			// Fragments before here may belong to a batch that commits later, so
			// the log is kept as it is until the next seal.
			p.sealAt(store.Pin{Next: at, Keep: pin.Keep, Clock: c.clock})
		}
		apply := reapply
		if at < pin.Next {
			apply = nil // It is read only for its fragments.
		} else {
			c.logged(record)
		}
		if err := decoder.Decode(record, apply); err != nil {
			return fmt.Errorf("%w: log record %d: %w", fault.ErrCorrupt, at, err)
		}
		c.clock = max(c.clock, decoder.Clock())
		c.draft.Publish()
		return nil
	})
	if err != nil {
		return nil, err
	}
	if c.next < pin.Next {
		return nil, fmt.Errorf("%w: the log ends at record %d, but the tables hold record %d", fault.ErrCorrupt, c.next-1, pin.Next-1)
	}
	if data.Sealed() {
		p.materialiser.request(p.now())
	}
	return replayed, nil
}
