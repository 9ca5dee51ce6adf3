package wal

import (
	"context"
	"fmt"
)

// Replay implements Log.
func (l *FileLog) Replay(ctx context.Context, from Position, apply func(Position, []byte) error) (Position, error) {
	if len(l.segments) == 0 {
		if from > First {
			return 0, l.missing(from - 1)
		}
		return First, nil
	}
	if l.segments[0].first > from {
		return 0, l.missing(from)
	}

	// Each record is passed on only when the next one is found, which proves it
	// durable. The last has no such proof.
	var (
		data, held []byte
		last       Position
	)
	release := func() error {
		if last < from {
			return nil
		}
		return apply(last, held)
	}
	for i, s := range l.segments {
		end := l.end(i)
		if end <= from {
			continue
		}
		err := ctx.Err()
		if err != nil {
			return 0, err
		}
		if data, err = readFile(l.disk, l.path(s), data); err != nil {
			return 0, err
		}
		s.size = 0 // The file may be much longer than what is in it.
		err = s.walk(l.path(s), data, end, func(at Position, record []byte) error {
			s.appended(at, s.size+headerSize+int64(len(record)))
			err := release()
			last, held = at, append(held[:0], record...)
			return err
		}, refuseGap)
		if err != nil {
			return 0, err
		}
	}
	if last+1 < from {
		return 0, &CorruptError{
			File:   l.path(l.segments[len(l.segments)-1]),
			Reason: fmt.Sprintf("the log ends at record %d, but record %d was durable", last, from-1),
		}
	}

	// It may be in the page cache alone, after a sync that failed, and syncing
	// that file again would prove nothing. So it opens a fresh segment.
	if err := l.begin(last, held); err != nil {
		return 0, err
	}
	l.next = last + 1
	return l.next, release()
}

func refuseGap(g Gap) error {
	if g.Torn {
		return nil
	}
	return damaged(g.File, g.Offset, g.From)
}

func (l *FileLog) missing(at Position) error {
	return &CorruptError{File: l.dir, Reason: fmt.Sprintf("no segment holds record %d", at)}
}
