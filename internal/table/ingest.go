package table

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/cockroachdb/pebble/v2/objstorage/objstorageprovider"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"
	"golang.org/x/sync/errgroup"

	"github.com/lattice-kv/lattice/internal/batch"
)

// tablesPerLoad is how many tables a load of the usual size is cut into.
const tablesPerLoad = 8

// ingest writes a load as tables in the scratch directory, and has Pebble take
// them over.
func (db *DB) ingest(l Load) error {
	db.loads++
	w := tableWriter{db: db, load: db.loads, deleted: l.Deleted}
	w.syncing.SetLimit(4)
	err := w.writeAll(l)
	if w.table != nil {
		w.syncing.Go(w.table.Close)
	}
	if err = errors.Join(err, w.syncing.Wait()); err == nil {
		err = db.pebble.Ingest(context.Background(), w.paths)
	}
	if err != nil {
		for _, path := range w.paths {
			_ = db.cfg.FS.Remove(path) // The next Open clears the directory.
		}
	}
	return err
}

// A tableWriter writes the tables of one load.
type tableWriter struct {
	db      *DB
	load    uint64 // tells its files from those of others
	deleted []Span // those not yet wholly written
	paths   []string
	table   *sstable.Writer // nil between tables
	syncing errgroup.Group  // finished tables, so that the next need not wait for the disk
}

func (w *tableWriter) writeAll(l Load) error {
	cuts := cutter{target: w.db.cfg.LoadBytes / tablesPerLoad, old: w.db.readers.cuts}
	entries, unreported := 0, 0
	key, value := l.Next()
	for ; key != nil && batch.TreeOf(key) < batch.Settings; key, value = l.Next() {
		size := len(key) + len(value)
		if cuts.cutBefore(key, size) {
			if err := w.finishTable(key); err != nil {
				return err
			}
		}
		if err := w.add(key, value); err != nil {
			return err
		}
		if entries, unreported = entries+1, unreported+size; unreported >= tableWriteBytes {
			unreported = 0
			l.Progress(float64(entries) / float64(l.Entries))
		}
	}
	if len(cuts.made) > 0 {
		w.db.readers.mu.Lock()
		w.db.readers.cuts = cuts.made
		w.db.readers.mu.Unlock()
	}
	// The reserved trees have a table to themselves, or every load would overlap the last.
	if err := w.finishTable(reserved.Start); err != nil {
		return err
	}
	for ; key != nil; key, value = l.Next() {
		if err := w.add(key, value); err != nil {
			return err
		}
	}
	if err := w.add(pinKey, l.Pin.encode()); err != nil {
		return err
	}
	return w.finishTable(reserved.End)
}

func (w *tableWriter) add(key, value []byte) error {
	if err := w.needTable(); err != nil {
		return err
	}
	if len(value) == 0 {
		return w.table.Delete(key)
	}
	return w.table.Set(key, value)
}

func (w *tableWriter) needTable() error {
	if w.table != nil {
		return nil
	}
	db := w.db
	path := db.disk.PathJoin(db.cfg.Scratch, fmt.Sprintf("load-%d-%d.sst", w.load, len(w.paths)))
	f, err := db.disk.createTable(path, "lattice-load", db.backlog.loaded)
	if err != nil {
		return err
	}
	f = vfs.NewSyncingFile(f, vfs.SyncingFileOptions{BytesPerSync: writeBackBytes})
	w.paths = append(w.paths, path)
	w.table = sstable.NewWriter(objstorageprovider.NewFileWritable(f), db.writing)
	return nil
}

// finishTable writes the deletions that come before limit, and closes the
// table. Tables of one load may not overlap, so a span is split at the limit.
func (w *tableWriter) finishTable(limit []byte) error {
	for len(w.deleted) > 0 && bytes.Compare(w.deleted[0].Start, limit) < 0 {
		span := w.deleted[0]
		if bytes.Compare(span.End, limit) > 0 {
			span.End, w.deleted[0].Start = limit, limit
		} else {
			w.deleted = w.deleted[1:]
		}
		if err := w.needTable(); err != nil {
			return err
		}
		if err := w.table.DeleteRange(span.Start, span.End); err != nil {
			return err
		}
	}
	if w.table != nil {
		w.syncing.Go(w.table.Close)
		w.table = nil
	}
	return nil
}
