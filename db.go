package lattice

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync/atomic"
	"time"

	"github.com/lattice-kv/lattice/internal/commit"
	"github.com/lattice-kv/lattice/internal/space"
	"github.com/lattice-kv/lattice/internal/store"
	"github.com/lattice-kv/lattice/wal"
)

// A DB is an open store. It holds its directory's lock until Close.
type DB struct {
	namespace
	dir         *directory
	store       *store.Store
	pipeline    *commit.Pipeline
	signal      Signal
	overrides   overrides
	snapshots   snapshots
	instruments *instruments // nil without a MeterProvider

	parts     []io.Closer // in the order in which they were opened
	closeWait time.Duration
	closed    atomic.Bool
}

// Open opens the store in dir, and creates it if there is none. With nil
// options it uses the defaults.
//
// After a crash Open recovers every acknowledged write by itself. It fails with
// [ErrLocked], [ErrNewerFormat] or [ErrCorrupt] rather than guess: see [Verify] and [Salvage].
func Open(dir string, opts *Options) (*DB, error) {
	opts = cmp.Or(opts, &Options{})
	db := new(DB)
	db.db, db.signal.db = db, db
	db.overrides.store, db.overrides.byName = TreeOptions{opts.Saturation, opts.Admission}, map[string]TreeOptions{}
	if opts.Log != nil {
		db.parts = append(db.parts, opts.Log)
	}
	if err := db.open(dir, opts); err != nil {
		return nil, fmt.Errorf("open %s: %w", dir, errors.Join(adviseOnDamage(err), db.closeParts()))
	}
	return db, nil
}

func (db *DB) open(dir string, opts *Options) error {
	s, err := opts.settings()
	if err = cmp.Or(err, checkDirName(dir)); err != nil {
		return err
	}
	if db.dir, err = openDirectory(s.fs, dir, opts.MustExist); err != nil {
		return err
	}
	db.parts = slices.Insert(db.parts, 0, db.dir.lock)
	if err := db.dir.checkNotSalvaging(s.fs); err != nil {
		return err
	}

	cfg := s.pipeline
	if _, total, ok := space.Usage(s.fs, db.dir.path); ok {
		cfg.ArenaBytes = space.FitArena(cfg.ArenaBytes, total)
		cfg.RetentionBytes = cmp.Or(opts.FeedRetention, min(cfg.RetentionBytes, total/4))
	}
	cfg.Disk = space.NewKeeper(space.Config{FS: s.fs, Dir: db.dir.path, Reserve: s.diskReserve, ArenaBytes: cfg.ArenaBytes})
	disk := cfg.Disk.FS()
	if cfg.Log = opts.Log; cfg.Log == nil {
		cfg.Log, err = wal.OpenFile(disk.PathJoin(db.dir.path, "log"), wal.FileOptions{FS: disk, SegmentBytes: cfg.ArenaBytes / 4, Frugal: cfg.Disk.Frugal})
		if err != nil {
			return err
		}
		db.parts = append(db.parts, cfg.Log)
	}

	var pin store.Pin
	db.store, pin, err = store.Open(store.Config{
		FS: disk, Dir: db.dir.path, Space: cfg.Disk, Logger: cfg.Logger,
		CacheBytes: s.budget - cfg.QueueBytes - cfg.ArenaBytes, ArenaBytes: cfg.ArenaBytes,
	})
	if err != nil {
		return err
	}
	db.snapshots.init(s.snapshotIdle)
	db.parts, cfg.Store = append(db.parts, &db.snapshots, db.store), db.store

	if db.pipeline, err = commit.Start(cfg, pin); err != nil {
		return err
	}
	db.parts = append(db.parts, db.pipeline)
	db.closeWait = commit.CloseGrace + min(max(cfg.Policy.Signal.DispatchTimeout, time.Second), 10*time.Second)
	if opts.MeterProvider == nil {
		return nil
	}
	db.instruments, err = newInstruments(opts.MeterProvider, db.pipeline, db.store)
	if db.parts = append(db.parts, db.instruments); err != nil {
		db.pipeline.Stop()
	}
	return err
}

func (db *DB) closeParts() (err error) {
	for _, part := range slices.Backward(db.parts) {
		err = errors.Join(err, part.Close())
	}
	return err
}

// Close closes the store. Writes that are still queued, open scans, snapshots and all
// later calls get [ErrClosed], a second Close included. Acknowledged writes are safe
// whatever Close returns, or if it is never called.
//
// Close takes 12 s at most. If the disk is still not answering by then, it says
// so and keeps the lock, which is released when the disk does answer.
func (db *DB) Close() error {
	if db.closed.Swap(true) {
		return ErrClosed
	}
	db.pipeline.Stop()
	done := make(chan error, 1)
	go func() { done <- db.closeParts() }()
	select {
	case err := <-done:
		return err
	case <-time.After(db.closeWait):
		db.pipeline.Abandon()
		return fmt.Errorf("lattice: close %s: I/O is still stuck after %v; the directory stays locked until it returns", db.dir.path, db.closeWait)
	}
}
