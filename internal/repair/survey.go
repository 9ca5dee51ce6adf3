// Package repair finds the damage in a store that is not open, and makes a sound log from a
// damaged one. The caller has locked the directory.
package repair

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/lattice-kv/lattice/internal/batch"
	"github.com/lattice-kv/lattice/internal/fault"
	"github.com/lattice-kv/lattice/internal/space"
	"github.com/lattice-kv/lattice/internal/store"
	"github.com/lattice-kv/lattice/internal/table"
	"github.com/lattice-kv/lattice/wal"
)

// A Dir is a store's directory.
type Dir struct {
	FS   vfs.FS
	Path string
}

func (d Dir) logDir() string { return d.FS.PathJoin(d.Path, "log") }
func (d Dir) tables() string { return d.FS.PathJoin(d.Path, "tables") }

const cacheBytes = 8 << 20

// A survey is a store's tables, open for reading, and what has been learnt of its log.
type survey struct {
	Dir
	// Both are nil if the store has no tables, as after a crash in its first Open.
	listing *table.DB
	store   *store.Store
	log     logSurvey
}

func (d Dir) newSurvey() *survey {
	s := &survey{Dir: d}
	s.log.init(d.logDir())
	return s
}

// openTables tells listed of the tables' files, if it gets that far, and reads what the
// log will be checked against.
func (s *survey) openTables(listed func([]table.File)) error {
	tables, err := table.Inspect(table.Config{
		FS: s.FS, Dir: s.tables(), CacheBytes: cacheBytes, LoadBytes: cacheBytes,
		Space: space.NewKeeper(space.Config{Reserve: -1}), Logger: slog.New(slog.DiscardHandler),
	})
	if errors.Is(err, fs.ErrNotExist) {
		return s.checkUnborn()
	} else if err != nil {
		return err
	}
	listed(tables.Files())
	if s.store, s.log.pin, err = store.Inspect(store.Config{FS: s.FS, Dir: s.Path}, tables); err != nil {
		return err
	}
	s.listing, s.log.clock = tables, s.log.pin.Clock
	return errors.Join(s.readReserved(batch.Catalog), s.readReserved(batch.Cursors))
}

// checkUnborn tells a store that has yet to get its tables from one that has lost their list.
func (s *survey) checkUnborn() error {
	files, err := table.FilesIn(s.FS, s.tables())
	if err != nil {
		return err
	}
	segments, err := s.FS.List(s.log.dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if len(files)+len(segments) > 0 {
		return &fault.Damage{File: s.tables(), Reason: "it is missing, or the marker that names its MANIFEST is"}
	}
	return nil
}

func (s *survey) readReserved(tree batch.TreeID) error {
	scan, err := s.store.Scan(tree, "", "", false)
	if err != nil {
		return err
	}
	defer scan.Close()
	for e := new(store.Entry); ; {
		if ok, err := scan.Next(e); !ok {
			return err
		}
		s.log.keep(&batch.Op{Kind: batch.Set, Tree: tree, Key: e.Key, Value: e.Value})
	}
}

// readLog reads all of the log. It fails with a *fault.Damage if that shows the pin to be in doubt.
func (s *survey) readLog(ctx context.Context) (segments []string, err error) {
	l := &s.log
	if segments, err = wal.Inspect(ctx, s.FS, l.dir, l.record, l.gap); err != nil {
		return nil, err
	}
	if l.finish(segments); l.beginsLate && s.listing != nil {
		err = s.listing.CheckListing()
	}
	return segments, err
}

func (s *survey) close() error {
	if s.store == nil {
		return nil
	}
	return s.store.Close()
}

func describe(g wal.Gap) fault.Damage {
	what := fmt.Sprintf("record %d is damaged or missing", g.From)
	switch {
	case g.Torn:
		what = fmt.Sprintf("the last record, %d, is incomplete, as after a crash; opening the store drops it", g.From)
	case g.To > g.From+1:
		what = fmt.Sprintf("records %d to %d are damaged or missing", g.From, g.To-1)
	}
	return fault.Damage{File: g.File, Reason: fmt.Sprintf("offset %d: %s", g.Offset, what)}
}
