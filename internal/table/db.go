// Package table keeps materialised data in Pebble.
//
// Pebble's own log is off. Data arrives only as a sorted Load, together with the
// Pin that says how much of the log the tables then hold.
package table

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/lattice-kv/lattice/internal/durable"
)

// Config configures a DB.
type Config struct {
	FS         vfs.FS
	Dir        string
	Scratch    string // an empty directory on the same file system
	CacheBytes int64
	LoadBytes  int64 // the usual size of a load
	Space      Space
	Logger     *slog.Logger
}

// Space is what the tables know of the disk's free space.
type Space interface {
	// Claim is asked before each write to a table, and may refuse it.
	Claim(bytes int) error
	// Short reports whether space is wanted back.
	Short() bool
}

// A DB is the set of tables. Reads may run concurrently, with one Load.
type DB struct {
	cfg       Config
	disk      *disk
	pebble    *pebble.DB
	cache     *pebble.Cache
	writing   sstable.WriterOptions
	reading   sstable.ReaderOptions
	backlog   backlog
	scheduler scheduler
	readers   readers

	loads      uint64
	flushRatio float64 // what the last flush wrote, over what it was given
	metDamage  bool    // the last load did
	unreserve  func()

	loaded         atomic.Bool               // since reclaim last looked
	busyAt         atomic.Pointer[time.Time] // the last sign of a large load
	entryBytes     atomic.Int64              // see Backlog
	demands        chan demand
	reclaimer      sync.WaitGroup
	stopReclaiming context.CancelFunc

	changed   chan struct{} // the shape of the tables has changed
	shrinking atomic.Bool   // some files are waiting to be removed
	watcher   sync.WaitGroup
}

// Open opens or creates the tables. Start must follow, once the caller has
// checked the pin against the log.
func Open(cfg Config) (*DB, error) {
	if err := durable.Mkdir(cfg.FS, cfg.Dir); err != nil {
		return nil, err
	}
	db, err := open(cfg, false)
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(db.disk.err(), db.checkBlobsExist()); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}

// open opens Pebble. To inspect, it changes nothing, and does not mind if files are missing.
func open(cfg Config, inspect bool) (*DB, error) {
	db := &DB{cfg: cfg, cache: pebble.NewCache(cfg.CacheBytes), changed: make(chan struct{}, 1), unreserve: func() {}, stopReclaiming: func() {}, flushRatio: 1}
	defer db.cache.Unref()
	db.backlog.init()
	db.demands = make(chan demand)
	db.disk = &disk{
		FS: cfg.FS, scratch: cfg.Scratch, logger: cfg.Logger, claim: cfg.Space.Claim,
		compacted: db.compacted, stopped: make(chan struct{}),
	}

	o := pebbleOptions(cfg.LoadBytes, db.disk.rewrites.tolerance)
	o.FS, o.Cache, o.Logger = db.disk, db.cache, pebbleLogger{cfg.Logger, db.disk}
	db.scheduler.backlog, db.scheduler.poke, db.scheduler.space = &db.backlog, db.poke, cfg.Space
	o.EventListener, o.Experimental.CompactionScheduler = db.listener(), &db.scheduler
	o.ReadOnly, o.DisableConsistencyCheck = inspect, inspect
	o.EnsureDefaults()
	var err error
	if db.pebble, err = pebble.Open(cfg.Dir, o); err != nil {
		return nil, cmp.Or(db.disk.err(), db.explainOpen(err))
	}
	db.writing, db.reading = o.MakeWriterOptions(0, db.pebble.TableFormat()), o.MakeReaderOptions()
	return db, nil
}

// Start lets the DB remove obsolete files, compact, and retry what fails.
func (db *DB) Start() {
	obsolete := db.disk.start()
	db.scheduler.allow(true)
	db.watcher.Go(func() {
		for _, name := range obsolete {
			_ = db.disk.Remove(name) // The next Open finds it obsolete again.
		}
		db.watch()
	})
	db.busyAt.Store(new(time.Now()))
	var ctx context.Context
	ctx, db.stopReclaiming = context.WithCancel(context.Background())
	db.reclaimer.Go(func() { db.reclaim(ctx) })
	db.reclaimer.Go(func() { db.meetDemands(ctx) })
}

