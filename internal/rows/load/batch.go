package load

import (
	"errors"
	"sort"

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

	keys, values []byte
	ends         []offsets
}

// offsets is where an entry ends in a batch's keys and values.
type offsets struct{ key, value int }

// fill replaces b's contents with the next rows of r.
func (b *batch) fill(r *rows.Reader) {
	b.keys, b.values, b.ends, b.bad = b.keys[:0], b.values[:0], b.ends[:0], b.bad[:0]
	b.starts, b.line = b.starts[:0], r.Line()
	for len(b.keys)+len(b.values) < batchSize && len(b.ends) < batchEntries && len(b.bad) < batchBadRows {
		row, err := r.Next()
		if err == nil {
			b.keys, b.values = append(b.keys, row.Key...), append(b.values, row.Value...)
			b.ends = append(b.ends, offsets{len(b.keys), len(b.values)})
			b.starts = append(b.starts, row.Line)
		} else if bad, ok := errors.AsType[*rows.BadRowError](err); ok {
			b.bad = append(b.bad, bad)
		} else {
			b.err = err
			break
		}
		b.line = r.Line()
	}

	keys := string(b.keys)
	b.entries = b.entries[:0]
	var start offsets
	for _, end := range b.ends {
		b.entries = append(b.entries, lattice.Entry{Key: keys[start.key:end.key], Value: b.values[start.value:end.value]})
		start = end
	}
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
