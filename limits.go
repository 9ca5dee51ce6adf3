package lattice

import (
	"cmp"
	"fmt"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/lattice-kv/lattice/crdt"
	"github.com/lattice-kv/lattice/internal/batch"
	"github.com/lattice-kv/lattice/internal/commit"
)

// Past one of these limits a call fails at once with [ErrTooLarge].
const (
	MaxKeySize      = batch.MaxKeySize   // 32 KiB; also for the bounds of a Range, a member and a field's name
	MaxValueSize    = batch.MaxValueSize // 16 MiB; also for the whole of a CRDT
	MaxBatchSize    = 32 << 20           // the keys and values of one SetMany
	MaxBatchEntries = 1_000_000
	MaxBatchDeltas  = 100_000
	MaxBatchTrees   = 256
	MaxNameSize     = 255               // also for a RequestID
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

func checkBatchSize(entries, bytes int) error {
	if entries > MaxBatchEntries {
		return tooLarge("a batch", entries, "entries", MaxBatchEntries)
	}
	if bytes > MaxBatchSize {
		return tooLarge("a batch", bytes, "bytes", MaxBatchSize)
	}
	return nil
}

// checkBatch returns the write that sets some entries.
func checkBatch(entries []Entry) (w commit.Write, err error) {
	size := 0
	if err := checkBatchSize(len(entries), 0); err != nil {
		return w, err
	}
	for i := range entries {
		e := &entries[i]
		if err = checkEntry(e.Key, e.Value); err == nil && e.TTL != 0 {
			w.HasTTLs, err = true, checkTTL(e.TTL)
		}
		if err == nil && e.Type != crdt.Bytes {
			w.HasTypes, err = true, checkState(e)
		}
		if err != nil {
			return w, fmt.Errorf("%w (entry %d)", err, i)
		}
		size += len(e.Key) + len(e.Value)
	}
	w.Ops, w.Cost, w.Effect = sets(entries), batch.Cost(len(entries), int64(size)), commit.Creates
	return w, checkBatchSize(0, size)
}

// checkState checks the value of an entry that has a type.
func checkState(e *Entry) error {
	if e.Type == crdt.Bytes {
		return nil
	}
	s, err := crdt.Decode(e.Value)
	switch {
	case err != nil:
		return err
	case s.Patch:
		return fmt.Errorf("%w: a patch is no whole %v; apply it with crdt.Merge", ErrInvalid, s.Type)
	}
	return cmp.Or(s.Type.Want(e.Type), checkFields(&s))
}

func checkFields(s *crdt.State) error {
	for _, f := range s.Fields {
		if err := checkField(f.Name); err != nil {
			return err
		}
	}
	return nil
}

func checkField(name string) error {
	if len(name) > MaxKeySize {
		return tooLarge("a member or a field's name", len(name), "bytes", MaxKeySize)
	}
	return nil
}

func (r Range) check() error {
	if n := max(len(r.Prefix), len(r.From), len(r.To)); n > MaxKeySize {
		return tooLarge("a range's key", n, "bytes", MaxKeySize)
	}
	return nil
}
