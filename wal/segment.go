package wal

import (
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"sort"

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

	// Guarded by the log's mutex.
	size  int64     // of its frames or, if they have not been read, of its file
	index []frameAt // a frame in every indexBytes, if they have been
}

type frameAt struct {
	at     Position
	offset int64
}

const indexBytes = 32 << 10

// appended notes that the frame of a record ends at an offset.
func (s *segment) appended(at Position, end int64) {
	if end/indexBytes > s.size/indexBytes {
		s.index = append(s.index, frameAt{at + 1, end})
	}
	s.size = end
}

// before returns the last frame that is known and is not after a position.
func (s *segment) before(at Position) frameAt {
	if i := sort.Search(len(s.index), func(i int) bool { return s.index[i].at > at }); i > 0 {
		return s.index[i-1]
	}
	return frameAt{at: s.first}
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
// visit, and each run of those that cannot be read to skip. It stops before position
// end or, if that is openEnded, at the first record that was never synced.
func (s *segment) walk(path string, data []byte, end Position, visit func(Position, []byte) error, skip func(Gap) error) error {
	var offset int64
	for at := s.first; at < end; {
		if record, ok := parseFrame(data[offset:], s.salt, at); ok {
			if err := visit(at, record); err != nil {
				return err
			}
			at, offset = at+1, offset+headerSize+int64(len(record))
			continue
		}
		gap := Gap{File: path, Offset: offset, From: at, To: end, SegmentEnd: end}
		later, found := laterFrame(data[offset:], s.salt, at)
		switch {
		case found && later.at <= end:
			gap.To, gap.Empty = later.at, later.offset == headerSize*int64(later.at-at)
		case end == openEnded:
			_, begun := parseHeader(data[offset:], s.salt)
			if gap.To, gap.Torn = at+1, at > s.first; gap.Torn && !begun {
				return nil
			}
			return skip(gap)
		}
		if err := skip(gap); err != nil {
			return err
		}
		at, offset = gap.To, offset+later.offset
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
