package wal

import (
	"context"
	"errors"
	"io/fs"
	"math/rand/v2"
	"slices"
	"syscall"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/lattice-kv/lattice/internal/durable"
)

// A Gap is a run of records that cannot be read.
type Gap struct {
	File   string
	Offset int64
	// It is the positions from From up to To. If no sound frame follows, there may have been more.
	From, To Position
	// SegmentEnd is the position after the last that its file answers for. A reader of any
	// position in that file may be stopped by it.
	SegmentEnd Position
	// Empty says that its records had nothing in them: they took no more room than their headers.
	Empty bool
	// Torn says that it is a last record with no proof that it was synced. Replay drops that.
	Torn bool
}

// Inspect reads the directory of a FileLog that is not open, and changes nothing. It passes each
// sound record to visit and each gap to skip, in order. A record's bytes are valid until visit
// returns. It returns the paths of the segments.
func Inspect(ctx context.Context, disk vfs.FS, dir string, visit func(Position, []byte) error, skip func(Gap) error) (paths []string, _ error) {
	names, err := disk.List(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	l := FileLog{disk: disk, dir: dir}
	for _, name := range slices.Sorted(slices.Values(names)) {
		if s, ok := parseSegmentName(name); ok {
			l.segments, paths = append(l.segments, s), append(paths, l.path(s))
		}
	}
	var data []byte
	for i, s := range l.segments {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if data, err = readFile(disk, paths[i], data); errors.Is(err, syscall.EIO) {
			data = nil // A file with a bad sector is a gap from its start.
		} else if err != nil {
			return nil, err
		}
		if err := s.walk(paths[i], data, l.end(i), visit, skip); err != nil {
			return nil, err
		}
	}
	return paths, nil
}

// A Builder writes the directory of a new FileLog, with a sync for each segment rather
// than each record. That is a log only once Finish has returned.
type Builder struct {
	log     FileLog
	segment *segment
	frames  []byte
}

// NewBuilder makes dir, which must not exist, for a log that begins at a position.
func NewBuilder(disk vfs.FS, dir string, first Position) (*Builder, error) {
	return &Builder{log: FileLog{disk: disk, dir: dir, next: first}}, durable.Mkdir(disk, dir)
}

// Next returns the position of the next record.
func (b *Builder) Next() Position { return b.log.next }

// Add adds a record. It does not keep the slice.
func (b *Builder) Add(record []byte) error {
	if b.segment == nil {
		b.log.lastNumber++
		b.segment = &segment{number: b.log.lastNumber, first: b.log.next, salt: rand.Uint64()}
	}
	b.frames = appendFrame(b.frames, b.segment.salt, b.log.next, record)
	if b.log.next++; len(b.frames) < defaultSegmentBytes {
		return nil
	}
	return b.flush()
}

// Finish adds a marker, so that damage to the last record cannot pass for a torn tail, and
// makes the log durable.
func (b *Builder) Finish() error {
	if err := b.Add(nil); err != nil || b.segment == nil {
		return err
	}
	return b.flush()
}

func (b *Builder) flush() error {
	path, frames := b.log.path(b.segment), b.frames
	b.segment, b.frames = nil, b.frames[:0]
	return durable.Install(b.log.disk, path+tempSuffix, path, frames)
}
