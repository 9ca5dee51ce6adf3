package table

import (
	"context"
	"slices"
	"time"
)

const reclaimInterval = 250 * time.Millisecond

// reclaim compacts deletes with what they delete, while the disk is short. Pebble
// goes by how many tables there are, and would leave one load of deletes for ever.
func (db *DB) reclaim(ctx context.Context) {
	var (
		wanted = true
		pause  time.Duration // after the last failure
		resume time.Time
	)
	for db.disk.sleep(reclaimInterval) {
		if db.loaded.Swap(false) {
			wanted, pause, resume = true, 0, time.Time{}
		}
		if !wanted || !db.cfg.Space.Short() || time.Now().Before(resume) {
			continue
		}
		var failed bool
		if wanted, failed = db.sinkDeletes(ctx); failed {
			pause = min(max(2*pause, time.Second), 5*time.Minute)
			resume = time.Now().Add(pause)
		}
	}
}

// sinkDeletes takes the tables that have deletes towards the last level, one at a
// time, so that each step needs as little room as it can. It reports whether there
// may be more to do, and whether a step failed, which the listener has logged.
func (db *DB) sinkDeletes(ctx context.Context) (more, failed bool) {
	levels, err := db.pebble.SSTables()
	if err != nil {
		return true, true
	}
	for _, t := range slices.Concat(levels[:len(levels)-1]...) {
		if !db.cfg.Space.Short() || ctx.Err() != nil {
			return true, failed
		}
		if t.TableStats.NumDeletions > 0 {
			key := t.Smallest.UserKey
			failed = db.pebble.Compact(ctx, key, append(slices.Clip(key), 0), false) != nil || failed
		}
		// Until Pebble has read a table's statistics, they are all zero.
		more = more || t.TableStats.NumDeletions > 0 || t.TableStats.NumEntries == 0
	}
	return more, failed
}
