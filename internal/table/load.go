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
)

// A Span is the stored keys in [Start, End).
type Span struct{ Start, End []byte }

// A Load adds sorted data to the DB, all at once or not at all.
type Load struct {
	db      *DB
	deleted []Span // those not yet wholly written
	paths   []string

	cutter  cutter
	table   *sstable.Writer // nil between tables
	syncing errgroup.Group  // finished tables, so that the next need not wait for the disk
}

// NewLoad starts a load that deletes some sorted, disjoint spans from the older
// data. They do not affect the load's own keys. Close must follow.
func (db *DB) NewLoad(deleted []Span) *Load {
	db.loads++
	db.scheduler.loading(true)
	l := &Load{db: db, deleted: deleted, cutter: cutter{target: db.cfg.LoadBytes / Knob("LOADFILES", 12), old: db.cuts}}
	l.syncing.SetLimit(4)
	return l
}

// Add adds a key after the last one. An empty value deletes it.
func (l *Load) Add(key, value []byte) error {
	if l.cutter.cutBefore(key, len(key)+len(value)) {
		if err := l.finishTable(key); err != nil {
			return err
		}
	}
	if err := l.needTable(); err != nil {
		return err
	}
	if len(value) == 0 {
		return l.table.Delete(key)
	}
	return l.table.Set(key, value)
}

func (l *Load) needTable() error {
	if l.table != nil {
		return nil
	}
	db := l.db
	path := db.disk.PathJoin(db.cfg.Scratch, fmt.Sprintf("load-%d-%d.sst", db.loads, len(l.paths)))
	f, err := db.disk.createTable(path, "lattice-load", db.backlog.loaded)
	if err != nil {
		return err
	}
	f = vfs.NewSyncingFile(f, vfs.SyncingFileOptions{BytesPerSync: 1 << 20})
	l.paths = append(l.paths, path)
	l.table = sstable.NewWriter(objstorageprovider.NewFileWritable(f), db.writing)
	return nil
}

// finishTable writes the deletions that come before limit, and closes the
// table. Tables of one load may not overlap, so a span is split at the limit.
func (l *Load) finishTable(limit []byte) error {
	for len(l.deleted) > 0 && bytes.Compare(l.deleted[0].Start, limit) < 0 {
		span := l.deleted[0]
		if bytes.Compare(span.End, limit) > 0 {
			span.End, l.deleted[0].Start = limit, limit
		} else {
			l.deleted = l.deleted[1:]
		}
		if err := l.needTable(); err != nil {
			return err
		}
		if err := l.table.DeleteRange(span.Start, span.End); err != nil {
			return err
		}
	}
	if l.table != nil {
		l.syncing.Go(l.table.Close)
		l.table = nil
	}
	return nil
}

// Commit makes the load and its pin durable, and visible to new readers.
func (l *Load) Commit(pin Pin) error {
	if len(l.cutter.made) > 0 {
		l.db.cuts = l.cutter.made
	}
	// The pin has a table to itself, or every load would overlap the last.
	err := l.finishTable(pinKey)
	if err == nil {
		err = l.Add(pinKey, pin.encode())
	}
	if err == nil {
		err = l.finishTable(pinKey)
	}
	if err = errors.Join(err, l.syncing.Wait()); err == nil {
		err = l.db.pebble.Ingest(context.Background(), l.paths)
	}
	if err = errors.Join(err, l.db.disk.err()); err != nil {
		return l.db.explain(err)
	}
	l.paths = nil
	l.db.refresh()
	return nil
}

// Close removes what is left of a load that did not commit.
func (l *Load) Close() {
	defer l.db.scheduler.loading(false)
	if l.table != nil {
		_ = l.table.Close() // The load has failed already.
	}
	_ = l.syncing.Wait() // Likewise.
	for _, path := range l.paths {
		_ = l.db.cfg.FS.Remove(path) // The next Open clears the directory.
	}
}
