package waltest

import (
	"bytes"
	"errors"
	"math"

	"github.com/lattice-kv/lattice/wal"
)

func (s *subject) reader() wal.Reader {
	r := s.log.NewReader()
	s.Cleanup(func() { s.check(r.Close()) })
	return r
}

func (s *subject) read(r wal.Reader, at wal.Position) error {
	s.Helper()
	record, err := r.Read(s.Context(), at)
	if err == nil && !bytes.Equal(record, recordAt(at)) {
		s.Errorf("read %d bytes at position %d that are not its record", len(record), at)
	}
	return err
}

func readerFollows(s *subject) {
	r := s.reader()
	for range 20 {
		s.append(1)
		s.check(s.read(r, s.next-1))
	}
	if s.read(r, s.next) == nil {
		s.Error("a record was read before it was appended")
	}
}

func readerSeeks(s *subject) {
	for range 3 {
		s.append(10)
		s.reopen(s.next)
	}
	r := s.reader()
	for _, at := range []wal.Position{7, 8, 30, 10, 11, 11, 1, 20, 21} {
		s.check(s.read(r, at))
	}
}

func readerMeetsTrim(s *subject) {
	s.append(40)
	r := s.reader()
	s.check(s.read(r, 2))
	s.check(s.log.Trim(s.Context(), 35))
	s.append(40)
	oldest := s.log.Oldest(math.MaxInt64)
	if oldest > 35 {
		s.Fatalf("Oldest = %d, past the trim", oldest)
	}
	for at := wal.Position(3); at < s.next; at++ {
		if err := s.read(r, at); at >= oldest {
			s.check(err)
		} else if !errors.Is(err, wal.ErrTrimmed) {
			s.Errorf("Read(%d) = %v, with the oldest record at %d", at, err, oldest)
		}
	}
}

func oldestIsBounded(s *subject) {
	const limit = 1 << 20
	s.append(400)
	for range 2 {
		if got := s.log.Oldest(math.MaxInt64); got != wal.First {
			s.Errorf("Oldest of an untrimmed log = %d", got)
		}
		held := 0
		for at := s.log.Oldest(limit); at < s.next; at++ {
			held += len(recordAt(at))
		}
		if held < limit-limit/8 || held > 2*limit {
			s.Errorf("Oldest(%d) is followed by %d bytes", limit, held)
		}
		s.reopen(s.next)
	}
}
