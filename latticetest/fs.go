package latticetest

import (
	"io"
	"os"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// Pebble's errorfs would do part of this, but it does not see the size of a
// write, loses track of a renamed file, and lets a reused file escape it.

// Create implements [vfs.FS].
func (d *Disk) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	return d.open(OpCreate, name, func() (vfs.File, error) { return d.fs.Create(name, category) })
}

// Open implements [vfs.FS].
func (d *Disk) Open(name string, opts ...vfs.OpenOption) (vfs.File, error) {
	return d.open(OpRead, name, func() (vfs.File, error) { return d.fs.Open(name, opts...) })
}

// OpenReadWrite implements [vfs.FS].
func (d *Disk) OpenReadWrite(name string, category vfs.DiskWriteCategory, opts ...vfs.OpenOption) (vfs.File, error) {
	return d.open(OpCreate, name, func() (vfs.File, error) { return d.fs.OpenReadWrite(name, category, opts...) })
}

// OpenDir implements [vfs.FS].
func (d *Disk) OpenDir(name string) (vfs.File, error) {
	return d.open(OpRead, name, func() (vfs.File, error) { return d.fs.OpenDir(name) })
}

// ReuseForWrite implements [vfs.FS].
func (d *Disk) ReuseForWrite(oldname, newname string, category vfs.DiskWriteCategory) (vfs.File, error) {
	if err := d.pass(OpRename, "rename", oldname, newname); err != nil {
		return nil, err
	}
	f, err := d.fs.ReuseForWrite(oldname, newname, category)
	if err != nil {
		return nil, err
	}
	return d.track(f, newname), nil
}

// Rename implements [vfs.FS].
func (d *Disk) Rename(oldname, newname string) error {
	if err := d.pass(OpRename, "rename", oldname, newname); err != nil {
		return err
	}
	if err := d.fs.Rename(oldname, newname); err != nil {
		return err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	for f := range d.files {
		if f.name == oldname {
			f.name = newname
		}
	}
	return nil
}

// Link implements [vfs.FS].
func (d *Disk) Link(oldname, newname string) error {
	if err := d.pass(OpCreate, "link", oldname, newname); err != nil {
		return err
	}
	return d.fs.Link(oldname, newname)
}

// Remove implements [vfs.FS].
func (d *Disk) Remove(name string) error {
	if err := d.pass(OpRemove, "remove", name); err != nil {
		return err
	}
	return d.fs.Remove(name)
}

// RemoveAll implements [vfs.FS].
func (d *Disk) RemoveAll(name string) error {
	if err := d.pass(OpRemove, "remove", name); err != nil {
		return err
	}
	return d.fs.RemoveAll(name)
}

// MkdirAll implements [vfs.FS].
func (d *Disk) MkdirAll(dir string, perm os.FileMode) error {
	if err := d.pass(OpCreate, "mkdir", dir); err != nil {
		return err
	}
	return d.fs.MkdirAll(dir, perm)
}

// Lock implements [vfs.FS].
func (d *Disk) Lock(name string) (io.Closer, error) {
	if err := d.pass(OpCreate, "lock", name); err != nil {
		return nil, err
	}
	return d.fs.Lock(name)
}

// List implements [vfs.FS].
func (d *Disk) List(dir string) ([]string, error) {
	if err := d.pass(OpRead, "list", dir); err != nil {
		return nil, err
	}
	return d.fs.List(dir)
}

// Stat implements [vfs.FS].
func (d *Disk) Stat(name string) (vfs.FileInfo, error) { return d.fs.Stat(name) }

// GetDiskUsage implements [vfs.FS].
func (d *Disk) GetDiskUsage(path string) (vfs.DiskUsage, error) { return d.fs.GetDiskUsage(path) }

// PathBase implements [vfs.FS].
func (d *Disk) PathBase(path string) string { return d.fs.PathBase(path) }

// PathDir implements [vfs.FS].
func (d *Disk) PathDir(path string) string { return d.fs.PathDir(path) }

// PathJoin implements [vfs.FS].
func (d *Disk) PathJoin(elem ...string) string { return d.fs.PathJoin(elem...) }

// Unwrap returns the file system that the Disk was made with.
func (d *Disk) Unwrap() vfs.FS { return d.fs }

func (d *Disk) open(op Op, name string, open func() (vfs.File, error)) (vfs.File, error) {
	if err := d.pass(op, "open", name); err != nil {
		return nil, err
	}
	f, err := open()
	if err != nil {
		return nil, err
	}
	return d.track(f, name), nil
}

func (d *Disk) track(inner vfs.File, name string) *file {
	f := &file{File: inner, disk: d, name: name}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.files[f] = struct{}{}
	return f
}

// file is an open file or directory of a Disk.
type file struct {
	vfs.File
	disk *Disk
	name string // guarded by disk.mu
}

func (f *file) pass(op Op, verb string) error {
	f.disk.mu.Lock()
	name := f.name
	f.disk.mu.Unlock()
	return f.disk.pass(op, verb, name)
}

func (f *file) Close() error {
	f.disk.mu.Lock()
	delete(f.disk.files, f)
	f.disk.mu.Unlock()
	return f.File.Close()
}

func (f *file) Read(p []byte) (int, error) {
	if err := f.pass(OpRead, "read"); err != nil {
		return 0, err
	}
	return f.File.Read(p)
}

func (f *file) ReadAt(p []byte, offset int64) (int, error) {
	if err := f.pass(OpRead, "read"); err != nil {
		return 0, err
	}
	return f.File.ReadAt(p, offset)
}

func (f *file) Write(p []byte) (int, error) {
	if err := f.pass(OpWrite, "write"); err != nil {
		return 0, err
	}
	f.disk.awaitBandwidth(len(p))
	return f.File.Write(p)
}

func (f *file) WriteAt(p []byte, offset int64) (int, error) {
	if err := f.pass(OpWrite, "write"); err != nil {
		return 0, err
	}
	f.disk.awaitBandwidth(len(p))
	return f.File.WriteAt(p, offset)
}

func (f *file) Preallocate(offset, length int64) error {
	if err := f.pass(OpWrite, "preallocate"); err != nil {
		return err
	}
	return f.File.Preallocate(offset, length)
}

func (f *file) Sync() error { return f.sync(f.File.Sync) }

func (f *file) SyncData() error { return f.sync(f.File.SyncData) }

func (f *file) sync(inner func() error) error {
	if err := f.pass(OpSync, "sync"); err != nil {
		return err
	}
	f.disk.awaitSyncDelay()
	return inner()
}

// SyncTo is delayed only where it waits for the disk. On Linux it merely
// starts the write-back.
func (f *file) SyncTo(length int64) (fullSync bool, err error) {
	if err := f.pass(OpSync, "sync"); err != nil {
		return false, err
	}
	fullSync, err = f.File.SyncTo(length)
	if fullSync {
		f.disk.awaitSyncDelay()
	}
	return fullSync, err
}
