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
	"syscall"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/lattice-kv/lattice/internal/durable"
)

const defaultSegmentBytes = 16 << 20

// FileOptions configures a FileLog. The zero value is valid.
type FileOptions struct {
	// FS is the file system. The default is the operating system's.
	FS vfs.FS
	// SegmentBytes is the size at which a new file is begun. The default is 16 MiB.
	SegmentBytes int64
	// Frugal reports whether disk space matters more than speed just now. If so
	// the log uses small segments, keeps no spares and writes no zeros ahead.
	Frugal func() bool
}

// A FileLog is a Log in a directory of segment files. The caller sees to it
// that only one FileLog has the directory open.
type FileLog struct {
	disk         vfs.FS
	dir          string
	segmentBytes int64
	frugal       func() bool

	// Owned by the appender.
	file       vfs.File // the newest segment; nil when the next append must begin another
	tail       *segment
	offset     int64
	lastNumber uint64
	frame      []byte
	ahead      writeAhead

	doomed []string // files that the next Trim must remove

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
		frugal:       opts.Frugal,
		next:         First,
	}
	if l.frugal == nil {
		l.frugal = func() bool { return false }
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
			info, err := l.disk.Stat(l.path(s))
			if err != nil {
				return nil, err
			}
			s.size, l.segments, l.lastNumber = info.Size(), append(l.segments, s), s.number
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
	if l.file == nil || l.offset >= l.segmentBytes || drained || l.tail.written >= l.segmentBytes/16 && l.frugal() {
		err = l.begin(at, record)
	} else {
		err = l.extend(at, record)
	}
	if err != nil {
		return err
	}
	l.mu.Lock()
	l.next, l.drained = at+1, false
	l.tail.appended(at, l.offset)
	l.mu.Unlock()
	return nil
}

// extend adds a record to the newest segment. After a failure the file is
// abandoned: a later sync of it could succeed without the lost bytes.
func (l *FileLog) extend(at Position, record []byte) error {
	l.frame = appendFrame(l.frame[:0], l.tail.salt, at, record)
	size := len(l.frame)
	end := l.offset + int64(size)
	if end > l.tail.written && !l.frugal() {
		l.frame = append(l.frame, make([]byte, min(l.ahead.zeros(size), max(l.segmentBytes-end, 0)))...)
	}
	began := time.Now()
	_, err := l.file.WriteAt(l.frame, l.offset)
	if len(l.frame) > size && errors.Is(err, syscall.ENOSPC) {
		l.frame = l.frame[:size] // There may be room for all but the zeros.
		_, err = l.file.WriteAt(l.frame, l.offset)
	}
	if err == nil {
		err = l.file.SyncData()
	}
	if err != nil {
		l.tail.recyclable = false
		l.closeFile()
		return err
	}
	l.ahead.observe(size, int64(len(l.frame)-size), time.Since(began))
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

// Close implements Log.
func (l *FileLog) Close() error {
	l.closeFile()
	l.doomSpares()
	return l.removeDoomed()
}
