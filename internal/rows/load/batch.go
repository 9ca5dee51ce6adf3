package load

import (
	"errors"
	"sort"
	"time"

	"github.com/lattice-kv/lattice"
	"github.com/lattice-kv/lattice/internal/rows"
)

// A batch closes at the first of these. With the largest row on top, it is
// still well inside the store's limits.
const (
	batchSize    = 1 << 20
	batchEntries = 32 << 10
	batchBadRows = 1 << 10
)

// batch is a stretch of the input. Its buffers are reused, so that a batch
// costs one allocation, the string that its keys share.
type batch struct {
	entries []lattice.Entry
	starts  []int64 // the line that each entry starts on
	bad     []*rows.BadRowError
	line    int64 // the last line of the stretch
	err     error // what ended the input, if this is its last stretch

	// Only for an export: when the entries' TTLs run from, and the lines of those that had expired.
	asOf    time.Time
	expired []int64

	keys, values []byte
	ends         []offsets
}

// offsets is where an entry ends in a batch's keys and values.
type offsets struct{ key, value int }

// fill replaces b's contents with the next rows of r.
func (b *batch) fill(r *rows.Reader, now time.Time) {
	b.keys, b.values, b.ends, b.bad = b.keys[:0], b.values[:0], b.ends[:0], b.bad[:0]
	b.entries, b.starts, b.expired, b.line = b.entries[:0], b.starts[:0], b.expired[:0], r.Line()
	if r.IsExport() {
		b.asOf = now
	}
	for len(b.keys)+len(b.values) < batchSize && len(b.ends)+len(b.expired) < batchEntries && len(b.bad) < batchBadRows {
		row, err := r.Next()
		if err == nil {
			b.add(&row)
		} else if bad, ok := errors.AsType[*rows.BadRowError](err); ok {
			b.bad = append(b.bad, bad)
		} else {
			b.err = err
			break
		}
		b.line = r.Line()
	}

	keys := string(b.keys)
	var start offsets
	for i, end := range b.ends {
		b.entries[i].Key, b.entries[i].Value = keys[start.key:end.key], b.values[start.value:end.value]
		start = end
	}
}

// add takes a row, but leaves its entry's key and value for when the buffers have stopped growing.
func (b *batch) add(row *rows.Row) {
	var ttl time.Duration
	if !row.ExpiresAt.IsZero() {
		if ttl = row.ExpiresAt.Sub(b.asOf); ttl <= 0 {
			b.expired = append(b.expired, row.Line)
			return
		}
	} else if !b.asOf.IsZero() {
		ttl = lattice.Forever // whatever the tree's default
	}
	b.keys, b.values = append(b.keys, row.Key...), append(b.values, row.Value...)
	b.ends, b.starts = append(b.ends, offsets{len(b.keys), len(b.values)}), append(b.starts, row.Line)
	b.entries = append(b.entries, lattice.Entry{TTL: ttl, Type: row.Type})
}

// before returns the last line that comes before entry i, which may be the one
// past the end, and how many of the bad rows lie up to that line.
func (b *batch) before(i int) (line int64, bad int) {
	if i == len(b.entries) {
		return b.line, len(b.bad)
	}
	line = b.starts[i] - 1
	return line, sort.Search(len(b.bad), func(j int) bool { return b.bad[j].Line > line })
}
