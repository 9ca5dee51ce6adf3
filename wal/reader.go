package wal

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"sort"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// A fileReader keeps its place in one segment.
type fileReader struct {
	log     *FileLog
	segment *segment
	file    vfs.File
	frameAt // the next
	frame   []byte
}

// NewReader implements Log.
func (l *FileLog) NewReader() Reader { return &fileReader{log: l} }

// segmentOf returns the segment that answers for a durable record, and a frame of
// it from which to look.
func (l *FileLog) segmentOf(at Position) (*segment, frameAt, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if at >= l.next {
		return nil, frameAt{}, fmt.Errorf("wal: read at position %d, but the log ends before %d", at, l.next)
	}
	i := sort.Search(len(l.segments), func(i int) bool { return l.end(i) > at })
	if l.segments[i].first > at {
		return nil, frameAt{}, ErrTrimmed
	}
	return l.segments[i], l.segments[i].before(at), nil
}

func (r *fileReader) Read(ctx context.Context, at Position) ([]byte, error) {
	s, from, err := r.log.segmentOf(at)
	if err != nil {
		return nil, err
	}
	if s != r.segment || at < r.at || from.at > r.at {
		r.frameAt = from
	}
	record, err := r.read(ctx, s, at)
	if err == nil {
		return record, nil
	}
	// The file may have been removed, or written over, since it was looked up.
	if _, _, gone := r.log.segmentOf(at); gone != nil {
		return nil, gone
	}
	if errors.Is(err, errBadFrame) || errors.Is(err, io.EOF) || errors.Is(err, fs.ErrNotExist) {
		return nil, damaged(r.log.path(s), r.offset, r.at)
	}
	return nil, err
}

var errBadFrame = errors.New("bad frame")

func (r *fileReader) read(ctx context.Context, s *segment, at Position) ([]byte, error) {
	if s != r.segment {
		_ = r.Close() // It was only read.
		file, err := r.log.disk.Open(r.log.path(s))
		if err != nil {
			return nil, err
		}
		r.segment, r.file = s, file
	}
	for ; ctx.Err() == nil; r.at++ {
		if err := r.fill(headerSize); err != nil {
			return nil, err
		}
		if found, ok := parseHeader(r.frame, s.salt); !ok || found != r.at {
			return nil, errBadFrame
		}
		size := frameSize(r.frame)
		if r.at < at {
			r.offset += size
			continue
		}
		if err := r.fill(size); err != nil {
			return nil, err
		}
		record, ok := parseFrame(r.frame, s.salt, at)
		if !ok {
			return nil, errBadFrame
		}
		r.at, r.offset = at+1, r.offset+size
		return record, nil
	}
	return nil, ctx.Err()
}

// fill reads the start of the frame at offset. Nothing past a durable frame is
// read, since that may be in the middle of being written.
func (r *fileReader) fill(size int64) error {
	r.frame = slices.Grow(r.frame[:0], int(size))[:size]
	if n, err := r.file.ReadAt(r.frame, r.offset); n < len(r.frame) {
		return err
	}
	return nil
}

func (r *fileReader) Close() error {
	file := r.file
	if r.segment, r.file = nil, nil; file == nil {
		return nil
	}
	return file.Close()
}
