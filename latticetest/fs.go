package latticetest

import (
	"io"
	"io/fs"
	"os"
	"sync/atomic"
	"syscall"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// Pebble's errorfs would do part of this, but it does not see the size of a
// write, loses track of a renamed file, and lets a reused file escape it.

// Create implements [vfs.FS].
func (d *Disk) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	return d.open(OpCreate, name, func() (vfs.File, error) {
		replaced := d.meet(name)
		f, err := d.fs.Create(name, category)
		if err == nil && replaced != nil {
			d.space.remove(name)
		}
		return f, err
	})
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
	d.meet(oldname)
	d.meet(newname)
	f, err := d.fs.ReuseForWrite(oldname, newname, category)
	if err != nil {
		return nil, err
	}
	d.space.rename(oldname, newname)
	return d.track(f, newname), nil
}

// Rename implements [vfs.FS].
func (d *Disk) Rename(oldname, newname string) error {
	if err := d.pass(OpRename, "rename", oldname, newname); err != nil {
		return err
	}
	d.meet(oldname)
	d.meet(newname)
	if err := d.fs.Rename(oldname, newname); err != nil {
		return err
	}
	d.space.rename(oldname, newname)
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
	d.meet(oldname)
	if err := d.fs.Link(oldname, newname); err != nil {
		return err
	}
	d.space.link(oldname, newname)
	return nil
}

// Remove implements [vfs.FS].
func (d *Disk) Remove(name string) error {
	if err := d.pass(OpRemove, "remove", name); err != nil {
		return err
	}
	d.meet(name)
	if err := d.fs.Remove(name); err != nil {
		return err
	}
	d.space.remove(name)
	return nil
}

// RemoveAll implements [vfs.FS].
func (d *Disk) RemoveAll(name string) error {
	if err := d.pass(OpRemove, "remove", name); err != nil {
		return err
	}
	d.meetAll(name)
	if err := d.fs.RemoveAll(name); err != nil {
		return err
	}
	d.space.remove(name)
	return nil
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
	f := &file{File: inner, disk: d, allocation: d.meet(name), name: name}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.files[f] = struct{}{}
	return f
}

// file is an open file or directory of a Disk.
type file struct {
	vfs.File
	disk       *Disk
	allocation *allocation  // nil for a directory
	position   atomic.Int64 // of the next Read or Write
	name       string       // guarded by disk.mu
}

func (f *file) currentName() string {
	f.disk.mu.Lock()
	defer f.disk.mu.Unlock()
	return f.name
}

func (f *file) pass(op Op, verb string) error { return f.disk.pass(op, verb, f.currentName()) }

// occupy takes the space for length bytes at offset, and then calls fill. What
// fill does not report as filled is given back.
func (f *file) occupy(verb string, offset, length int64, fill func() (filled int64, err error)) (int64, error) {
	if err := f.pass(OpWrite, verb); err != nil {
		return 0, err
	}
	if f.allocation == nil || length <= 0 {
		return fill()
	}
	end := offset + length
	kept, ok := f.disk.space.grow(f.allocation, end)
	if !ok {
		return 0, &fs.PathError{Op: verb, Path: f.currentName(), Err: syscall.ENOSPC}
	}
	filled, err := fill()
	if filled > 0 {
		kept = max(kept, offset+filled)
	}
	if kept < end {
		f.disk.space.shrink(f.allocation, end, kept)
	}
	return filled, err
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
	n, err := f.File.Read(p)
	f.position.Add(int64(n))
	return n, err
}

func (f *file) ReadAt(p []byte, offset int64) (int, error) {
	if err := f.pass(OpRead, "read"); err != nil {
		return 0, err
	}
	return f.File.ReadAt(p, offset)
}

func (f *file) Write(p []byte) (int, error) {
	n, err := f.write(len(p), f.position.Load(), func() (int, error) { return f.File.Write(p) })
	f.position.Add(int64(n))
	return n, err
}

func (f *file) WriteAt(p []byte, offset int64) (int, error) {
	return f.write(len(p), offset, func() (int, error) { return f.File.WriteAt(p, offset) })
}

func (f *file) write(length int, offset int64, inner func() (int, error)) (int, error) {
	written, err := f.occupy("write", offset, int64(length), func() (int64, error) {
		f.disk.awaitBandwidth(length)
		n, err := inner()
		return int64(n), err
	})
	return int(written), err
}

func (f *file) Preallocate(offset, length int64) error {
	_, err := f.occupy("preallocate", offset, length, func() (int64, error) {
		if err := f.File.Preallocate(offset, length); err != nil {
			return 0, err
		}
		return length, nil
	})
	return err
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
