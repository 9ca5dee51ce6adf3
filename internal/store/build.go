package store

import (
	"errors"
	"iter"

	"github.com/lattice-kv/lattice/internal/batch"
	"github.com/lattice-kv/lattice/internal/expiry"
	"github.com/lattice-kv/lattice/internal/table"
	"github.com/lattice-kv/lattice/wal"
)

// A Builder makes the tables of a new store, whose log is empty, from stored keys and values.
// It saves no accounts, so the trees that have limits are counted at the first Open.
type Builder struct {
	cfg    Config
	tables *table.DB
	build  *table.Build

	now       int64
	clock     uint64 // the greatest version so far
	forecasts forecasts
}

// NewBuilder begins in a directory that the caller has locked, given the reading of the expiry
// clock that the store is to start from. Close must follow.
func NewBuilder(cfg Config, now int64) (*Builder, error) {
	tables, err := cfg.openTables()
	if err != nil {
		return nil, err
	}
	return &Builder{cfg: cfg, tables: tables, build: tables.Build(), now: now, forecasts: forecasts{}}, nil
}

// Writers is table.Build.Writers.
func (b *Builder) Writers() int { return b.build.Writers() }

// RunBytes is table.Build.RunBytes.
func (b *Builder) RunBytes() int { return b.build.RunBytes() }

// Add is table.Build.Add, for a run that follows the last and has nothing of batch.Meta.
func (b *Builder) Add(run iter.Seq2[[]byte, []byte], done func()) error {
	for key, stored := range run {
		stamp, deadline, _ := batch.ParseValue(stored)
		if b.clock = max(b.clock, stamp.Clock()); deadline == 0 {
			continue
		}
		tree := batch.TreeOf(key)
		f := b.forecasts[tree]
		if f == nil {
			f = new(expiry.Forecast)
			b.forecasts[tree] = f
		}
		*f = f.Add(max(deadline, b.now), int64(len(key)+len(stored)), b.now)
	}
	return b.build.Add(run, done)
}

// Finish makes the tables durable.
func (b *Builder) Finish() error {
	meta := appendOwnMeta(nil, b.forecasts, progress{Time: b.now})
	return b.build.Finish(func() (key, value []byte) { return shift(&meta) }, Pin{Next: wal.First, Keep: wal.First, Clock: b.clock})
}

// Close closes the tables, finished or not.
func (b *Builder) Close() error {
	b.tables.Stop()
	_ = b.build.Wait() // Either that has been returned, or it comes of stopping.
	return errors.Join(b.tables.Close(), b.cfg.FS.RemoveAll(b.cfg.scratch()))
}
