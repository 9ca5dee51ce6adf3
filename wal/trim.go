package wal

import (
	"context"
	"errors"
	"io/fs"
	"slices"
)

const maxSpares = 6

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

	if drained || l.frugal() {
		room = 0
		l.doomSpares()
	}
	for _, s := range freed {
		if !s.recyclable || room == 0 || l.disk.Rename(l.path(s), l.path(s)+spareSuffix) != nil {
			l.doomed = append(l.doomed, l.path(s))
			continue
		}
		room--
		l.mu.Lock()
		l.spares = append(l.spares, s)
		l.mu.Unlock()
	}
	return l.removeDoomed()
}

func (l *FileLog) doomSpares() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, s := range l.spares {
		l.doomed = append(l.doomed, l.path(s)+spareSuffix)
	}
	l.spares = nil
}

// removeDoomed leaves the files that it cannot remove for the next call.
func (l *FileLog) removeDoomed() (failure error) {
	l.doomed = slices.DeleteFunc(l.doomed, func(path string) bool {
		err := l.disk.Remove(path)
		if err == nil || errors.Is(err, fs.ErrNotExist) {
			return true
		}
		failure = err
		return false
	})
	return failure
}

// Oldest implements Log. It counts whole segments.
func (l *FileLog) Oldest(bytes int64) Position {
	l.mu.Lock()
	defer l.mu.Unlock()
	oldest := l.next
	for _, s := range slices.Backward(l.segments) {
		// Every Open begins a segment, so their number needs a bound as well.
		if oldest, bytes = s.first, bytes-max(s.size, l.segmentBytes/256); bytes < 0 {
			break
		}
	}
	return oldest
}
