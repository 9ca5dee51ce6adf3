// Package durable has the few file operations whose result must survive a
// power cut, and the schedule on which failed ones are tried again.
package durable

import (
	"errors"
	"io/fs"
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

// MkdirAll creates dir and its missing parents, and makes their entries
// durable. It syncs the entry of a dir that exists too, because whoever made
// it may have stopped before doing so.
func MkdirAll(disk vfs.FS, dir string) error {
	parent := disk.PathDir(dir)
	if parent == dir {
		return nil
	}
	if _, err := disk.Stat(parent); errors.Is(err, fs.ErrNotExist) {
		if err := MkdirAll(disk, parent); err != nil {
			return err
		}
	}
	if err := disk.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	// A parent that may be entered but not read cannot be synced by anyone.
	if err := SyncDir(disk, parent); !errors.Is(err, fs.ErrPermission) {
		return err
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
