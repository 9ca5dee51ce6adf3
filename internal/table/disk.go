package table

import (
	"errors"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/lattice-kv/lattice/internal/durable"
)

const tableSuffix, manifestPrefix = ".sst", "MANIFEST-"

var errStopped = errors.New("table writes have been stopped")

// A disk is the file system as Pebble sees it.
//
// Pebble survives a failed table write, but treats a failed write to its
// manifest or directory as fatal to the process. So those never fail here: they
// are repeated until they work. When that cannot go on, Pebble is cut off. It
// is told that its writes succeed, and none happens, which leaves the files as
// a crash would.
type disk struct {
	vfs.FS
	scratch string
	logger  *slog.Logger
	claim   func(bytes int) error
	// These are told of each write that a compaction or a flush makes.
	compacted  func(bytes int)
	flushed    atomic.Pointer[func(bytes int)]
	flushPause atomic.Int64 // a time.Duration

	manifest    string // the one that was read at Open
	rewrites    rewrites
	blobFailure atomic.Pointer[error] // the latest

	stopOnce sync.Once
	stopped  chan struct{}

	mu      sync.Mutex
	started bool
	held    []string // removals put off until start
	cut     error    // why Pebble is cut off
}

// start ends the opening of the store. Until then a failure is not retried,
// and nothing is removed: Pebble reads a damaged manifest as a shorter one, and
// would delete the tables that the lost part names. It returns the removals
// that were put off.
func (d *disk) start() (held []string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	held, d.held, d.started = d.held, nil, true
	return held
}

func (d *disk) isStarted() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.started
}

// flushEnded notes how a flush ended.
func (d *disk) flushEnded(err error) {
	var pause time.Duration
	if err != nil {
		pause = durable.Backoff(time.Duration(d.flushPause.Load()))
	}
	d.flushPause.Store(int64(pause))
}

// stop fails all table writes from now on, and ends any retrying.
func (d *disk) stop() { d.stopOnce.Do(func() { close(d.stopped) }) }

// sleep reports false if it was ended by stop.
func (d *disk) sleep(pause time.Duration) bool {
	select {
	case <-d.stopped:
		return false
	case <-time.After(pause):
		return true
	}
}

func (d *disk) cutOff(cause error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.cut == nil {
		d.cut = cause
	}
}

// err returns why Pebble is cut off, or nil if what it has written is real.
func (d *disk) err() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.cut
}

// writable returns an error if tables may not be written.
func (d *disk) writable() error {
	select {
	case <-d.stopped:
		return errStopped
	default:
		return d.err()
	}
}

// persist returns when op has succeeded or Pebble is cut off.
func (d *disk) persist(op func() error) {
	for pause := durable.Backoff(0); d.err() == nil; pause = durable.Backoff(pause) {
		err := op()
		if err == nil {
			return
		}
		d.logger.Warn("cannot update the list of tables", "error", err)
		if !d.isStarted() || !d.sleep(pause) {
			d.cutOff(err)
		}
	}
}

func (d *disk) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	blob := strings.HasSuffix(name, blobSuffix)
	if !blob && !strings.HasSuffix(name, tableSuffix) {
		return d.createSteady(name), nil
	}
	if category == "pebble-blob-file-rewrite" {
		return d.createRewrite(name)
	}
	wrote := d.compacted
	if category == "pebble-memtable-flush" {
		// Pebble retries a failed flush at once.
		if pause := d.flushPause.Load(); pause > 0 && !blob {
			d.sleep(time.Duration(pause))
		}
		wrote = *d.flushed.Load()
	}
	f, err := d.createTable(name, category, wrote)
	if err != nil {
		return nil, err
	}
	if blob {
		return blobFile{File: f, disk: d}, nil
	}
	return outputFile{File: f, disk: d, blobFailure: d.blobFailure.Load()}, nil
}

func (d *disk) Open(name string, opts ...vfs.OpenOption) (vfs.File, error) {
	if strings.HasPrefix(d.PathBase(name), manifestPrefix) {
		d.manifest = name
	}
	// Pebble's note of its last options has no checksum, and nothing that the store's format
	// does not settle. Damage to it must not keep the store shut.
	if strings.HasPrefix(d.PathBase(name), "OPTIONS-") {
		return vfs.NewMemFile(nil), nil
	}
	if strings.HasSuffix(name, blobSuffix) {
		return d.openBlob(name, opts)
	}
	return d.FS.Open(name, opts...)
}

func (d *disk) OpenDir(name string) (vfs.File, error) {
	f, err := d.FS.OpenDir(name)
	if err != nil {
		return nil, err
	}
	return steadyDir{File: f, disk: d}, nil
}

func (d *disk) Rename(from, to string) error {
	d.persist(func() error { return d.FS.Rename(from, to) })
	return nil
}

func (d *disk) Remove(name string) error {
	d.mu.Lock()
	remove := d.started && d.cut == nil
	if !d.started {
		d.held = append(d.held, name)
	}
	d.mu.Unlock()
	if !remove {
		return nil
	}
	return d.FS.Remove(name)
}

func (d *disk) Unwrap() vfs.FS { return d.FS }
