package table

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/record"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/lattice-kv/lattice/internal/fault"
)

// Inspect opens the tables for reading alone, and changes nothing. Start must not follow. It fails
// with fs.ErrNotExist if there are none, and with a *fault.Damage if their list cannot be trusted.
func Inspect(cfg Config) (*DB, error) {
	found, err := pebble.Peek(cfg.Dir, cfg.FS)
	if err != nil {
		return nil, err
	} else if !found.Exists {
		return nil, fs.ErrNotExist
	}
	if err := checkManifest(cfg.FS, found.ManifestFilename); err != nil {
		return nil, err
	}
	db, err := open(cfg, true)
	return db, fault.DamageTo(found.ManifestFilename, err)
}

// checkManifest finds what Pebble would take for the end of the file.
func checkManifest(disk vfs.FS, path string) error {
	f, err := disk.Open(path)
	if err != nil {
		return fault.DamageTo(path, err)
	}
	defer func() { _ = f.Close() }() // It was only read.
	for records := record.NewReader(f, 0); ; {
		offset := records.Offset()
		edit, err := records.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err == nil {
			_, err = io.Copy(io.Discard, edit)
		}
		if record.IsInvalidRecord(err) {
			err = fmt.Errorf("the list of tables is damaged or cut short at offset %d", offset)
		}
		if err != nil {
			return fault.DamageTo(path, err)
		}
	}
}

// A File is a table or a blob file.
type File struct {
	Path  string
	Bytes int64 // as the manifest has it; zero if that is not known
}

// Files returns those that the manifest lists, in order.
func (db *DB) Files() (files []File) {
	sizes, v := map[string]uint64{}, db.pebble.DebugCurrentVersion()
	for _, level := range v.Levels {
		for t := range level.All() {
			sizes[t.TableBacking.DiskFileNum.String()+tableSuffix] = t.TableBacking.Size
		}
	}
	for file := range v.BlobFiles.All() {
		sizes[file.Physical.FileNum.String()+blobSuffix] = file.Physical.Size
	}
	for _, name := range slices.Sorted(maps.Keys(sizes)) {
		files = append(files, File{db.disk.PathJoin(db.cfg.Dir, name), int64(sizes[name])})
	}
	return files
}

// FilesIn returns all that are in a directory, in order, whatever its manifest says.
func FilesIn(disk vfs.FS, dir string) (files []File, _ error) {
	names, err := disk.List(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, name := range slices.Sorted(slices.Values(names)) {
		if strings.HasSuffix(name, tableSuffix) || strings.HasSuffix(name, blobSuffix) {
			files = append(files, File{Path: disk.PathJoin(dir, name)})
		}
	}
	return files, err
}

// CheckListing is for when the log does not reach back to the pin. It returns damage if the
// manifest may be to blame: one that has lost its end has an earlier pin, and leaves out the
// newest tables. An Open that failed may since have written it anew.
func (db *DB) CheckListing() error {
	all, err := FilesIn(db.cfg.FS, db.cfg.Dir)
	if err != nil || len(all) == 0 {
		return err
	}
	newest := slices.MaxFunc(all, func(a, b File) int { return cmp.Or(len(a.Path)-len(b.Path), strings.Compare(a.Path, b.Path)) })
	if slices.ContainsFunc(db.Files(), func(f File) bool { return f.Path == newest.Path }) {
		return nil
	}
	names, err := db.cfg.FS.List(db.cfg.Dir)
	if err != nil {
		return err
	}
	for _, name := range slices.Sorted(slices.Values(names)) {
		if strings.HasPrefix(name, manifestPrefix) {
			if err := checkManifest(db.cfg.FS, db.disk.PathJoin(db.cfg.Dir, name)); err != nil {
				return err
			}
		}
	}
	return fault.DamageTo(db.Manifest(), fmt.Errorf("the list of tables is older than the log, and leaves out %s", db.disk.PathBase(newest.Path)))
}

// Check reads every block of a file. What is wrong with it is a *fault.Damage.
func (f File) Check(files vfs.FS) error {
	info, err := files.Stat(f.Path)
	switch {
	case err != nil:
	case f.Bytes != 0 && info.Size() != f.Bytes:
		err = fmt.Errorf("it has %d bytes, and should have %d", info.Size(), f.Bytes)
	case strings.HasSuffix(f.Path, blobSuffix):
		err = (&disk{FS: files}).readBlob(f.Path, readBlocks)
	default:
		err = checkTable(files, f.Path)
	}
	return fault.DamageTo(f.Path, err)
}

func checkTable(disk vfs.FS, path string) error {
	f, err := disk.Open(path)
	if err != nil {
		return err
	}
	readable, err := sstable.NewSimpleReadable(f)
	if err != nil {
		return errors.Join(err, f.Close())
	}
	o := pebbleOptions(0, func() float64 { return usualGarbage })
	o.EnsureDefaults()
	r, err := sstable.NewReader(context.Background(), readable, o.MakeReaderOptions())
	if err != nil {
		return errors.Join(err, f.Close())
	}
	return errors.Join(r.ValidateBlockChecksums(), r.Close())
}
