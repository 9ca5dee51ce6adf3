package main

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/lattice-kv/lattice/internal/durable"
)

// writeWholeFile makes a file that appears under its name only once it is whole and synced.
// It replaces nothing: the name may be that of a device, or of the only other copy.
func writeWholeFile(path string, write func(io.Writer) error) error {
	if _, err := os.Lstat(path); err == nil {
		return fmt.Errorf("%s exists already; remove it, choose another name, or give - for stdout", path)
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	temp := path + ".partial-" + rand.Text()[:6]
	f, err := os.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return fmt.Errorf("cannot create %s: %w", path, errors.Unwrap(err))
	}
	if err = cmp.Or(f.Close(), writeSynced(temp, write)); err == nil {
		err = os.Rename(temp, path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(temp))
	}
	return durable.SyncDir(vfs.Default, filepath.Dir(path))
}

// writeSynced starts the write-back as it goes, so that the last sync is short, and does not
// stall a log on the same disk.
func writeSynced(path string, write func(io.Writer) error) error {
	f, err := vfs.Default.OpenReadWrite(path, vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	f = vfs.NewSyncingFile(f, vfs.SyncingFileOptions{BytesPerSync: 128 << 10})
	if err = write(f); err == nil {
		err = f.Sync()
	}
	return cmp.Or(err, f.Close())
}
