package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/dgraph-io/badger/v4"

	"github.com/lattice-kv/lattice"
)

// badgerPendingWrites is what Badger's own restore command allows.
const badgerPendingWrites = 256

func (c *child) badgerDir() string  { return filepath.Join(c.Dir, "badger") }
func (c *child) backupPath() string { return filepath.Join(c.Dir, c.Engine+".backup") }

// settleImported lets the store finish the compactions that its import left.
func settleImported(c *child) error {
	if !c.settle(c.Scale.Quiet) {
		fmt.Fprintln(os.Stderr, "    the store is still compacting")
	}
	return nil
}

// openBadgerForBulk does not sync each write. Close makes them durable.
func openBadgerForBulk(dir string) (*badger.DB, error) {
	return badger.Open(badgerOptions(dir).WithSyncWrites(false))
}

// copyToBadger gives Badger what Lattice imported, in one level.
func copyToBadger(c *child) (err error) {
	from, err := openLattice(c.storeDir(), nil)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, from.Close()) }()
	db, err := openBadgerForBulk(c.badgerDir())
	if err != nil {
		return err
	}
	batch := db.NewWriteBatch()
	for e, scanErr := range from.tree.Scan(context.Background(), lattice.Range{}) {
		if err = scanErr; err == nil {
			err = batch.Set(asBytes(e.Key), e.Value)
		}
		if err != nil {
			break
		}
	}
	if err := errors.Join(err, batch.Flush(), db.Close()); err != nil {
		return err
	}
	if db, err = openBadgerForBulk(c.badgerDir()); err != nil {
		return err
	}
	return errors.Join(db.Flatten(runtime.GOMAXPROCS(0)), db.Close())
}

// writeSynced makes a file durable. Like the lattice program, it starts the write-back as it goes.
func writeSynced(path string, write func(io.Writer) error) error {
	f, err := vfs.Default.Create(path, vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	f = vfs.NewSyncingFile(f, vfs.SyncingFileOptions{BytesPerSync: 128 * kib})
	return errors.Join(write(f), f.Sync(), f.Close())
}

func measureBackup(c *child) error {
	cost, err := c.costOf(func() error {
		return writeSynced(c.backupPath(), func(w io.Writer) error {
			if c.Engine == badgerName {
				db, err := openBadgerForBulk(c.badgerDir())
				if err != nil {
					return err
				}
				_, err = db.Backup(w, 0)
				return errors.Join(err, db.Close())
			}
			db, err := lattice.Open(c.storeDir(), nil)
			if err != nil {
				return err
			}
			return errors.Join(db.Backup(context.Background(), w), db.Close())
		})
	})
	if err != nil {
		return err
	}
	info, err := os.Stat(c.backupPath())
	if err != nil {
		return err
	}
	cost.bytes = info.Size()
	return c.reportTransfer(cost)
}

func measureRestore(c *child) error {
	f, err := os.Open(c.backupPath())
	if err != nil {
		return err
	}
	dir := filepath.Join(c.Dir, "restored")
	cost, err := c.costOf(func() error {
		if c.Engine == latticeName {
			_, err := lattice.Restore(context.Background(), f, dir, nil)
			return err
		}
		db, err := openBadgerForBulk(dir)
		if err != nil {
			return err
		}
		return errors.Join(db.Load(f, badgerPendingWrites), db.Close())
	})
	if err := errors.Join(err, f.Close()); err != nil {
		return err
	}
	if err := errors.Join(c.checkRows(dir), os.RemoveAll(dir)); err != nil {
		return err
	}
	return c.reportTransfer(cost)
}

func measureLiveBackup(c *child) error {
	db := c.store.(*latticeEngine).db
	quiet, err := db.Tree("quiet")
	if err != nil {
		return err
	}
	if err := c.watchQuiet(quiet, alone, c.Scale.Watch, undisturbed); err != nil {
		return err
	}
	return c.watchQuiet(quiet, duringBackup, c.Scale.Watch, func() (notes []string, err error) {
		start, backups := time.Now(), 0
		for ; err == nil && (backups == 0 || time.Since(start) < c.Scale.Watch); backups++ {
			// Each has a new file, since to free the last one's space is no part of a backup.
			path := fmt.Sprint(c.backupPath(), backups)
			err = writeSynced(path, func(w io.Writer) error { return db.Backup(context.Background(), w) })
		}
		return []string{fmt.Sprintf("%d backups in %.1f s", backups, time.Since(start).Seconds())}, err
	})
}

// costOf runs a transfer in this process, which must have done nothing else.
func (c *child) costOf(transfer func() error) (got cost, err error) {
	err = c.profile(string(c.Task), func() error {
		var before, after syscall.Rusage
		beforeErr, start := syscall.Getrusage(syscall.RUSAGE_SELF, &before), time.Now()
		err := errors.Join(beforeErr, transfer(), syscall.Getrusage(syscall.RUSAGE_SELF, &after))
		got.wall, got.processor = time.Since(start), processorTime(&after)-processorTime(&before)
		return err
	})
	if err == nil {
		got.peakMiB, err = readMemory(peakRSS)
	}
	return got, err
}

// checkRows fails unless the job's engine finds the whole dataset in dir.
func (c *child) checkRows(dir string) error {
	e, err := openEngine(c.Engine, dir, 1)
	if err != nil {
		return err
	}
	return errors.Join(checkKeys(e, c.rows()), e.Close())
}
