package commit

import (
	"context"
	"encoding/binary"
	"fmt"
	"math"

	"github.com/lattice-kv/lattice/internal/batch"
	"github.com/lattice-kv/lattice/internal/fault"
	"github.com/lattice-kv/lattice/internal/store"
	"github.com/lattice-kv/lattice/wal"
)

// replay puts the log's batches from the pin on back in the store.
func (p *Pipeline) replay(pin store.Pin) (err error) {
	c, data := &p.committer, p.cfg.Store
	c.clock = pin.Clock
	p.materialiser.keep.Store(uint64(pin.Keep))
	var decoder batch.Decoder

	c.next, err = p.cfg.Log.Replay(context.Background(), pin.Keep, func(at wal.Position, record []byte) error {
		if fill, _ := p.fill(); fill >= p.cfg.ArenaBytes {
			// The log holds more than two arenas if the budget was larger before.
			if data.Sealed() {
				if _, err := data.Materialise(func(float64) {}); err != nil {
					return err
				}
			}
			// Fragments before here may belong to a batch that commits later, so
			// the log is kept as it is until the next seal.
			p.sealAt(store.Pin{Next: at, Keep: pin.Keep, Clock: c.clock})
		}
		apply := data.Apply
		if at < pin.Next {
			apply = nil // It is read only for its fragments.
		} else {
			c.logged(record)
		}
		if err := decoder.Decode(record, apply); err != nil {
			return fmt.Errorf("%w: log record %d: %w", fault.ErrCorrupt, at, err)
		}
		c.clock = max(c.clock, decoder.Clock())
		data.Publish()
		return nil
	})
	if err != nil {
		return err
	}
	if c.next < pin.Next {
		return fmt.Errorf("%w: the log ends at record %d, but the tables hold record %d", fault.ErrCorrupt, c.next-1, pin.Next-1)
	}
	if data.Sealed() {
		p.materialiser.request(p.now())
	}
	return nil
}

// load reads the reserved trees, once the log has been replayed.
func (p *Pipeline) load() error {
	g := &p.trees
	g.byName, g.unnamed.policy = make(map[string]*tree), p.cfg.Policy
	if err := p.each(batch.Cursors, func(e *store.Entry) { p.feeds.Load(e.Key, e.Value) }); err != nil {
		return err
	}
	p.feeds.Trimmed(p.cfg.Log.Oldest(math.MaxInt64))
	return p.each(batch.Catalog, func(e *store.Entry) {
		t := p.trackLocked(e.Key)
		t.number.Store(binary.BigEndian.Uint32(e.Value))
		t.exists, g.lastID = true, max(g.lastID, t.id())
	})
}

func (p *Pipeline) each(tree batch.TreeID, visit func(*store.Entry)) error {
	scan, err := p.cfg.Store.Scan(tree, "", "", false)
	if err != nil {
		return err
	}
	defer scan.Close()
	for e := new(store.Entry); ; visit(e) {
		if ok, err := scan.Next(e); !ok {
			return err
		}
	}
}