// listener's functions may be called with Pebble's mutex held.
func (db *DB) listener() *pebble.EventListener {
	failed := func(err error) {
		if err != nil && !errors.Is(err, errStopped) && !errors.Is(err, pebble.ErrCancelledCompaction) {
			db.cfg.Logger.Warn("background work on tables failed", "error", err)
		}
	}
	return &pebble.EventListener{
		CompactionEnd: func(info pebble.CompactionInfo) {
			db.scheduler.ended(info.Err)
			db.poke() // One that only drops tables is not the scheduler's.
		},
		FlushEnd: func(info pebble.FlushInfo) { db.disk.flushEnded(info.Err) },
		BlobFileRewriteBegin: func(info pebble.BlobFileRewriteInfo) {
			db.disk.rewrites.begin(info.Input.DiskFileNum.String() + blobSuffix)
		},
		BlobFileRewriteEnd: func(info pebble.BlobFileRewriteInfo) {
			db.disk.rewrites.end(info.Err)
			failed(info.Err)
		},
		BackgroundError: failed,
		DataCorruption: func(info pebble.DataCorruptionInfo) {
			db.cfg.Logger.Error("a table is damaged", "file", info.Path, "error", info.Details)
		},
	}
}

// watch does what Pebble's callbacks cannot, since they may hold its mutex.
func (db *DB) watch() {
	// Some compactions come due with time alone, or after a pause.
	tick := time.NewTicker(250 * time.Millisecond)
	defer tick.Stop()
	for {
		select {
		case <-db.changed:
			db.scheduler.grant()
			db.refresh()
		case <-tick.C:
			if db.scheduler.grant(); db.shrinking.Load() {
				db.measure()
			}
		case <-db.disk.stopped:
			return
		}
	}
}

// readersFirst is how long a compaction stands aside for reads, after each write.
const readersFirst = 10 * time.Millisecond

// compacted is called after each write that a compaction makes. If reads could
// use every core and no load needs the compaction, it slows to a crawl.
func (db *DB) compacted(bytes int) {
	db.backlog.compacted(bytes)
	if db.readers.busy() >= runtime.GOMAXPROCS(0) && !db.scheduler.inBurst() {
		time.Sleep(readersFirst)
	}
}

func (db *DB) poke() {
	select {
	case db.changed <- struct{}{}:
	default:
	}
}

func (db *DB) refresh() {
	db.readers.expire()
	db.measure()
	// Pebble tells of a compaction's end just before it shows readers the result, and
	// measure waits for that. An idle reader made in between would keep the old tables.
	db.readers.expire()
}

func (db *DB) measure() {
	m := db.pebble.Metrics()
	db.shrinking.Store(m.Table.ObsoleteSize+m.Table.ZombieSize+m.BlobFiles.ObsoleteSize+m.BlobFiles.ZombieSize > 0)
	db.backlog.measured(int(m.Levels[0].Sublevels), int64(m.Compact.EstimatedDebt), int64(m.DiskSpaceUsage()))
}

// Size estimates the disk space that a span takes.
func (db *DB) Size(span Span) (int64, error) {
	size, err := db.pebble.EstimateDiskUsage(span.Start, span.End)
	return int64(size), db.explain(err)
}

// Reserve takes n bytes from the cache, in place of the last reservation. Calls
// must not overlap.
func (db *DB) Reserve(n int64) {
	release := db.cache.Reserve(int(n))
	db.unreserve()
	db.unreserve = release
}

// Stop makes a load or compaction in progress fail soon. Reads carry on.
func (db *DB) Stop() {
	db.scheduler.allow(false)
	db.disk.stop()
}

// Close closes the tables. No load or reader may be in use.
func (db *DB) Close() error {
	db.Stop()
	db.watcher.Wait()
	// Pebble panics if it is told to start a compaction that has been called off,
	// so this must wait until nothing can be granted.
	db.stopReclaiming()
	db.reclaimer.Wait()
	db.readers.expire()
	return db.pebble.Close()
}
