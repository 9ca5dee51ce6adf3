package lattice

import (
	"fmt"

	"github.com/lattice-kv/lattice/crdt"
	"github.com/lattice-kv/lattice/internal/batch"
	"github.com/lattice-kv/lattice/internal/commit"
	"github.com/lattice-kv/lattice/internal/valid"
)

// Past one of these limits a call fails at once with [ErrTooLarge].
const (
	MaxKeySize      = batch.MaxKeySize      // 32 KiB; also for the bounds of a Range, a member and a field's name
	MaxValueSize    = batch.MaxValueSize    // 16 MiB; also for the whole of a CRDT
	MaxBatchSize    = valid.MaxBatchSize    // 32 MiB; the keys and values of one SetMany
	MaxBatchEntries = valid.MaxBatchEntries // 1,000,000
	MaxBatchDeltas  = 100_000
	MaxBatchTrees   = batch.MaxRank
	MaxNameSize     = valid.MaxNameSize // 255; also for a RequestID
	MaxCursors      = commit.MaxCursors // 1,000 for each tree
	MaxAliases      = commit.MaxAliases // 1,000 for each tenant

	MaxSnapshots      = 128 // open at once, for each tenant and for the trees of none
	MaxSnapshotsInAll = 1024
)

// checkBatch returns the write that sets some entries.
func checkBatch(entries []Entry) (w commit.Write, err error) {
	size := 0
	if err := valid.BatchSize(len(entries), 0); err != nil {
		return w, err
	}
	for i := range entries {
		e := &entries[i]
		if err = valid.Entry(e.Key, e.Value); err == nil && e.TTL != 0 {
			w.HasTTLs, err = true, valid.TTL(e.TTL)
		}
		if err == nil && e.Type != crdt.Bytes {
			w.HasTypes, err = true, valid.State(e.Type, e.Value)
		}
		if err != nil {
			return w, fmt.Errorf("%w (entry %d)", err, i)
		}
		size += len(e.Key) + len(e.Value)
	}
	w.Ops, w.Cost, w.Effect = sets(entries), batch.Cost(len(entries), int64(size)), commit.Creates
	return w, valid.BatchSize(0, size)
}

func (r Range) check() error {
	if n := max(len(r.Prefix), len(r.From), len(r.To)); n > MaxKeySize {
		return valid.TooLarge("a range's key", n, "bytes", MaxKeySize)
	}
	return nil
}
