package usage

import (
	"encoding/binary"
	"time"

	"github.com/lattice-kv/lattice/internal/batch"
	"github.com/lattice-kv/lattice/internal/quota"
	"github.com/lattice-kv/lattice/internal/store"
)

// Accounts are kept in batch.Meta:
//
//	"a" | tree id (4)                             →  record
//	"a" | tree id (4) | deadline (8) | arena (8)  →  keys (8) | bytes (8)
//
// A lot is written blind, under the number of the arena that it was saved with. Those of
// one deadline add up.
type record struct {
	Total quota.Tally
	// Total leaves out what had expired by Time. No later lot is before Horizon.
	Time, Horizon int64
	// Exact is false if Total is only a bound. The lots then mean nothing.
	Exact bool
}

func recordKey(tree batch.TreeID) []byte { return store.MetaKey(store.CallersMeta, tree) }

func lotKey(tree batch.TreeID, deadline int64, arena uint64) []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(recordKey(tree), uint64(deadline)), arena)
}

func parseLotKey(key []byte) (deadline int64, arena uint64) {
	key = key[len(key)-16:]
	return int64(binary.BigEndian.Uint64(key)), binary.BigEndian.Uint64(key[8:])
}

func encodeTally(t quota.Tally) []byte {
	return binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(make([]byte, 0, 16), uint64(t.Keys)), uint64(t.Bytes))
}

func (b *Book) load() error {
	all := store.Span{Start: recordKey(0), End: recordKey(batch.Meta)}
	return b.cfg.Store.ReadMeta(all, func(item store.Item) ([]byte, error) {
		tree := batch.TreeOf(item.Key[len(all.Start)-batch.PrefixSize:])
		if len(item.Key) > len(all.Start) {
			b.closed = append(b.closed, tree) // These are the lots of a count that never ended.
			return recordKey(tree + 1), nil
		}
		var r record
		err := store.Decode(item.Value, &r)
		a := b.newAccount(tree)
		if a.onDisk, a.time = true, r.Time; r.Exact {
			a.base.tally, a.horizon, a.first, a.saved, a.wipe = r.Total, r.Horizon, 0, b.arena-1, false
		} else {
			a.guess, a.loose = r.Total, true
		}
		a.refresh()
		return recordKey(tree + 1), err
	})
}

// Lots are read ahead, so that an account stays exact for a while.
const (
	readAhead        = int64(100 * time.Millisecond)
	minLots, maxLots = 16, 4096
)

// readLots returns the work of moving an account's horizon on.
func (b *Book) readLots(a *Account, now int64) func() {
	from, first, saved, resets := a.horizon, a.first, a.saved, a.resets
	return func() {
		var lots []lot
		horizon, end := int64(never), recordKey(a.tree+1)
		err := b.cfg.Store.ReadMeta(store.Span{Start: lotKey(a.tree, from, 0), End: end}, func(item store.Item) ([]byte, error) {
			deadline, arena := parseLotKey(item.Key)
			n := len(lots)
			if (n >= maxLots || n >= minLots && deadline > now+readAhead) && deadline > lots[n-1].deadline {
				horizon = deadline
				return end, nil
			}
			if arena < first || arena > saved {
				return nil, nil
			}
			lots = append(lots, lot{deadline: deadline})
			return nil, store.Decode(item.Value, &lots[n].Tally)
		})

		b.mu.Lock()
		defer b.mu.Unlock()
		switch {
		case a.resets != resets || a.saved != saved:
			return
		case err != nil:
			b.restartLocked(a)
			b.failLocked(a, err)
		default:
			for _, l := range lots {
				a.base.schedule(l, b.nodes)
			}
			a.horizon = horizon
			a.advance(b.clock.Now())
		}
		a.refresh()
		a.wake(nil)
	}
}
