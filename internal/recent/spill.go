package recent

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
)

// A Spill is a copy of an arena's records in a file, from which cursors can
// carry on once the arena's memory is wanted back. Each record is as it is in its
// page, except that a checksum takes the place of the ref of the previous one.
type Spill struct {
	file       io.ReaderAt
	pageStarts []int64
	size       int64
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// ErrSpillDamaged reports a record that is not as it was written.
var ErrSpillDamaged = errors.New("a record is damaged")

// Spill writes the arena to w, whose bytes will be readable from file. The
// arena's writer must have finished.
func (a *Arena) Spill(w io.Writer, file io.ReaderAt) (*Spill, error) {
	p := a.heap.pages()
	s := &Spill{file: file, pageStarts: make([]int64, len(p))}
	var buf []byte
	for _, r := range a.refs {
		rec := p.at(r)
		if r.offset() == 0 {
			s.pageStarts[r.page()] = s.size
		}
		rec = rec[4:aligned(rec.size())]
		buf = append(binary.LittleEndian.AppendUint32(buf[:0], crc32.Checksum(rec, castagnoli)), rec...)
		if _, err := w.Write(buf); err != nil {
			return nil, err
		}
		s.size += int64(len(buf))
	}
	return s, nil
}

func (s *Spill) read(r ref) (record, error) {
	start := s.pageStarts[r.page()] + int64(r.offset())
	rec := make(record, recordHeaderSize)
	if _, err := s.file.ReadAt(rec, start); err != nil {
		return nil, err
	}
	size := aligned(rec.size())
	if start+int64(size) > s.size {
		return nil, ErrSpillDamaged
	}
	rec = make(record, size)
	if _, err := s.file.ReadAt(rec, start); err != nil {
		return nil, err
	}
	if crc32.Checksum(rec[4:], castagnoli) != binary.LittleEndian.Uint32(rec) {
		return nil, ErrSpillDamaged
	}
	return rec, nil
}
