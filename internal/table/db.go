// Package table keeps materialised data in Pebble.
//
// Pebble's own log and memtable go unused. Data arrives only as a Load of
// sorted tables, together with the Pin that says how much of the log they hold.
package table

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/lattice-kv/lattice/internal/batch"
	"github.com/lattice-kv/lattice/internal/durable"
	"github.com/lattice-kv/lattice/internal/fault"
	"github.com/lattice-kv/lattice/wal"
)

// Config configures a DB.
type Config struct {
	FS         vfs.FS
	Dir        string
	Scratch    string // an empty directory on the same file system
	CacheBytes int64
	LoadBytes  int64 // the usual size of a load
	Logger     *slog.Logger
}

// A DB is the set of tables. Reads may run concurrently, with one Load.
type DB struct {
	cfg       Config
	disk      *disk
	pebble    *pebble.DB
	cache     *pebble.Cache
	writing   sstable.WriterOptions
	backlog   backlog
	scheduler scheduler
	readers   readers

	loads     uint64
	cuts      [][]byte // where the last large load was cut into tables
	unreserve func()

	changed chan struct{} // the shape of the tables has changed
	watcher sync.WaitGroup
}

// Open opens or creates the tables. Start must follow, once the caller has
// checked the pin against the log.
func Open(cfg Config) (*DB, error) {
	if err := durable.Mkdir(cfg.FS, cfg.Dir); err != nil {
		return nil, err
	}
	db := &DB{cfg: cfg, cache: pebble.NewCache(cfg.CacheBytes), changed: make(chan struct{}, 1), unreserve: func() {}}
	defer db.cache.Unref()
	db.backlog.init()
	db.disk = &disk{
		FS: cfg.FS, scratch: cfg.Scratch, logger: cfg.Logger,
		compacted: db.backlog.compacted, stopped: make(chan struct{}),
	}

	o := pebbleOptions(cfg.LoadBytes)
	o.FS, o.Cache, o.Logger = db.disk, db.cache, pebbleLogger{cfg.Logger, db.disk}
	db.scheduler.backlog, db.scheduler.poke = &db.backlog, db.poke
	o.EventListener, o.Experimental.CompactionScheduler = db.listener(), &db.scheduler
	o.EnsureDefaults()
	var err error
	if db.pebble, err = pebble.Open(cfg.Dir, o); err != nil {
		return nil, cmp.Or(db.disk.err(), db.explainOpen(err))
	}
	db.writing = o.MakeWriterOptions(0, db.pebble.TableFormat())
	if err := db.disk.err(); err != nil {
		return nil, errors.Join(err, db.Close())
	}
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
}

// listener's functions may be called with Pebble's mutex held.
func (db *DB) listener() *pebble.EventListener {
	return &pebble.EventListener{
		CompactionEnd: func(info pebble.CompactionInfo) {
			if Knob("TRACE", 0) == 1 {
				println(info.Reason, info.Input[0].Level, len(info.Input[0].Tables), len(info.Input[len(info.Input)-1].Tables), "->", info.Output.Level, len(info.Output.Tables), info.Duration.Milliseconds(), "ms sub", db.backlog.sublevels)
			}
			db.scheduler.ended(info.Err)
		},
		BlobFileRewriteEnd: func(info pebble.BlobFileRewriteInfo) { db.scheduler.ended(info.Err) },
		BackgroundError: func(err error) {
			if !errors.Is(err, errStopped) {
				db.cfg.Logger.Warn("background work on tables failed", "error", err)
			}
		},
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
			db.scheduler.grant()
		case <-db.disk.stopped:
			return
		}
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
	m := db.pebble.Metrics()
	db.backlog.measured(int(m.Levels[0].Sublevels), int64(m.Compact.EstimatedDebt))
}

// explain makes damage match ErrCorrupt, and names the file.
func (db *DB) explain(err error) error {
	if info := pebble.ExtractDataCorruptionInfo(err); info != nil {
		return fmt.Errorf("%w: %s: %w", fault.ErrCorrupt, info.Path, err)
	}
	if pebble.IsCorruptionError(err) {
		return fmt.Errorf("%w: %s: %w", fault.ErrCorrupt, db.Manifest(), err)
	}
	return err
}

var tableNumber = regexp.MustCompile(`file (\d+) \(type sstable\)`)

// explainOpen is explain for the ways in which the manifest and the files can
// disagree, which Pebble does not mark as damage.
func (db *DB) explainOpen(err error) error {
	if errors.Is(err, fs.ErrNotExist) || strings.Contains(err.Error(), "size mismatch") {
		return fmt.Errorf("%w: %s or a table that it lists is damaged or missing: %s",
			fault.ErrCorrupt, db.Manifest(), tableNumber.ReplaceAllString(err.Error(), "$1.sst"))
	}
	return db.explain(err)
}

// Manifest returns the path of the list of tables that Open read.
func (db *DB) Manifest() string { return cmp.Or(db.disk.manifest, db.cfg.Dir) }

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
	db.backlog.stop()
}

// Close closes the tables. No load or reader may be in use.
func (db *DB) Close() error {
	db.Stop()
	db.watcher.Wait()
	db.readers.expire()
	if Knob("TRACE", 0) == 1 {
		println(db.pebble.Metrics().String())
	}
	return db.pebble.Close()
}

// A Pin ties the tables to the log.
type Pin struct {
	// Next is the first record whose batches are not in the tables.
	Next wal.Position
	// Keep is the first record that replay needs. It is before Next if a batch
	// had fragments in the log and had not yet committed.
	Keep wal.Position
	// Clock is at least every version in the tables.
	Clock uint64
}

var pinKey = batch.Meta.AppendKey(nil, "pin")

func (p Pin) encode() []byte {
	b := binary.LittleEndian.AppendUint64(nil, uint64(p.Next))
	b = binary.LittleEndian.AppendUint64(b, uint64(p.Keep))
	return binary.LittleEndian.AppendUint64(b, p.Clock)
}

// Pin reads the pin of the last load.
func (db *DB) Pin() (Pin, error) {
	r, err := db.NewReader()
	if err != nil {
		return Pin{}, err
	}
	defer r.Close()
	b, err := r.Get(pinKey)
	if b == nil {
		return Pin{Next: wal.First, Keep: wal.First}, err
	}
	var p Pin
	if _, err := binary.Decode(b, binary.LittleEndian, &p); err != nil {
		return Pin{}, fmt.Errorf("%w: %s: the pin: %w", fault.ErrCorrupt, db.cfg.Dir, err)
	}
	return p, nil
}
