package table

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"syscall"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"github.com/lattice-kv/lattice/internal/fault"
)

// A demand is a call of Compact. It is carried out by a goroutine of the DB's, since
// Pebble panics if a compaction is called off at any time but Close.
type demand struct {
	spans    []Span
	calloff  func() error // why the caller has left, or nil
	finished chan error
}

const (
	demandPoll = 10 * time.Millisecond
	// removalPatience is how long Compact waits for readers to let go of the tables it has replaced.
	removalPatience = 2 * time.Second
)

// Compact takes what some spans hold now to the last level, where nothing that is deleted or
// replaced is kept, and then frees blob files of their garbage. It goes a table at a time,
// so it needs no more room than any other compaction. Calls take turns.
func (db *DB) Compact(ctx context.Context, spans []Span) error {
	d := demand{spans, ctx.Err, make(chan error, 1)}
	for queue := db.demands; ; queue = nil {
		select {
		case queue <- d:
		case err := <-d.finished:
			return err
		case <-ctx.Done():
			return ctx.Err()
		case <-db.disk.stopped:
			return fault.ErrClosed
		}
	}
}

func (db *DB) meetDemands(closing context.Context) {
	for {
		select {
		case d := <-db.demands:
			d.finished <- db.explain(db.meet(closing, d))
		case <-closing.Done():
			return
		}
	}
}

func (db *DB) meet(closing context.Context, d demand) error {
	db.scheduler.hurry(true)
	defer db.scheduler.hurry(false)
	levels, err := db.pebble.SSTables()
	if err != nil {
		return err
	}
	// Later loads are left alone, or there might be no end.
	var newest pebble.SeqNum
	for _, t := range slices.Concat(levels...) {
		newest = max(newest, t.LargestSeqNum)
	}
	for _, span := range d.spans {
		for more := true; more; {
			if err := cmp.Or(d.calloff(), db.awaitRoom()); err != nil {
				return err
			}
			if more, err = db.sinkOne(closing, span, newest); err != nil {
				return err
			}
		}
	}
	if err := db.rewriteBlobs(d); err != nil {
		return err
	}
	db.awaitRemovals()
	return nil
}

// sinkOne sinks the highest table that has something old in a span, and reports whether there was one.
func (db *DB) sinkOne(closing context.Context, span Span, newest pebble.SeqNum) (bool, error) {
	levels, err := db.pebble.SSTables(pebble.WithKeyRangeFilter(span.Start, span.End))
	if err != nil {
		return false, err
	}
	for _, t := range slices.Concat(levels[:len(levels)-1]...) {
		if t.SmallestSeqNum <= newest {
			return true, cmp.Or(db.sink(closing, t.Smallest.UserKey), db.disk.writable())
		}
	}
	return false, nil
}

// sink compacts the tables that have a key, level by level.
func (db *DB) sink(closing context.Context, key []byte) error {
	return db.pebble.Compact(closing, key, append(slices.Clip(key), 0), false)
}

// rewriteBlobs has Pebble rewrite the blob files with the most garbage, until little is left.
func (db *DB) rewriteBlobs(d demand) error {
	r := &db.disk.rewrites
	r.demand(true)
	defer r.demand(false)
	for files := db.pebble.Metrics().BlobFiles.LiveCount; ; {
		m := db.pebble.Metrics().BlobFiles
		done, err := r.sinceDemand()
		if err != nil || done >= files || float64(m.ValueSize-m.ReferencedValueSize) <= demandedGarbage*float64(m.ValueSize) {
			return err
		}
		// The end of a snapshot is the one call that only has Pebble look for work.
		if err := cmp.Or(d.calloff(), db.awaitRoom(), db.pebble.NewSnapshot().Close()); err != nil {
			return err
		}
		if db.poke(); !db.disk.sleep(demandPoll) {
			return errStopped
		}
	}
}

// awaitRoom keeps Compact from spending the reserve on copies of tables that cannot be removed.
func (db *DB) awaitRoom() error {
	if db.cfg.Space.Short() && !db.awaitRemovals() {
		return fmt.Errorf("%s: open scans or snapshots hold the tables that have been rewritten, and the disk is near its reserve: %w",
			db.cfg.Dir, syscall.ENOSPC)
	}
	return nil
}

// awaitRemovals reports whether the files that are no longer needed went in good time.
func (db *DB) awaitRemovals() bool {
	for range removalPatience / demandPoll {
		if db.refresh(); !db.shrinking.Load() {
			return true
		}
		if !db.disk.sleep(demandPoll) {
			break
		}
	}
	return false
}
