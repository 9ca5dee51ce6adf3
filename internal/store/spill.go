package store

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"

	"github.com/cockroachdb/pebble/v2/record"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/lattice-kv/lattice/internal/fault"
	"github.com/lattice-kv/lattice/internal/recent"
)

// spillScans frees the materialised arenas that scans still hold. A scan cannot
// turn to the new tables instead, because they hold writes later than its
// moment, so what it has left to read of its arenas moves to a scratch file.
func (s *Store) spillScans(ctx context.Context) {
	for _, sc := range s.scans.list() {
		if err := sc.spillArenas(ctx); err != nil && ctx.Err() == nil {
			s.cfg.Logger.Warn("a long scan keeps its memory for now", "error", err)
		}
	}
}

func (sc *Scan) spillArenas(ctx context.Context) error {
	sc.mu.Lock()
	if v := sc.store.view.Load(); sc.oldest == nil || sc.oldest == v.active || sc.oldest == v.sealed {
		sc.mu.Unlock()
		return nil
	}
	key, value, rest := sc.recentKey, sc.recentValue, sc.cursor.Clone()
	if key == nil {
		sc.oldest, sc.cursor = nil, recent.Cursor{}
	}
	sc.mu.Unlock()
	if key == nil {
		return nil
	}

	// The scan may move on, or end, while the file is written.
	sp, err := sc.store.writeSpill(ctx, key, value, rest)
	if err != nil {
		return err
	}
	sc.mu.Lock()
	defer sc.mu.Unlock()
	for sc.recentKey != nil && err == nil {
		if key, value, err = sp.next(); bytes.Equal(key, sc.recentKey) {
			sc.spill, sc.recentKey, sc.recentValue = sp, key, value
			break
		}
	}
	if sc.spill == nil {
		sp.close()
	}
	if err == nil {
		sc.oldest, sc.cursor = nil, recent.Cursor{}
	}
	return err
}

// A spill is a scratch file of checksummed records in the order of a scan. Each
// is a key's length (2 bytes), the key and the value. An empty key is the end.
type spill struct {
	disk    vfs.FS
	path    string
	file    vfs.File
	records *record.Reader
	current bytes.Buffer
}

func (s *Store) writeSpill(ctx context.Context, key, value []byte, rest *recent.Cursor) (*spill, error) {
	sp := &spill{disk: s.cfg.FS, path: s.cfg.FS.PathJoin(s.scratch, fmt.Sprintf("scan-%016x", rand.Uint64()))}
	var err error
	if sp.file, err = sp.disk.Create(sp.path, "lattice-scan"); err != nil {
		return nil, err
	}
	w := record.NewWriter(sp.file)
	for buf := []byte(nil); err == nil; key, value = rest.Next() {
		buf = append(append(binary.LittleEndian.AppendUint16(buf[:0], uint16(len(key))), key...), value...)
		var r io.Writer
		if r, err = w.Next(); err == nil {
			_, err = r.Write(buf)
		}
		if err = errors.Join(err, ctx.Err()); key == nil {
			break
		}
	}
	if err = errors.Join(err, w.Close()); err != nil {
		sp.close()
		return nil, err
	}
	sp.records = record.NewReader(io.NewSectionReader(sp.file, 0, math.MaxInt64), 0)
	return sp, nil
}

// next is like the Next of a recent.Cursor. What it returns is valid until the
// next call.
func (sp *spill) next() (key, value []byte, err error) {
	sp.current.Reset()
	r, err := sp.records.Next()
	if err == nil {
		_, err = sp.current.ReadFrom(r)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("%w: %s: %w", fault.ErrCorrupt, sp.path, err)
	}
	n, b := binary.LittleEndian.Uint16(sp.current.Bytes()), sp.current.Bytes()[2:]
	if n == 0 {
		return nil, nil, nil
	}
	return b[:n], b[n:], nil
}

func (sp *spill) close() {
	// Nothing in it is needed again, and the next Open clears the directory.
	_ = sp.file.Close()
	_ = sp.disk.Remove(sp.path)
}
