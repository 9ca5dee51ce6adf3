package lattice

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/lattice-kv/lattice/internal/backup"
	"github.com/lattice-kv/lattice/internal/durable"
	"github.com/lattice-kv/lattice/internal/space"
	"github.com/lattice-kv/lattice/internal/store"
)

// Restore makes a new store in dir from a backup, ready for [Open]. It fails as [VerifyBackup] does,
// and with [io/fs.ErrExist] unless dir is missing or empty. After an error it removes what it made.
// After a crash, Open refuses the directory, and Restore starts again in it. The context is not
// looked at while r blocks.
//
// The store is a new origin. Each entry keeps the Clock of its [Version], but no version or
// [Batch] that came from the source is accepted. A cursor that had batches to read gets
// [ErrCursorGap]. TTLs have run on since the backup, as they do while a store is closed.
//
// Of the options, which may be nil, it uses FS, MemoryBudget and Logger. A Log of the caller's
// must be empty when the store is first opened.
func Restore(ctx context.Context, r io.Reader, dir string, opts *Options) (BackupSummary, error) {
	in, err := restore(ctx, r, dir, cmp.Or(opts, &Options{}))
	if err != nil {
		return BackupSummary{}, fmt.Errorf("restore into %s: %w", dir, err)
	}
	return summaryOf(in), nil
}

func restore(ctx context.Context, r io.Reader, dir string, opts *Options) (*backup.Reader, error) {
	s, err := opts.settings()
	if err = cmp.Or(err, checkDirName(dir), ctx.Err()); err != nil {
		return nil, err
	}
	// A mistake in either argument touches nothing.
	if err := checkVacant(s.fs, dir); err != nil {
		return nil, err
	}
	in, err := backup.NewReader(r)
	if err != nil {
		return nil, err
	}
	return in, buildDirectory(s.fs, dir, func(path string) error {
		cfg := store.Config{
			FS: s.fs, Dir: path, Logger: s.pipeline.Logger, CacheBytes: MinMemoryBudget, ArenaBytes: s.pipeline.ArenaBytes,
			Space: space.NewKeeper(space.Config{Reserve: Off}),
		}
		if _, total, ok := space.Usage(s.fs, path); ok {
			cfg.ArenaBytes = space.FitArena(cfg.ArenaBytes, total)
		}
		return in.Restore(ctx, cfg)
	})
}

// checkVacant allows what a restore that was killed has left, and what a new file system has.
func checkVacant(disk vfs.FS, dir string) error {
	names, err := disk.List(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	allowed := []string{lockFile, formatTemp, "lost+found"}
	if slices.Contains(names, restoringFile) {
		allowed = slices.Concat(allowed, storeDirs, []string{restoringFile})
	}
	for _, name := range slices.Sorted(slices.Values(names)) {
		if !slices.Contains(allowed, name) {
			return fmt.Errorf("the directory is not empty: %q: %w", name, fs.ErrExist)
		}
	}
	return err
}

// buildDirectory has fill make all of a store but FORMAT, and makes that last, in one step. It works
// inside dir, which may be a mount point.
func buildDirectory(disk vfs.FS, dir string, fill func(path string) error) (err error) {
	made := missingDirs(disk, dir)
	defer func() {
		for i := 0; err != nil && i < len(made); i++ {
			_ = disk.Remove(made[i]) // It stays if it is not empty.
		}
	}()
	if err := disk.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	d, err := lockDirectory(disk, dir)
	if err != nil {
		return err
	}
	if err := checkVacant(disk, d.path); err != nil {
		return errors.Join(err, d.lock.Close())
	}
	if err := d.build(disk, fill); err != nil {
		left := d.clear(disk)
		if left == nil {
			left = disk.RemoveAll(disk.PathJoin(d.path, restoringFile))
		}
		return errors.Join(err, left, d.lock.Close(), disk.Remove(disk.PathJoin(d.path, lockFile)))
	}
	return d.lock.Close()
}

// missingDirs returns those that MkdirAll would make, the deepest first.
func missingDirs(disk vfs.FS, dir string) (missing []string) {
	for dir = disk.PathJoin(dir); dir != disk.PathDir(dir); dir = disk.PathDir(dir) {
		if _, err := disk.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
			break
		}
		missing = append(missing, dir)
	}
	return missing
}

func (d *directory) build(disk vfs.FS, fill func(path string) error) error {
	if err := d.clear(disk); err != nil {
		return err
	}
	if err := d.writeFormat(disk, restoringFile); err != nil {
		return err
	}
	if err := fill(d.path); err != nil {
		return err
	}
	restoring, format := disk.PathJoin(d.path, restoringFile), disk.PathJoin(d.path, formatFile)
	if err := disk.Rename(restoring, format); err != nil {
		return err
	}
	if err := durable.SyncDir(disk, d.path); err != nil {
		return errors.Join(err, disk.Rename(format, restoring))
	}
	return nil
}

// clear durably removes what a restore has made, apart from the file that says whose that is.
func (d *directory) clear(disk vfs.FS) error {
	for _, name := range append([]string{formatTemp}, storeDirs...) {
		if err := disk.RemoveAll(disk.PathJoin(d.path, name)); err != nil {
			return err
		}
	}
	return durable.SyncDir(disk, d.path)
}
