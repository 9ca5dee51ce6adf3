package table

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"runtime"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/lattice-kv/lattice/internal/batch"
)

// A Build fills a new DB, which is never started, with runs of sorted data. They do not overlap,
// so their tables are written side by side and go straight to the last level.
type Build struct {
	db      *DB
	writers *errgroup.Group
	failed  context.Context //nolint:containedctx // It is the group's.

	mu    sync.Mutex
	paths []string
}

// Build returns a build, for one goroutine. Wait or Finish must follow.
func (db *DB) Build() *Build {
	b := &Build{db: db}
	b.writers, b.failed = errgroup.WithContext(context.Background())
	b.writers.SetLimit(b.Writers())
	return b
}

// Writers returns how many runs may be under way. It is one more than the cores, since each
// ends in a sync.
func (b *Build) Writers() int { return min(runtime.GOMAXPROCS(0)+1, 8) }

// RunBytes returns the best size for a run.
func (b *Build) RunBytes() int { return int(b.db.cfg.LoadBytes / 4) }

// Add starts on a run, as soon as a writer is free, and calls done when it has been read. Its error
// is that of an earlier run.
func (b *Build) Add(run iter.Seq2[[]byte, []byte], done func()) error {
	b.db.loads++
	w := &tableWriter{db: b.db, load: b.db.loads}
	b.writers.Go(func() error {
		err := w.writeRun(run)
		if done(); w.table != nil {
			w.syncing.Go(w.table.Close)
		}
		b.mu.Lock()
		b.paths = append(b.paths, w.paths...)
		b.mu.Unlock()
		return cmp.Or(err, w.syncing.Wait())
	})
	return context.Cause(b.failed)
}

func (w *tableWriter) writeRun(run iter.Seq2[[]byte, []byte]) (err error) {
	apart := false
	for key, value := range run {
		if !apart && batch.TreeOf(key) >= batch.Settings {
			apart, err = true, w.finishTable(reserved.Start)
		}
		if err = cmp.Or(err, w.add(key, value)); err != nil {
			return err
		}
	}
	return nil
}

// Wait returns once no run is being written.
func (b *Build) Wait() error { return b.writers.Wait() }

// Finish adds the keys of batch.Meta, which next returns as for a Load, and the pin. It makes all
// the tables the DB's, durably.
func (b *Build) Finish(next func() (key, value []byte), pin Pin) error {
	last := func(yield func(key, value []byte) bool) {
		for key, value := next(); key != nil; key, value = next() {
			if !yield(key, value) {
				return
			}
		}
		yield(pinKey, pin.encode())
	}
	_ = b.Add(last, func() {}) // Wait returns it too.
	if err := b.Wait(); err != nil {
		return err
	}
	return errors.Join(b.db.pebble.Ingest(context.Background(), b.paths), b.db.disk.err())
}
