package feed

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/lattice-kv/lattice/internal/batch"
	"github.com/lattice-kv/lattice/internal/fault"
	"github.com/lattice-kv/lattice/internal/mergeable"
	"github.com/lattice-kv/lattice/wal"
)

// A Batch is one write to a tree. An op that has a type has a state, or a patch. Its memory is the caller's.
type Batch struct {
	Ops []batch.Op
	// Place is just past it.
	Place Place
}

// A Reader reads one tree's batches from the log.
type Reader struct {
	log     wal.Reader
	tree    batch.TreeID
	decoder batch.Decoder
	place   Place
}

// NewReader returns a reader of the batches that follow a place. Close must follow.
func NewReader(log wal.Log, tree batch.TreeID, from Place) *Reader {
	return &Reader{log: log.NewReader(), tree: tree, decoder: batch.NewTreeDecoder(tree), place: from}
}

// Behind reports whether the reader has yet to reach a version.
func (r *Reader) Behind(head uint64) bool { return r.place.After < head }

// SkipTo tells a reader that is not behind where the tree's next batch begins.
func (r *Reader) SkipTo(from wal.Position) { r.place.From = from }

// JumpTo moves the reader on to a later place, and reports whether it was later.
func (r *Reader) JumpTo(p Place) bool {
	later := p.After > r.place.After || p.After == r.place.After && p.From > r.place.From
	if later {
		r.place, r.decoder = p, batch.NewTreeDecoder(r.tree)
	}
	return later
}

// Next returns the batches that commit in the next record. The reader must be behind.
func (r *Reader) Next(ctx context.Context) (batches []Batch, err error) {
	at := r.place.From
	record, err := r.log.Read(ctx, at)
	if errors.Is(err, wal.ErrTrimmed) {
		return nil, fault.ErrCursorGap
	} else if err != nil {
		return nil, err
	}
	err = r.decoder.Decode(record, func(logged *batch.Op, version uint64) {
		if version > r.place.After {
			r.place.After, batches = version, append(batches, Batch{Place: Place{version, at}})
		}
		if n := len(batches); n > 0 {
			op := *logged
			op.Key, op.Value = strings.Clone(op.Key), bytes.Clone(op.Value)
			batches[n-1].Ops = append(batches[n-1].Ops, op)
		}
	})
	for i := 0; i < len(batches) && err == nil; i++ {
		batches[i].Ops, err = mergeable.Gather(batches[i].Ops)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: log record %d: %w", fault.ErrCorrupt, at, err)
	}
	r.place.From++
	return batches, nil
}

// Close releases the reader.
func (r *Reader) Close() { _ = r.log.Close() } // It was only read.
