package main

import (
	"errors"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// measureSet has each writer add new keys, one synced write at a time.
func measureSet(c *child) error {
	return c.reportRate(setMetric(c.Callers), workload{c.Callers, c.Scale.Set, func(w *caller) (int, error) {
		return 1, w.set(c.store, w.freshIndex(c.Callers))
	}})
}

// measureBareSync gives the disk's ceiling for a lone writer: an entry's worth
// of bytes and an fdatasync, over blocks that are already written so that no
// metadata needs syncing.
func measureBareSync(c *child) (err error) {
	f, err := os.Create(filepath.Join(c.Dir, "bare"))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, f.Close()) }()
	// Page by page: one large write can get large folios, which make each
	// small sync dearer.
	pool, page := valuePool(), os.Getpagesize()
	for offset := 0; offset < valuePoolBytes; offset += page {
		if _, err := f.Write(pool[offset : offset+page]); err != nil {
			return err
		}
	}
	if err := f.Sync(); err != nil {
		return err
	}
	size, fd := c.Shape.entryBytes(), int(f.Fd())
	return c.reportRate(setMetric(1), workload{1, c.Scale.Set, func(w *caller) (int, error) {
		if _, err := f.WriteAt(pool[:size], w.steps%(valuePoolBytes/size)*size); err != nil {
			return 0, err
		}
		return 1, unix.Fdatasync(fd)
	}})
}
