package store

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/lattice-kv/lattice/internal/fault"
	"github.com/lattice-kv/lattice/internal/recent"
)

// spillScans frees the materialised arenas that scans still hold. A scan cannot
// turn to the new tables instead, because they hold writes later than its
// moment. So each such arena is copied to a scratch file, which its scans share.
func (s *Store) spillScans(ctx context.Context) (ok bool) {
	holders := make(map[*recent.Arena][]holder)
	for _, h := range s.scans.list() {
		for _, arena := range h.arenas() {
			if s.retired(arena) {
				holders[arena] = append(holders[arena], h)
			}
		}
	}
	for arena, held := range holders {
		delete(holders, arena)
		file, err := s.writeSpill(ctx, arena)
		if err != nil {
			if ctx.Err() == nil {
				s.cfg.Logger.Warn("long scans keep their memory for now", "error", err)
			}
			return false
		}
		for _, h := range held {
			h.turnTo(arena, file)
		}
		file.release()
	}
	return true
}

func (s *Store) retired(arena *recent.Arena) bool {
	v := s.view.Load()
	return arena != v.active && arena != v.sealed
}

// arenas detaches the next record, which would otherwise keep a page of an arena,
// and drops the range deletes that are no concern of the scan's.
func (sc *Scan) arenas() []*recent.Arena {
	sc.mu.Lock()
	defer sc.mu.Unlock()
	sc.recentKey, sc.recentValue = bytes.Clone(sc.recentKey), bytes.Clone(sc.recentValue)
	if sc.cursor.Shed(); sc.fields != nil {
		sc.fields.recent.Shed()
	}
	return sc.arenasLocked()
}

func (sc *Scan) arenasLocked() []*recent.Arena {
	if sc.fields == nil {
		return sc.cursor.AppendArenas(nil)
	}
	return sc.fields.recent.AppendArenas(sc.cursor.AppendArenas(nil))
}

func (sc *Scan) turnTo(arena *recent.Arena, file *spillFile) {
	sc.mu.Lock()
	defer sc.mu.Unlock()
	if sc.tables != nil {
		sc.spills.keep(file)
		if sc.cursor.TurnTo(arena, file.spill); sc.fields != nil {
			sc.fields.recent.TurnTo(arena, file.spill)
		}
	}
}

// explain gives the damage of a spill its public error.
func (s *Store) explain(err error) error {
	if err != nil && errors.Is(err, recent.ErrSpillDamaged) {
		return fmt.Errorf("%w: a scan's file in %s: %w", fault.ErrCorrupt, s.scratch, err)
	}
	return err
}

// A spillFile lasts as long as it has users.
type spillFile struct {
	disk  vfs.FS
	path  string
	file  vfs.File
	spill *recent.Spill
	users atomic.Int32
}

// spills is the files that one holder uses.
type spills []*spillFile

func (s *spills) keep(files ...*spillFile) {
	for _, file := range files {
		file.users.Add(1)
	}
	*s = append(*s, files...)
}

func (s *spills) release() {
	for _, file := range *s {
		file.release()
	}
	*s = nil
}

func (s *Store) writeSpill(ctx context.Context, arena *recent.Arena) (_ *spillFile, err error) {
	f := &spillFile{disk: s.cfg.FS, path: s.cfg.FS.PathJoin(s.scratch, fmt.Sprintf("scan-%016x", rand.Uint64()))}
	if f.file, err = f.disk.Create(f.path, "lattice-scan"); err != nil {
		return nil, err
	}
	f.users.Store(1)
	w := bufio.NewWriterSize(stoppable{ctx, s.cfg.Space.Claim, f.file}, 128<<10)
	if f.spill, err = arena.Spill(w, f.file); err == nil {
		err = w.Flush()
	}
	if err != nil {
		f.release()
		return nil, err
	}
	return f, nil
}

func (f *spillFile) release() {
	if f.users.Add(-1) == 0 {
		// Nothing in it is needed again, and the next Open clears the directory.
		_ = f.file.Close()
		_ = f.disk.Remove(f.path)
	}
}

// stoppable is a writer that fails once its context ends, or the disk is short.
type stoppable struct {
	ctx   context.Context
	claim func(bytes int) error
	w     io.Writer
}

func (s stoppable) Write(p []byte) (int, error) {
	if err := cmp.Or(s.ctx.Err(), s.claim(len(p))); err != nil {
		return 0, err
	}
	return s.w.Write(p)
}
