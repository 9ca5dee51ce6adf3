// Package waltest checks that an implementation of wal.Log keeps its contract.
package waltest

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"testing"

	"github.com/lattice-kv/lattice/wal"
)

// Run runs the conformance suite. Each call of create makes a new, empty place
// for a log, and returns a function that opens the log there.
func Run(t *testing.T, create func(t *testing.T) (open func() wal.Log)) {
	t.Helper()
	for name, test := range map[string]func(*subject){
		"a new log is empty":                    newLogIsEmpty,
		"records survive reopening":             recordsSurvive,
		"replay starts where it is told":        replayFromMiddle,
		"trimming keeps what comes after":       trimKeepsTheRest,
		"positions carry on after a full trim":  positionsSurviveTrim,
		"trimming may overlap appends":          trimDuringAppends,
		"a reader follows the appends":          readerFollows,
		"a reader may skip and go back":         readerSeeks,
		"a reader gets a record or ErrTrimmed":  readerMeetsTrim,
		"Oldest keeps within its bytes":         oldestIsBounded,
		"a wrong position is refused":           wrongPosition,
		"an error from apply ends the replay":   applyError,
		"a log that ends too soon is corrupted": endsTooSoon,
	} {
		t.Run(name, func(t *testing.T) {
			s := &subject{T: t, open: create(t)}
			s.reopen(wal.First)
			t.Cleanup(func() { s.check(s.log.Close()) })
			test(s)
		})
	}
}

// A subject is a log under test. Its records are a function of their positions.
type subject struct {
	*testing.T
	open func() wal.Log
	log  wal.Log
	next wal.Position
}

func recordAt(at wal.Position) []byte {
	sizes := []int{0, 1, 100, 4096, 70_000, 5}
	record := make([]byte, sizes[int(at)%len(sizes)])
	_, _ = rand.NewChaCha8([32]byte{byte(at), byte(at >> 8)}).Read(record)
	return record
}

func (s *subject) check(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *subject) append(n int) {
	s.Helper()
	for range n {
		record := recordAt(s.next)
		s.check(s.log.Append(s.Context(), s.next, record))
		clear(record) // The log must not have kept it.
		s.next++
	}
}

func (s *subject) restart() {
	s.Helper()
	if s.log != nil {
		s.check(s.log.Close())
	}
	s.log = s.open()
}

// reopen checks that the log holds every record from a position on, and no more.
func (s *subject) reopen(from wal.Position) {
	s.Helper()
	s.restart()
	s.next = max(s.next, wal.First)
	want := from
	next, err := s.log.Replay(s.Context(), from, func(at wal.Position, record []byte) error {
		if at != want || !bytes.Equal(record, recordAt(at)) {
			s.Errorf("replayed %d bytes at position %d; want the record of position %d", len(record), at, want)
		}
		want++
		return nil
	})
	s.check(err)
	if next != s.next || want != s.next {
		s.Fatalf("replay stopped before %d and returned %d; want %d", want, next, s.next)
	}
}

func newLogIsEmpty(s *subject) { s.reopen(wal.First) }

func recordsSurvive(s *subject) {
	for _, n := range []int{1, 0, 20, 3} {
		s.append(n)
		s.reopen(wal.First)
	}
}

func replayFromMiddle(s *subject) {
	s.append(15)
	for from := wal.First; from <= s.next; from++ {
		s.reopen(from)
	}
}

func trimKeepsTheRest(s *subject) {
	for range 3 {
		s.append(20)
		s.check(s.log.Trim(s.Context(), s.next-7))
		s.append(20)
		s.reopen(s.next - 27)
	}
}

func positionsSurviveTrim(s *subject) {
	s.append(10)
	s.check(s.log.Trim(s.Context(), s.next))
	s.reopen(s.next)
	s.append(1)
	s.reopen(s.next - 1)
}

func trimDuringAppends(s *subject) {
	trimmed := make(chan error)
	for range 10 {
		before := s.next
		go func() { trimmed <- s.log.Trim(s.Context(), before) }()
		s.append(6)
		s.check(<-trimmed)
	}
	s.reopen(s.next - 6)
}

func wrongPosition(s *subject) {
	s.append(2)
	if s.log.Append(s.Context(), s.next+1, nil) == nil {
		s.Error("an append that leaves a gap succeeded")
	}
	s.reopen(wal.First)
}

func applyError(s *subject) {
	s.append(3)
	s.restart()
	stop, calls := errors.New("stop"), 0
	_, err := s.log.Replay(s.Context(), wal.First, func(wal.Position, []byte) error { calls++; return stop })
	if !errors.Is(err, stop) || calls != 1 {
		s.Errorf("Replay = %v after %d calls; want the error of the first", err, calls)
	}
	s.reopen(wal.First)
}

func endsTooSoon(s *subject) {
	s.append(3)
	s.restart()
	_, err := s.log.Replay(s.Context(), s.next+1, func(wal.Position, []byte) error { return nil })
	if _, ok := errors.AsType[*wal.CorruptError](err); !ok {
		s.Errorf("Replay from past the end = %v; want a CorruptError", err)
	}
}
