package table

import (
	"context"
	"time"
)

const (
	reclaimInterval = 250 * time.Millisecond
	// The tables are idle once they have had no large load for idleTime. A small one
	// says that writers have time to spare.
	idleTime = 5 * time.Second
)

// noteLoad tells reclaim of a load that is beginning or has ended.
func (db *DB) noteLoad(l *Load) {
	if l.Bytes >= db.cfg.LoadBytes/4 {
		db.busyAt.Store(new(time.Now()))
	}
}

func (db *DB) idle() bool { return time.Since(*db.busyAt.Load()) >= idleTime }

// reclaim compacts deletes with what they delete. Pebble goes by how many tables
// there are, and would leave one load of deletes for ever.
func (db *DB) reclaim(ctx context.Context) {
	var (
		wanted, short = true, false
		pause         time.Duration // after a round that got nowhere
		resume        time.Time
	)
	for db.disk.sleep(reclaimInterval) {
		wasShort := short
		if short = db.cfg.Space.Short(); db.loaded.Swap(false) || short && !wasShort {
			wanted, pause, resume = true, 0, time.Time{}
		}
		if !wanted || time.Now().Before(resume) || !short && (!db.idle() || db.Backlog().Compacting) {
			continue
		}
		var stuck bool
		if wanted, stuck = db.sinkDeletes(ctx, short); stuck {
			pause = min(max(2*pause, reclaimInterval), 5*time.Minute)
			resume = time.Now().Add(pause)
		} else {
			pause = 0
		}
	}
}

// sinkDeletes takes the tables whose deletes are worth it towards the last level, one
// at a time, so that each step needs as little room as it can and writers who come
// back wait for one at most. It reports whether there may be more to do, and whether
// that has to wait: for a table's statistics, or after a failure, which the listener
// has logged.
func (db *DB) sinkDeletes(ctx context.Context, short bool) (more, stuck bool) {
	tables, err := db.survey(ctx, !short)
	if err != nil {
		return true, true
	}
	db.entryBytes.Store(tables.heaviestEntries())
	worth := tables.worthSinking(short)
	if len(worth) == 0 {
		return !tables.complete(), !tables.complete()
	}
	for _, t := range worth {
		if db.cfg.Space.Short() != short || !short && !db.idle() || ctx.Err() != nil {
			break
		}
		stuck = db.sink(ctx, t.first) != nil || stuck
	}
	return true, stuck
}
