package main

import (
	"context"
	"errors"
	"iter"
	"slices"

	"github.com/cockroachdb/pebble/v2"
	"github.com/dustin/go-humanize"

	"github.com/lattice-kv/lattice"
)

// kibShare keeps the load of 1 KiB values to about as many bytes as that of small ones.
const kibShare = 8

// pebbleBatches are sizes in bytes. A batch over half of a memtable bypasses it, as the
// second does by default and the third when tuned.
var pebbleBatches = []int{256 * kib, 4 * mib, 40 * mib}

func batchesOf(bytes int) setup { return setup(humanize.IBytes(uint64(bytes))) }

// bulkLoad measures a load, in key order, of a share of the scale's keys.
func bulkLoad(valueBytes int, share int64) func(*child) error {
	return func(c *child) error {
		c.Shape = shape{sortedKeys, valueBytes}
		keys := c.Scale.BulkKeys / share
		got, err := c.drive(string(c.Task), workload{1, 0, func(w *caller) (int, error) {
			return int(keys), c.loadAll(func(yield func(lattice.Entry, error) bool) {
				for i := range keys {
					if !yield(w.entry(i), nil) {
						return
					}
				}
			})
		}})
		if err != nil {
			return err
		}
		rss, err := readMemory(peakRSS)
		if err := errors.Join(err, checkKeys(c.store, keys)); err != nil {
			return err
		}
		return c.reportAll(figure{bulkRate, got.rate(), nil}, figure{bulkRSS, rss, nil})
	}
}

func (c *child) loadAll(entries iter.Seq2[lattice.Entry, error]) error {
	if e, ok := c.store.(pebbleEngine); ok {
		i := slices.IndexFunc(pebbleBatches, func(bytes int) bool { return batchesOf(bytes) == c.Setup })
		return e.loadAll(entries, pebbleBatches[i])
	}
	_, err := c.store.(*latticeEngine).tree.BulkLoad(context.Background(), entries)
	return err
}

// loadAll fills each batch while the last is committed, as BulkLoad does.
func (e pebbleEngine) loadAll(entries iter.Seq2[lattice.Entry, error], batchBytes int) error {
	newBatch := func() *pebble.Batch {
		return e.db.NewBatchWithSize(batchBytes+2*kib, pebble.WithMaxRetainedSizeBytes(2*batchBytes))
	}
	filling, spare, committed := newBatch(), newBatch(), make(chan error, 1)
	committed <- nil
	for entry, err := range entries {
		if err == nil {
			err = filling.Set(asBytes(entry.Key), entry.Value, nil)
		}
		if err != nil {
			return errors.Join(err, <-committed)
		}
		if filling.Len() < batchBytes {
			continue
		}
		if err := <-committed; err != nil {
			return err
		}
		full := filling
		go func() { committed <- full.Commit(pebble.Sync) }()
		if err := spare.Close(); err != nil {
			return errors.Join(err, <-committed)
		}
		filling, spare = newBatch(), full
	}
	return errors.Join(<-committed, filling.Commit(pebble.Sync), filling.Close(), spare.Close())
}
