package lattice

import (
	"fmt"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/lattice-kv/lattice/internal/batch"
	"github.com/lattice-kv/lattice/internal/commit"
)

// Past one of these limits a call fails at once with [ErrTooLarge].
const (
	MaxKeySize      = batch.MaxKeySize // 32 KiB; also for the bounds of a Range
	MaxValueSize    = 16 << 20
	MaxBatchSize    = 32 << 20 // the keys and values of one SetMany
	MaxBatchEntries = 1_000_000
	MaxNameSize     = 255
	MaxCursors      = commit.MaxCursors // 1,000 for each tree
	MaxAliases      = commit.MaxAliases // 1,000 for each tenant

	MaxSnapshots      = 128 // open at once, for each tenant and for the trees of none
	MaxSnapshotsInAll = 1024
)

func tooLarge(what string, n int, unit string, limit int) error {
	return fmt.Errorf("%w: %s has %d %s, and the limit is %d", ErrTooLarge, what, n, unit, limit)
}

func checkName(of, name string) error {
	if len(name) > MaxNameSize {
		return tooLarge("a "+of+"'s name", len(name), "bytes", MaxNameSize)
	}
	if name == "" || !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl) {
		return fmt.Errorf("%w: %s name %q must be text, without control characters", ErrInvalid, of, name)
	}
	return nil
}

func checkEntry(key string, value []byte) error {
	if len(key) > MaxKeySize {
		return tooLarge("a key", len(key), "bytes", MaxKeySize)
	}
	if len(value) > MaxValueSize {
		return tooLarge("a value", len(value), "bytes", MaxValueSize)
	}
	return nil
}

func checkTTL(ttl time.Duration) error {
	if ttl < 0 {
		return fmt.Errorf("%w: a TTL cannot be negative, as %v is", ErrInvalid, ttl)
	}
	return nil
}

// checkBatch returns the cost of some entries, and whether any has a TTL.
func checkBatch(entries []Entry) (cost int64, hasTTLs bool, err error) {
	size := 0
	if len(entries) > MaxBatchEntries {
		return 0, false, tooLarge("a batch", len(entries), "entries", MaxBatchEntries)
	}
	for i := range entries {
		e := &entries[i]
		if err = checkEntry(e.Key, e.Value); err == nil && e.TTL != 0 {
			hasTTLs, err = true, checkTTL(e.TTL)
		}
		if err != nil {
			return 0, false, fmt.Errorf("%w (entry %d)", err, i)
		}
		size += len(e.Key) + len(e.Value)
	}
	if size > MaxBatchSize {
		return 0, false, tooLarge("a batch", size, "bytes", MaxBatchSize)
	}
	return batch.Cost(len(entries), int64(size)), hasTTLs, nil
}

func (r Range) check() error {
	if n := max(len(r.Prefix), len(r.From), len(r.To)); n > MaxKeySize {
		return tooLarge("a range's key", n, "bytes", MaxKeySize)
	}
	return nil
}
