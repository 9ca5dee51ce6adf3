package recent

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
)

// A Spill is a copy of an arena's records in a file, from which cursors can
// carry on once the arena's memory is wanted back. Each record is as it is in its
// page, except that a checksum takes the place of the ref of the previous one.
type Spill struct {
	file       io.ReaderAt
	pageStarts []int64
	size       int64
	filter     []byte // of its keys, to save most gets a search of the file
}

const (
	spillFilter = bloom.FilterPolicy(10) // bits a record
	// firstReadBytes is enough for a small record to take one read.
	firstReadBytes = 256
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// ErrSpillDamaged reports a record that is not as it was written.
var ErrSpillDamaged = errors.New("a record is damaged")

// Spill writes the arena to w, whose bytes will be readable from file. The
// arena's writer must have finished.
func (a *Arena) Spill(w io.Writer, file io.ReaderAt) (*Spill, error) {
	p := a.heap.pages()
	s := &Spill{file: file, pageStarts: make([]int64, len(p))}
	filter := spillFilter.NewWriter(pebble.TableFilter)
	var buf []byte
	for _, r := range a.refs {
		rec := p.at(r)
		if r.offset() == 0 {
			s.pageStarts[r.page()] = s.size
		}
		filter.AddKey(rec.key())
		rec = rec[4:aligned(rec.size())]
		buf = append(binary.LittleEndian.AppendUint32(buf[:0], crc32.Checksum(rec, castagnoli)), rec...)
		if _, err := w.Write(buf); err != nil {
			return nil, err
		}
		s.size += int64(len(buf))
	}
	s.filter = filter.Finish(nil)
	return s, nil
}

func (s *Spill) mayHave(key []byte) bool {
	return spillFilter.MayContain(pebble.TableFilter, s.filter, key)
}

func (s *Spill) read(r ref) (record, error) {
	start := s.pageStarts[r.page()] + int64(r.offset())
	rec := make(record, min(firstReadBytes, s.size-start))
	if _, err := s.file.ReadAt(rec, start); err != nil {
		return nil, err
	}
	size := aligned(rec.size())
	if start+int64(size) > s.size {
		return nil, ErrSpillDamaged
	}
	if size > len(rec) {
		rec = make(record, size)
		if _, err := s.file.ReadAt(rec, start); err != nil {
			return nil, err
		}
	}
	rec = rec[:size]
	if crc32.Checksum(rec[4:], castagnoli) != binary.LittleEndian.Uint32(rec) {
		return nil, ErrSpillDamaged
	}
	return rec, nil
}
