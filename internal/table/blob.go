package table

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/sstable/blob"
	"github.com/cockroachdb/pebble/v2/sstable/block"
	"github.com/cockroachdb/pebble/v2/sstable/colblk"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/lattice-kv/lattice/internal/fault"
)

// Blob files hold large values. Pebble 2.1 panics if one is missing, has a bad
// footer, cannot be read while it is rewritten to free space, or fails as it is
// being finished. This file and rewrite.go keep all four from it.

const blobSuffix = ".blob"

// checkBlobsExist runs at Open, before anything can read a blob file.
func (db *DB) checkBlobsExist() error {
	names, err := db.disk.List(db.cfg.Dir)
	if err != nil {
		return err
	}
	slices.Sort(names)
	for file := range db.pebble.DebugCurrentVersion().BlobFiles.All() {
		name := file.Physical.FileNum.String() + blobSuffix
		if _, ok := slices.BinarySearch(names, name); !ok {
			return fmt.Errorf("%w: %s lists %s, which is missing", fault.ErrCorrupt, db.Manifest(), name)
		}
	}
	return nil
}

// checkBlob tries a blob file before Pebble does: its footer, and whatever read
// reads. Its errors do not wrap the ones that Pebble would take for damage.
func (d *disk) checkBlob(path string, read func(*blob.FileReader) error) error {
	err := d.readBlob(path, read)
	if errors.Is(err, fs.ErrNotExist) || pebble.IsCorruptionError(err) {
		return fault.DamageTo(path, err)
	}
	return err
}

func (d *disk) readBlob(path string, read func(*blob.FileReader) error) error {
	f, err := d.FS.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = f.Close() }() // It was only read.
	readable, err := sstable.NewSimpleReadable(blobInput{File: f, disk: d, name: d.PathBase(path)})
	if err != nil {
		return err
	}
	r, err := blob.NewFileReader(context.Background(), readable, blob.FileReaderOptions{})
	if err != nil {
		return err
	}
	return read(r)
}

func readNothing(*blob.FileReader) error { return nil }

// readBlocks verifies every checksum. The index is a columnar block whose second
// column is the offsets of the blocks, and of their end.
func readBlocks(r *blob.FileReader) error {
	const headerSize, offsetColumn = 4, 1
	ctx := context.Background()
	index, err := r.ReadIndexBlock(ctx, block.NoReadEnv, nil)
	if err != nil {
		return err
	}
	defer index.Release()
	columns := colblk.DecodeBlock(index.BlockData(), headerSize)
	offsets := colblk.DecodeColumn(&columns, offsetColumn, columns.Rows()+1, colblk.DataTypeUint, colblk.DecodeUnsafeUints)
	for i := range columns.Rows() {
		h := block.Handle{Offset: offsets.At(i), Length: offsets.At(i+1) - offsets.At(i) - block.TrailerLen}
		values, err := r.ReadValueBlock(ctx, block.NoReadEnv, nil, h)
		if err != nil {
			return err
		}
		values.Release()
	}
	return nil
}

// A blobFile is a blob file being written. It hides its failures, and its table,
// which is finished next, reports them.
type blobFile struct {
	vfs.File
	disk *disk
}

func (f blobFile) hide(err error) error {
	if err != nil {
		failure := err
		f.disk.blobFailure.Store(&failure)
	}
	return nil
}

func (f blobFile) Write(p []byte) (int, error) {
	_, err := f.File.Write(p)
	return len(p), f.hide(err)
}

func (f blobFile) SyncTo(length int64) (bool, error) {
	_, err := f.File.SyncTo(length)
	return false, f.hide(err)
}

func (f blobFile) Sync() error     { return f.hide(f.File.Sync()) }
func (f blobFile) SyncData() error { return f.Sync() }
func (f blobFile) Close() error    { return f.hide(f.File.Close()) }

// An outputFile is a table that Pebble is writing. It fails if any blob
// file has failed since it was created, because that may have been its own.
type outputFile struct {
	vfs.File
	disk        *disk
	blobFailure *error
}

func (f outputFile) Sync() error {
	if latest := f.disk.blobFailure.Load(); latest != f.blobFailure {
		return *latest
	}
	return f.File.Sync()
}

func (f outputFile) SyncData() error { return f.Sync() }
