// Package durable has the few file operations whose result must survive a
// power cut, and the schedule on which failed ones are tried again.
package durable

import (
	"errors"
	"io/fs"
	"syscall"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// SyncDir makes the entries of dir durable.
func SyncDir(disk vfs.FS, dir string) error {
	d, err := disk.OpenDir(dir)
	if err != nil {
		return err
	}
	return errors.Join(d.Sync(), d.Close())
}

// Mkdir creates dir if need be, and makes its entry durable. It syncs one that
// exists too, because whoever made it may have stopped before doing so.
func Mkdir(disk vfs.FS, dir string) error {
	if err := disk.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return SyncDir(disk, disk.PathDir(dir))
}

// SyncAncestors makes the whole path to dir durable. It passes over directories
// that cannot be synced at all, since this process cannot have made them.
func SyncAncestors(disk vfs.FS, dir string) error {
	for parent := disk.PathDir(dir); parent != dir; dir, parent = parent, disk.PathDir(parent) {
		err := SyncDir(disk, parent)
		if err != nil && !errors.Is(err, fs.ErrPermission) && !errors.Is(err, syscall.EROFS) && !errors.Is(err, syscall.EINVAL) {
			return err
		}
	}
	return nil
}

// Install writes data at the start of the file temp, creating it if need be,
// and renames it to path. After a power cut, path is either as it was or
// begins with all of data.
func Install(disk vfs.FS, temp, path string, data []byte) error {
	f, err := disk.OpenReadWrite(temp, vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	if _, err = f.WriteAt(data, 0); err == nil {
		err = f.Sync()
	}
	if err = errors.Join(err, f.Close()); err == nil {
		err = disk.Rename(temp, path)
	}
	if err != nil {
		_ = disk.Remove(temp) // A file whose sync may have failed is not used again.
		return err
	}
	return SyncDir(disk, disk.PathDir(path))
}

// Backoff returns the pause before the next try, given the pause before the
// last one (zero at first).
func Backoff(last time.Duration) time.Duration {
	return min(max(2*last, 10*time.Millisecond), time.Second)
}
