package table

import (
	"context"
	"slices"
	"time"

	"github.com/cockroachdb/pebble/v2"
)

const reclaimInterval = 250 * time.Millisecond

// reclaim compacts deletes with what they delete, while the disk is short. Pebble
// goes by how many tables there are, and would leave one load of deletes for ever.
func (db *DB) reclaim(ctx context.Context) {
	for pause := reclaimInterval; db.disk.sleep(pause); {
		if !db.cfg.Space.Short() || db.reclaimed.Swap(true) {
			continue
		}
		if found, err := db.sinkDeletes(ctx); err != nil {
			pause = min(2*pause, 30*time.Second) // The listener has logged it.
			db.reclaimed.Store(false)
		} else if pause = reclaimInterval; found {
			db.reclaimed.Store(false)
		}
	}
}

// sinkDeletes takes the tables that have deletes towards the last level, one at a
// time, so that no step needs much room. It reports whether there were any.
func (db *DB) sinkDeletes(ctx context.Context) (found bool, failure error) {
	levels, err := db.pebble.SSTables(pebble.WithProperties())
	if err != nil {
		return false, err
	}
	for _, t := range slices.Concat(levels[:len(levels)-1]...) {
		if t.Properties.NumDeletions == 0 || !db.cfg.Space.Short() || ctx.Err() != nil {
			continue
		}
		key := t.Smallest.UserKey
		if err := db.pebble.Compact(ctx, key, append(slices.Clip(key), 0), false); err != nil {
			failure = err
		}
		found = true
	}
	return found, failure
}
