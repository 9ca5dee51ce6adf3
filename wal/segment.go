package wal

import (
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/cockroachdb/pebble/v2/vfs"
)

const (
	segmentName = "%016x-%016x-%016x.log" // number, first position, salt
	spareSuffix = ".spare"
	tempSuffix  = ".tmp"
)

// A segment is one file of the log. It gets its name only once its first
// record is durable, and it answers for every position from that one up to the
// first of the next segment. Whatever it holds beyond that is superseded.
type segment struct {
	number uint64
	first  Position
	salt   uint64

	// recyclable is set while this process has seen every sync of the file succeed.
	recyclable bool
	// written is how much of the file has been written, in this use or an earlier one.
	written int64
	// size is written, for other goroutines. The log's mutex guards it.
	size int64
}

func (s *segment) name() string { return fmt.Sprintf(segmentName, s.number, uint64(s.first), s.salt) }

func parseSegmentName(name string) (*segment, bool) {
	s := new(segment)
	_, err := fmt.Sscanf(name, segmentName, &s.number, &s.first, &s.salt)
	return s, err == nil && s.name() == name
}

// openEnded is the end of the newest segment, which no other segment bounds.
const openEnded Position = math.MaxUint64

// walk passes the records in data, the contents of the segment at path, to
// visit. It stops before position end or, if that is openEnded, at the first
// record that was never synced.
func (s *segment) walk(path string, data []byte, end Position, visit func(Position, []byte) error) error {
	offset := 0
	for at := s.first; at < end; at++ {
		record, ok := parseFrame(data[offset:], s.salt, at)
		if !ok {
			if end == openEnded && at > s.first && !wasSynced(data[offset:], s.salt, at) {
				return nil
			}
			return damaged(path, int64(offset), at)
		}
		if err := visit(at, record); err != nil {
			return err
		}
		offset += headerSize + len(record)
	}
	return nil
}

func damaged(path string, offset int64, at Position) error {
	return &CorruptError{File: path, Offset: offset, Reason: fmt.Sprintf("record %d is damaged or missing", at)}
}

// readFile reads a whole file into buf, which it grows as needed.
func readFile(disk vfs.FS, path string, buf []byte) (_ []byte, err error) {
	f, err := disk.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, f.Close()) }()
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	buf = slices.Grow(buf[:0], int(info.Size()))[:info.Size()]
	_, err = io.ReadFull(f, buf)
	return buf, err
}
