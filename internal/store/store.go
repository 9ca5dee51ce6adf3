// Package store joins recent writes and tables into one sorted map.
//
// Writes go to the active arena. When that is sealed a new one takes its place,
// and Materialise moves the sealed one into tables. There is at most one sealed
// arena, which is what bounds memory.
package store

import (
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/lattice-kv/lattice/internal/batch"
	"github.com/lattice-kv/lattice/internal/expiry"
	"github.com/lattice-kv/lattice/internal/recent"
	"github.com/lattice-kv/lattice/internal/table"
)

// Config configures a Store.
type Config struct {
	FS  vfs.FS
	Dir string
	// CacheBytes is the size of the cache when there are no recent writes. It
	// shrinks as they gather, by ArenaBytes at most.
	CacheBytes int64
	// ArenaBytes is the size at which the caller will seal an arena.
	ArenaBytes int64
	Space      table.Space
	Logger     *slog.Logger
}

// A Pin ties the tables to the log.
type Pin = table.Pin

// A Store is the data of a partition. One goroutine writes and seals, another
// may materialise, and any number read.
type Store struct {
	cfg     Config
	scratch string
	tables  *table.DB
	clock   *expiry.Clock

	// Owned by the goroutine that materialises.
	pin     table.Pin
	sweeper sweeper

	view       atomic.Pointer[view]
	activeSize atomic.Int64 // as last published
	mu         sync.Mutex   // orders changes of view, and of the cache's size
	reserved   int64

	// inUse is read-locked during each read. Close takes it and keeps it.
	inUse sync.RWMutex
	scans scans
	facts atomic.Int64  // the bytes of the large values that all Facts hold
	aside chan struct{} // has a token for each read that is made aside
}

// A view is the arenas that lie over the tables. It is immutable.
type view struct {
	active *recent.Arena
	number uint64        // of the active arena; each has the next, from one Open to another
	sealed *recent.Arena // nil if there is none
	// Of the sealed arena:
	size int64
	pin  table.Pin
}

// Open opens the store in a directory that the caller has locked, and returns
// its pin. The caller replays the log from there, and then calls Start.
func Open(cfg Config) (*Store, table.Pin, error) {
	tables, err := cfg.openTables()
	if err != nil {
		return nil, table.Pin{}, err
	}
	return newStore(cfg, tables)
}

func newStore(cfg Config, tables *table.DB) (_ *Store, _ table.Pin, err error) {
	s := &Store{cfg: cfg, scratch: cfg.scratch(), tables: tables, aside: make(chan struct{}, maxAside)}
	var last progress
	if s.pin, err = s.tables.Pin(); err == nil {
		last, err = s.loadMeta()
	}
	if err != nil {
		return nil, table.Pin{}, errors.Join(err, s.tables.Close())
	}
	s.clock = expiry.NewClock(last.Time)
	s.view.Store(&view{active: recent.New(0), number: last.Arena + 1})
	s.scans.start(s.spillScans)
	return s, s.pin, nil
}

func (cfg *Config) scratch() string { return cfg.FS.PathJoin(cfg.Dir, "scratch") }

func (cfg *Config) openTables() (*table.DB, error) {
	if err := cfg.FS.RemoveAll(cfg.scratch()); err != nil {
		return nil, err
	}
	if err := cfg.FS.MkdirAll(cfg.scratch(), 0o700); err != nil {
		return nil, err
	}
	return table.Open(table.Config{
		FS: cfg.FS, Dir: cfg.FS.PathJoin(cfg.Dir, "tables"), Scratch: cfg.scratch(),
		CacheBytes: cfg.CacheBytes, LoadBytes: cfg.ArenaBytes, Space: cfg.Space, Logger: cfg.Logger,
	})
}

// Clock returns the clock that entries expire by.
func (s *Store) Clock() *expiry.Clock { return s.clock }

// Arenas returns the numbers of the oldest arena that is in memory, and of the active one.
func (s *Store) Arenas() (oldest, active uint64) {
	v := s.view.Load()
	return v.oldest(), v.number
}

func (v *view) oldest() uint64 {
	if v.sealed != nil {
		return v.number - 1
	}
	return v.number
}

// Manifest returns the file that says which tables, and so which pin, the store has.
func (s *Store) Manifest() string { return s.tables.Manifest() }

// Start says that the log bore out the pin.
func (s *Store) Start() { s.tables.Start() }

// Apply adds an op to the active arena, unseen until Publish.
func (s *Store) Apply(op *batch.Op, clock uint64) { s.view.Load().active.Apply(op, clock) }

// Publish shows readers everything applied so far, at once.
func (s *Store) Publish() {
	active := s.view.Load().active
	active.Publish()
	size := active.Size()
	if step := s.reserveStep(); s.activeSize.Swap(size)/step != size/step {
		s.change(func(*view) {})
	}
}

// ActiveBytes returns the size of what has been published in the active arena.
func (s *Store) ActiveBytes() int64 { return s.activeSize.Load() }

// ActiveDeletes returns how many single keys that deletes, and whether it deletes a range.
func (s *Store) ActiveDeletes() (keys int, ranges bool) {
	active := s.view.Load().active.Snapshot()
	return active.Deletes(), !active.Tombstones().Empty()
}

// Sealed reports whether an arena is waiting to be materialised.
func (s *Store) Sealed() bool { return s.view.Load().sealed != nil }

// Date says that what is published next counts on some entries having expired by a time.
// No reader that sees the one will see the others. Only the writer may call it.
func (s *Store) Date(now int64) { s.view.Load().active.SetDate(now) }

// Seal seals the active arena, which holds the log up to pin. All of it must
// have been published, and no other arena may be sealed.
func (s *Store) Seal(pin table.Pin) {
	s.change(func(v *view) {
		next := recent.New(v.active.Snapshot().Len())
		next.SetDate(v.active.Snapshot().Date())
		next.Publish()
		*v = view{
			active: next, number: v.number + 1,
			sealed: v.active, size: s.activeSize.Swap(0), pin: pin,
		}
	})
}

func (s *Store) reserveStep() int64 { return s.cfg.ArenaBytes / 8 }

// change replaces the view, and gives the cache what its arenas leave.
func (s *Store) change(edit func(*view)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	old := s.view.Load()
	v := *old
	if edit(&v); v != *old {
		s.view.Store(&v)
	}
	step := s.reserveStep()
	if n := min((v.size+s.activeSize.Load())/step*step, s.cfg.ArenaBytes); n != s.reserved {
		s.reserved = n
		s.tables.Reserve(n)
	}
}

// Backlog is the work that stands between the log and settled tables.
type Backlog struct {
	ActiveBytes, SealedBytes int64
	table.Backlog
}

// Backlog returns the present backlog.
func (s *Store) Backlog() Backlog {
	return Backlog{s.activeSize.Load(), s.view.Load().size, s.tables.Backlog()}
}

// Stop makes Materialise and compaction fail soon. Reads carry on.
func (s *Store) Stop() { s.tables.Stop() }

// Close waits for the reads under way, ends open scans, and closes the tables.
// Nothing may be writing or materialising.
func (s *Store) Close() error {
	s.inUse.Lock()
	s.scans.close()
	// A handle that outlives the store should not keep its arenas.
	s.view.Store(&view{active: recent.New(0)})
	s.activeSize.Store(0)
	return s.tables.Close()
}
