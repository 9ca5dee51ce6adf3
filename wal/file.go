package wal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/lattice-kv/lattice/internal/durable"
)

const (
	defaultSegmentBytes = 16 << 20
	maxSpares           = 6
)

// FileOptions configures a FileLog. The zero value is valid.
type FileOptions struct {
	// FS is the file system. The default is the operating system's.
	FS vfs.FS
	// SegmentBytes is the size at which a new file is begun. The default is 16 MiB.
	SegmentBytes int64
}

// A FileLog is a Log in a directory of segment files. The caller sees to it
// that only one FileLog has the directory open.
type FileLog struct {
	disk         vfs.FS
	dir          string
	segmentBytes int64

	// Owned by the appender.
	file       vfs.File // the newest segment; nil when the next append must begin another
	tail       *segment
	offset     int64
	lastNumber uint64
	frame      []byte
	ahead      writeAhead

	mu       sync.Mutex // never held during I/O
	segments []*segment // oldest first
	spares   []*segment
	next     Position
	drained  bool // every record has been trimmed, so the writer is at rest
}

var _ Log = (*FileLog)(nil)

// OpenFile opens the log in dir, creating the directory in its parent if need be.
func OpenFile(dir string, opts FileOptions) (*FileLog, error) {
	l := &FileLog{
		disk:         cmp.Or(opts.FS, vfs.Default),
		dir:          dir,
		segmentBytes: cmp.Or(opts.SegmentBytes, defaultSegmentBytes),
		next:         First,
	}
	if err := durable.Mkdir(l.disk, dir); err != nil {
		return nil, err
	}
	names, err := l.disk.List(dir)
	if err != nil {
		return nil, err
	}
	slices.Sort(names)
	for _, name := range names {
		if s, ok := parseSegmentName(name); ok {
			l.segments = append(l.segments, s)
			l.lastNumber = s.number
		} else if strings.HasSuffix(name, ".log"+spareSuffix) || strings.HasSuffix(name, ".log"+tempSuffix) {
			if err := l.disk.Remove(l.disk.PathJoin(dir, name)); err != nil {
				return nil, err
			}
		}
	}
	return l, nil
}

func (l *FileLog) path(s *segment) string { return l.disk.PathJoin(l.dir, s.name()) }

// end returns the position after the last one that segment i answers for.
func (l *FileLog) end(i int) Position {
	if i+1 < len(l.segments) {
		return l.segments[i+1].first
	}
	return openEnded
}

// Append implements Log. It cannot be interrupted.
func (l *FileLog) Append(_ context.Context, at Position, record []byte) error {
	l.mu.Lock()
	next, drained := l.next, l.drained
	l.mu.Unlock()
	if at != next {
		return fmt.Errorf("wal: append at position %d, but the next is %d", at, next)
	}

	var err error
	if l.file == nil || l.offset >= l.segmentBytes || drained {
		err = l.begin(at, record)
	} else {
		err = l.extend(at, record)
	}
	if err != nil {
		return err
	}
	l.mu.Lock()
	l.next, l.drained = at+1, false
	l.mu.Unlock()
	return nil
}

// extend adds a record to the newest segment. After a failure the file is
// abandoned: a later sync of it could succeed without the lost bytes.
func (l *FileLog) extend(at Position, record []byte) error {
	l.frame = appendFrame(l.frame[:0], l.tail.salt, at, record)
	size := len(l.frame)
	end := l.offset + int64(size)
	if end > l.tail.written {
		l.frame = append(l.frame, make([]byte, min(l.ahead.zeros(size), max(l.segmentBytes-end, 0)))...)
	}
	began := time.Now()
	_, err := l.file.WriteAt(l.frame, l.offset)
	if err == nil {
		err = l.file.SyncData()
	}
	if err != nil {
		l.tail.recyclable = false
		l.closeFile()
		return err
	}
	l.ahead.observe(size, len(l.frame) > size, time.Since(began))
	l.tail.written = max(l.tail.written, l.offset+int64(len(l.frame)))
	l.offset = end
	return nil
}

// begin starts a segment with a record, in a spare file if there is one.
func (l *FileLog) begin(at Position, record []byte) error {
	l.closeFile()
	l.lastNumber++
	s := &segment{number: l.lastNumber, first: at, salt: rand.Uint64(), recyclable: true}
	temp := l.path(s) + tempSuffix
	l.mu.Lock()
	if n := len(l.spares); n > 0 {
		temp, s.written = l.path(l.spares[n-1])+spareSuffix, l.spares[n-1].written
		l.spares = l.spares[:n-1]
	}
	l.mu.Unlock()

	l.frame = appendFrame(l.frame[:0], s.salt, at, record)
	l.offset = int64(len(l.frame))
	s.written = max(s.written, l.offset)
	err := durable.Install(l.disk, temp, l.path(s), l.frame)
	if err == nil {
		l.file, err = l.disk.OpenReadWrite(l.path(s), vfs.WriteCategoryUnspecified)
	}
	if err != nil {
		l.file = nil
		_ = l.disk.Remove(l.path(s)) // If it stays, the next attempt supersedes it.
		return err
	}
	l.tail = s
	l.mu.Lock()
	l.segments = append(l.segments, s)
	l.mu.Unlock()
	return nil
}

func (l *FileLog) closeFile() {
	if l.file != nil {
		_ = l.file.Close() // All that counts in it has been synced.
		l.file = nil
	}
}

// Trim implements Log. It frees whole segments, and never the newest. While
// the log is busy a few are kept to be written over.
func (l *FileLog) Trim(_ context.Context, before Position) error {
	l.mu.Lock()
	var kept, freed []*segment
	for i, s := range l.segments {
		if l.end(i) <= max(before, s.first) {
			freed = append(freed, s)
		} else {
			kept = append(kept, s)
		}
	}
	l.segments = kept
	l.drained = before >= l.next
	drained, room := l.drained, maxSpares-len(l.spares)
	l.mu.Unlock()

	var errs []error
	for _, s := range freed {
		if !s.recyclable || room == 0 || l.disk.Rename(l.path(s), l.path(s)+spareSuffix) != nil {
			errs = append(errs, l.disk.Remove(l.path(s)))
			continue
		}
		room--
		l.mu.Lock()
		l.spares = append(l.spares, s)
		l.mu.Unlock()
	}
	if drained {
		errs = append(errs, l.removeSpares())
	}
	return errors.Join(errs...)
}

func (l *FileLog) removeSpares() (err error) {
	l.mu.Lock()
	spares := l.spares
	l.spares = nil
	l.mu.Unlock()
	for _, s := range spares {
		err = errors.Join(err, l.disk.Remove(l.path(s)+spareSuffix))
	}
	return err
}

// Close implements Log.
func (l *FileLog) Close() error {
	l.closeFile()
	return l.removeSpares()
}
