package lattice

import (
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"math/rand/v2"
	"path/filepath"
	"slices"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/lattice-kv/lattice/internal/durable"
	"github.com/lattice-kv/lattice/internal/fault"
)

// formatVersion is the version of everything that docs/format.md describes.
const formatVersion = 1

const (
	lockFile   = "LOCK"
	formatFile = "FORMAT"
	formatTemp = "FORMAT.tmp"
	// A restore writes FORMAT under this name, and renames it once all else is durable.
	restoringFile = "RESTORING"
	// Every version's FORMAT file begins with this line.
	formatHeader = "lattice format %d\n"
	formatOrigin = "origin %016x\n"
	formatSum    = "checksum %08x\n"
)

var storeDirs = []string{"log", "tables", "scratch"}

var errRestoring = fmt.Errorf("%w: a restore into this directory has not finished; if it has stopped, run it again", fault.ErrCorrupt)

// A directory is a store's directory, locked, in a format that this code knows.
type directory struct {
	path   string
	origin uint64 // tells this store's versions from any other's
	lock   io.Closer
}

func checkDirName(path string) error {
	if path == "" {
		return fmt.Errorf("%w: the directory's name is empty", fault.ErrInvalid)
	}
	return nil
}

func openDirectory(disk vfs.FS, path string, mustExist bool) (*directory, error) {
	// Nothing is touched, not even the lock, until the format is known to be ours.
	_, err := readFormat(disk, path)
	if errors.Is(err, fs.ErrNotExist) && !mustExist {
		err = disk.MkdirAll(path, 0o700)
	}
	if err != nil {
		return nil, err
	}

	d, err := lockDirectory(disk, path)
	if err != nil {
		return nil, err
	}
	d.origin, err = readFormat(disk, d.path)
	if errors.Is(err, fs.ErrNotExist) {
		err = d.writeFormat(disk, formatFile)
	}
	if err != nil {
		return nil, errors.Join(err, d.lock.Close())
	}
	return d, nil
}

func lockDirectory(disk vfs.FS, path string) (_ *directory, err error) {
	// Within a process the lock goes by name, so every spelling must agree. That
	// also keeps the store safe from a later change of working directory.
	if vfs.Root(disk) == vfs.Default {
		if path, err = filepath.Abs(path); err != nil {
			return nil, err
		}
		if path, err = filepath.EvalSymlinks(path); err != nil {
			return nil, err
		}
	}
	d := &directory{path: path}
	if d.lock, err = disk.Lock(disk.PathJoin(path, lockFile)); err != nil {
		if _, unopened := errors.AsType[*fs.PathError](err); unopened {
			return nil, err
		}
		return nil, fmt.Errorf("%w by another process, or already open in this one (%w)", fault.ErrLocked, err)
	}
	return d, nil
}

// writeFormat draws a new origin, and stores it in a file that is, or is to become, FORMAT.
func (d *directory) writeFormat(disk vfs.FS, name string) error {
	if err := durable.SyncAncestors(disk, d.path); err != nil {
		return err
	}
	d.origin = rand.Uint64() | 1
	return durable.Install(disk, disk.PathJoin(d.path, formatTemp), disk.PathJoin(d.path, name), formatText(d.origin))
}

func formatText(origin uint64) []byte {
	text := fmt.Appendf(nil, formatHeader+formatOrigin, formatVersion, origin)
	return fmt.Appendf(text, formatSum, crc32.Checksum(text, crc32.MakeTable(crc32.Castagnoli)))
}

// readFormat returns the origin of the store in dir. An error that matches
// fs.ErrNotExist means that a new store can be made there.
func readFormat(disk vfs.FS, dir string) (origin uint64, err error) {
	// Listed first: FORMAT is created before the directories that it vouches for.
	names, err := disk.List(dir)
	if err != nil {
		return 0, err
	}
	path := disk.PathJoin(dir, formatFile)
	f, err := disk.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		if slices.Contains(names, restoringFile) {
			return 0, errRestoring
		}
		for _, name := range storeDirs {
			if slices.Contains(names, name) {
				return 0, fmt.Errorf("%w: %s is missing but %s is there: this is a damaged store, or a directory used for something else",
					fault.ErrCorrupt, path, name)
			}
		}
	}
	if err != nil {
		return 0, err
	}
	text, err := io.ReadAll(io.LimitReader(f, 256))
	if err = errors.Join(err, f.Close()); err != nil {
		return 0, err
	}

	var version int
	_, err = fmt.Sscanf(string(text), formatHeader+formatOrigin, &version, &origin)
	if version > formatVersion {
		return 0, fmt.Errorf("%w: %s says %d, and this version of Lattice reads up to %d", fault.ErrNewerFormat, path, version, formatVersion)
	}
	if err != nil || !bytes.Equal(text, formatText(origin)) {
		return 0, fmt.Errorf("%w: %s is damaged, or is not a Lattice format file", fault.ErrCorrupt, path)
	}
	return origin, nil
}
