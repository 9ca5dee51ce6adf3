package table

import (
	"bufio"
	"cmp"
	"errors"
	"io/fs"
	"runtime"
	"sync"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/lattice-kv/lattice/internal/durable"
)

// A steadyFile is one of Pebble's small files, such as its manifest. It keeps
// its contents in memory, so that after a failed write or sync it can be made
// again from nothing. Only Write, Sync and Close reach it.
type steadyFile struct {
	vfs.File // an empty stand-in, for the methods that Pebble does not call
	disk     *disk
	path     string

	data   []byte
	synced int
	file   vfs.File // holds data[:synced]; nil before the first sync and after a failure
}

func (d *disk) createSteady(path string) vfs.File {
	return &steadyFile{File: vfs.NewMemFile(nil), disk: d, path: path}
}

func (f *steadyFile) Write(p []byte) (int, error) {
	f.data = append(f.data, p...)
	return len(p), nil
}

func (f *steadyFile) Sync() error {
	f.disk.persist(func() error {
		err := f.flush()
		if err != nil {
			f.drop()
			return err
		}
		f.synced = len(f.data)
		return nil
	})
	return nil
}

func (f *steadyFile) SyncData() error { return f.Sync() }

func (f *steadyFile) flush() (err error) {
	disk := f.disk.FS
	if f.file == nil {
		temp := disk.PathJoin(f.disk.scratch, disk.PathBase(f.path))
		if err := disk.Remove(temp); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if err := durable.Install(disk, temp, f.path, f.data); err != nil {
			return err
		}
		f.file, err = disk.OpenReadWrite(f.path, vfs.WriteCategoryUnspecified)
		return err
	}
	if f.synced == len(f.data) {
		return nil
	}
	if _, err := f.file.WriteAt(f.data[f.synced:], int64(f.synced)); err != nil {
		return err
	}
	return f.file.Sync()
}

func (f *steadyFile) drop() {
	if f.file != nil {
		_ = f.file.Close() // Either it is synced, or it will be replaced.
		f.file = nil
	}
}

func (f *steadyFile) Close() error {
	defer f.drop()
	return f.Sync()
}

// A steadyDir is a directory whose Sync does not fail.
type steadyDir struct {
	vfs.File
	disk *disk
}

func (d steadyDir) Sync() error {
	d.disk.persist(d.File.Sync)
	return nil
}

// tableWriteBytes is the size of each write to a table: large enough to make
// the system call cheap, small enough not to hold up the log on a slow disk.
const tableWriteBytes = 128 << 10

// writeBackBytes is how much of a table may be dirty before write-back starts.
const writeBackBytes = 1 << 20

var tableBuffers = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, tableWriteBytes) }}

// A tableFile is a table being written, by a load or by a compaction.
type tableFile struct {
	vfs.File
	buffer *bufio.Writer
}

// createTable creates a table file that reports each of its writes.
func (d *disk) createTable(name string, category vfs.DiskWriteCategory, wrote func(bytes int)) (vfs.File, error) {
	if err := d.writable(); err != nil {
		return nil, err
	}
	f, err := d.FS.Create(name, category)
	if err != nil {
		return nil, err
	}
	buffer := tableBuffers.Get().(*bufio.Writer)
	buffer.Reset(writerFunc(func(p []byte) (int, error) {
		if err := cmp.Or(d.writable(), d.claim(len(p))); err != nil {
			return 0, err
		}
		n, err := f.Write(p)
		wrote(n)
		// Go would let a busy goroutine keep its processor for 10 ms. On few
		// cores that is 10 ms added to some caller's write.
		runtime.Gosched()
		return n, err
	}))
	return &tableFile{File: f, buffer: buffer}, nil
}

type writerFunc func([]byte) (int, error)

func (w writerFunc) Write(p []byte) (int, error) { return w(p) }

func (f *tableFile) Write(p []byte) (int, error) { return f.buffer.Write(p) }

func (f *tableFile) Sync() error {
	if err := f.buffer.Flush(); err != nil {
		return err
	}
	return f.File.Sync()
}

func (f *tableFile) SyncData() error { return f.Sync() }

// SyncTo only starts write-back, of what has left the buffer. It never claims
// to have made the file durable.
func (f *tableFile) SyncTo(length int64) (fullSync bool, err error) {
	_, err = f.File.SyncTo(length)
	return false, err
}

// Close drops what is buffered: a table that was not synced is being abandoned.
func (f *tableFile) Close() error {
	f.buffer.Reset(nil)
	tableBuffers.Put(f.buffer)
	f.buffer = nil
	return f.File.Close()
}
