// Package wal defines the log that makes a store's writes durable, and
// implements it on files.
//
// Package waltest checks that another implementation behaves the same.
package wal

import (
	"context"
	"errors"
	"fmt"

	"github.com/lattice-kv/lattice/internal/fault"
)

// Position numbers the records of a log: 1, 2, 3 and so on, without gaps.
type Position uint64

// First is the position of a new log's first record.
const First Position = 1

// A Log is a durable sequence of opaque records, which may be empty.
//
// The store calls Replay once, then Append from one goroutine at a time. One
// Trim, and any number of Oldest and of readers, may run during an Append. Close
// comes last, but a reader may be closed after it.
type Log interface {
	// Replay passes each record from position from onwards to apply, in order,
	// and returns the position that the next Append must use. Every record
	// passed is durable, and its bytes are valid until apply returns. A record
	// that should be there and is missing or damaged is a *CorruptError.
	Replay(ctx context.Context, from Position, apply func(Position, []byte) error) (next Position, err error)

	// Append returns nil once the record is durable. After an error the record
	// may or may not be in the log; the caller either stops, or calls again
	// with the same position and bytes. Append does not keep the slice.
	Append(ctx context.Context, at Position, record []byte) error

	// Trim says that records before the position are not needed again. The log
	// may keep some of them.
	Trim(ctx context.Context, before Position) error

	// Oldest returns the position from which the log has at least that many bytes,
	// and not many more; or its oldest record, if it has fewer. It does no I/O.
	Oldest(bytes int64) Position

	// NewReader returns a reader of the records that are durable.
	NewReader() Reader

	// Close releases the log.
	Close() error
}

// A Reader reads a log that is in use. It is for one goroutine, and is quickest
// when positions ascend.
type Reader interface {
	// Read returns a durable record, whose bytes are valid until the next call.
	// It returns ErrTrimmed for one that the log no longer has.
	Read(ctx context.Context, at Position) ([]byte, error)
	Close() error
}

// ErrTrimmed reports a record from before the oldest that a log has.
var ErrTrimmed = errors.New("wal: the record has been trimmed")

// A CorruptError reports records that were durable and cannot be read. It
// matches lattice.ErrCorrupt.
type CorruptError struct {
	File   string
	Offset int64
	Reason string
}

func (e *CorruptError) Error() string {
	return fmt.Sprintf("%v: %s, offset %d: %s", fault.ErrCorrupt, e.File, e.Offset, e.Reason)
}

// Unwrap returns lattice.ErrCorrupt.
func (e *CorruptError) Unwrap() error { return fault.ErrCorrupt }
