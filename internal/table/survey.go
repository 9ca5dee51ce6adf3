package table

import (
	"context"
	"errors"
	"slices"

	"github.com/cockroachdb/pebble/v2/sstable"

	"github.com/lattice-kv/lattice/internal/batch"
)

// survey describes the tables. Pebble's own estimates of what deletes would free
// will not do: they are made once, and leave out level 0 and, for ranges, blob files.
// It reads from the disk only if asked to measure the deleted ranges.
func (db *DB) survey(ctx context.Context, ranges bool) (layout, error) {
	levels, err := db.pebble.SSTables()
	if err != nil {
		return nil, err
	}
	blobs := db.pebble.Metrics().BlobFiles
	compression := float64(blobs.LiveSize) / float64(max(blobs.ValueSize, 1))
	l := make(layout, len(levels))
	for level, tables := range levels {
		for _, t := range tables {
			p := &profile{
				first: t.Smallest.UserKey, last: t.Largest.UserKey, newest: uint64(t.LargestSeqNum),
				bytes: int64(t.Size), entries: int64(t.TableStats.NumEntries), deletes: int64(t.TableStats.NumDeletions),
			}
			if len(t.GetBlobReferenceFiles()) > 0 {
				p.bytes = max(p.bytes, int64(float64(t.TableStats.RawValueSize)*compression))
			}
			if ranges && p.deletes > 0 && level < len(levels)-1 && ctx.Err() == nil {
				if p.covered, err = db.covered(ctx, t.BackingSSTNum.String()+".sst"); err != nil {
					p.entries, p.deletes = 0, 0 // It is damaged, or has just been compacted.
				}
			}
			l[level] = append(l[level], p)
		}
	}
	return l, ctx.Err()
}

// heaviestEntries returns the mean size of an entry, in the table of users' keys
// where that is greatest.
func (l layout) heaviestEntries() (size int64) {
	for _, t := range slices.Concat(l...) {
		if values := t.entries - t.deletes; values > 0 && batch.TreeOf(t.first) < batch.Settings {
			size = max(size, t.bytes/t.entries)
		}
	}
	return size
}

// maxMeasuredRanges is about how many of a table's ranges are measured, to stand for all.
const maxMeasuredRanges = 256

// covered estimates the bytes that lie in the ranges that a table deletes.
func (db *DB) covered(ctx context.Context, table string) (int64, error) {
	spans, err := db.deletedRanges(ctx, table)
	if err != nil {
		return 0, err
	}
	var sum int64
	for group := range slices.Chunk(spans, len(spans)/maxMeasuredRanges+1) {
		size, err := db.Size(group[0])
		if err != nil {
			return 0, err
		}
		sum += size * int64(len(group))
	}
	return sum, nil
}

func (db *DB) deletedRanges(ctx context.Context, table string) (spans []Span, err error) {
	f, err := db.disk.Open(db.disk.PathJoin(db.cfg.Dir, table))
	if err != nil {
		return nil, err
	}
	readable, err := sstable.NewSimpleReadable(f)
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	r, err := sstable.NewReader(ctx, readable, db.reading)
	if err != nil {
		return nil, errors.Join(err, readable.Close())
	}
	defer func() { _ = r.Close() }() // It was only read.
	iter, err := r.NewRawRangeDelIter(ctx, sstable.NoFragmentTransforms, sstable.NoReadEnv)
	if iter == nil || err != nil {
		return nil, err
	}
	defer iter.Close()
	s, err := iter.First()
	for ; s != nil; s, err = iter.Next() {
		spans = append(spans, Span{slices.Clone(s.Start), slices.Clone(s.End)})
	}
	return spans, err
}
