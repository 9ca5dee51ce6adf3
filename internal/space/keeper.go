package space

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/lattice-kv/lattice/internal/saturation"
)

// Config configures a Keeper.
type Config struct {
	FS  vfs.FS
	Dir string
	// Reserve is the space to keep free. If zero, it follows from ArenaBytes and
	// the size of the disk. If negative, the Keeper does nothing.
	Reserve    int64
	ArenaBytes int64
}

// A Keeper measures a store's disk, and holds its ballast: a file that is removed
// when there is no other space to be had.
type Keeper struct {
	cfg Config

	reserve atomic.Int64
	free    atomic.Int64 // as last measured, less what has been claimed since
	short   atomic.Bool
	full    atomic.Bool

	mu      sync.Mutex // held during I/O on the ballast
	ballast int64      // its size, as far as this process has made it
}

// NewKeeper returns the keeper of a directory that the caller has locked.
func NewKeeper(cfg Config) *Keeper { return &Keeper{cfg: cfg} }

// FS returns the file system for the store to use. A write that finds the disk
// full gives up the ballast, and is tried once more.
func (k *Keeper) FS() vfs.FS { return vfs.OnDiskFull(k.cfg.FS, func() { k.release() }) }

// Usage returns a disk's free space and its size, if its file system says.
func Usage(disk vfs.FS, dir string) (free, total int64, ok bool) {
	const most = 1 << 60 // Some claim to be endless.
	u, err := disk.GetDiskUsage(dir)
	return int64(min(u.AvailBytes, most)), int64(min(u.TotalBytes, most)), err == nil && u.TotalBytes > 0
}

// Measure reads the disk's free space.
func (k *Keeper) Measure() Reading {
	var r Reading
	if k.cfg.Reserve >= 0 {
		if free, total, ok := Usage(k.cfg.FS, k.cfg.Dir); ok {
			r = Reading{Free: free, Reserve: cmp.Or(k.cfg.Reserve, defaultReserve(k.cfg.ArenaBytes, total))}
		}
	}
	k.free.Store(r.Free)
	k.reserve.Store(r.Reserve)
	return r
}

// Short reports whether free space is near the reserve, or at it.
func (k *Keeper) Short() bool { return k.short.Load() }

// Frugal reports whether the log should give back what space it can. With none
// free it should not: the blocks that it has are all that it can write to.
func (k *Keeper) Frugal() bool { return k.short.Load() && k.free.Load() >= minBallast/2 }

// Claim returns an error unless a table can grow by so much and leave the log
// room for deletes.
func (k *Keeper) Claim(bytes int) error {
	if reserve := k.reserve.Load(); reserve == 0 || k.free.Add(-int64(bytes)) >= reserve {
		return nil
	}
	fits := func() bool {
		r := k.Measure()
		return r.Reserve == 0 || r.Free-int64(bytes) >= r.logFloor()
	}
	if fits() || k.release() && fits() {
		return nil
	}
	return fmt.Errorf("%s: %w", k.cfg.Dir, syscall.ENOSPC)
}

// FoundFull reports whether a write has found the disk full since the last call.
func (k *Keeper) FoundFull() bool { return k.full.Swap(false) }

func (k *Keeper) path() string { return k.cfg.FS.PathJoin(k.cfg.Dir, "BALLAST") }

// release removes the ballast, and reports whether there was one.
func (k *Keeper) release() bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.ballast = 0
	k.full.Store(true)
	return k.cfg.FS.Remove(k.path()) == nil
}

// Tend fits the ballast to a store of some size, if there is room.
func (k *Keeper) Tend(r Reading, level Level, storeBytes int64) error {
	k.short.Store(level.State != saturation.Healthy)
	k.mu.Lock()
	defer k.mu.Unlock()
	size := r.ballastFor(storeBytes, level)
	if size <= k.ballast/4 && size > 0 && level.State == saturation.Healthy && k.cfg.FS.Remove(k.path()) == nil {
		k.ballast = 0
	}
	if size <= k.ballast {
		return nil
	}
	k.ballast = size // Whatever happens, this size is not tried again.
	f, err := k.cfg.FS.OpenReadWrite(k.path(), vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	// The least is written out, since not every file system can preallocate.
	info, err := f.Stat()
	if err == nil && info.Size() < minBallast {
		filler := make([]byte, minBallast)
		_, _ = rand.Read(filler) // A file system may compress zeros away.
		_, err = f.WriteAt(filler, 0)
	}
	if err == nil {
		if err = f.Preallocate(0, size); errors.Is(err, errors.ErrUnsupported) {
			err = nil
		}
	}
	return errors.Join(err, f.Close())
}
