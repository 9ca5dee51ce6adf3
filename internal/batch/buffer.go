package batch

import (
	"cmp"
	"time"
	"unsafe"

	"github.com/lattice-kv/lattice/crdt"
)

// A Buffer holds copies of the ops of several writes. The zero value is empty.
type Buffer struct {
	data   []byte
	ops    []bufferedOp
	starts []int32 // of each write, in ops
	reader Reader
	warm   int // how much of data has been cleared since Reset
}

type bufferedOp struct {
	ttl             time.Duration
	key, value, end uint32 // offsets in data
	kind            Kind
	typ             crdt.Type
}

// Add copies a write, apart from its tree. The TTL is for the ops that have none.
func (b *Buffer) Add(ops Ops, ttl time.Duration) {
	b.starts = append(b.starts, int32(len(b.ops)))
	for i := range ops.Len() {
		op := b.reader.At(ops, i)
		op.TTL = cmp.Or(op.TTL, ttl)
		b.copyOp(op)
	}
	b.reader = Reader{}
}

// AddOne is Add for a write of one op, at less cost.
func (b *Buffer) AddOne(op *Op) {
	b.starts = append(b.starts, int32(len(b.ops)))
	b.copyOp(op)
}

// warmBytes is how much of its memory a buffer takes back from the other core's cache at a time. Line
// by line, its owner's next unlock would wait for each.
const warmBytes = 16 << 10

func (b *Buffer) copyOp(op *Op) {
	if n := len(b.data); n >= b.warm {
		b.warm = n + warmBytes
		clear(b.data[n:min(b.warm, cap(b.data))])
		clear(b.ops[len(b.ops):min(len(b.ops)+warmBytes/64, cap(b.ops))])
	}
	// Field by field, since a struct that is built and then copied stalls the processor.
	b.ops = append(b.ops, bufferedOp{})
	to, key := &b.ops[len(b.ops)-1], uint32(len(b.data))
	b.data = append(append(b.data, op.Key...), op.Value...)
	to.key, to.value, to.end = key, key+uint32(len(op.Key)), uint32(len(b.data))
	to.ttl, to.kind, to.typ = op.TTL, op.Kind, op.Type
}

// Writes returns the number of its writes.
func (b *Buffer) Writes() int { return len(b.starts) }

// Cost returns the cost of its ops.
func (b *Buffer) Cost() int64 { return Cost(len(b.ops), int64(len(b.data))) }

// Reset empties the buffer, and keeps its memory if it held no more than some cost.
func (b *Buffer) Reset(keep int64) {
	if b.Cost() > keep {
		*b = Buffer{}
	}
	*b = Buffer{data: b.data[:0], ops: b.ops[:0], starts: b.starts[:0]}
}

// Join returns the writes in [from, to) as one batch, which is valid until Reset.
func (b *Buffer) Join(from, to int) *Joined {
	ops := b.ops
	if to < len(b.starts) {
		ops = ops[:b.starts[to]]
	}
	j := &Joined{data: b.data, ops: ops[b.starts[from]:]}
	for _, op := range j.ops {
		j.Cost += Cost(1, int64(op.end-op.key))
		j.HasSets, j.HasTTLs, j.HasTypes = j.HasSets || op.kind == Set, j.HasTTLs || op.ttl != 0, j.HasTypes || op.typ != crdt.Bytes
	}
	return j
}

// Joined is the Ops of some of a Buffer's writes.
type Joined struct {
	Cost                       int64
	HasSets, HasTTLs, HasTypes bool

	data []byte
	ops  []bufferedOp
}

// Len implements Ops.
func (j *Joined) Len() int { return len(j.ops) }

// Read implements Ops.
func (j *Joined) Read(i int, op *Op) {
	from := &j.ops[i]
	key := j.data[from.key:from.value]
	op.Key, op.Value = unsafe.String(unsafe.SliceData(key), len(key)), j.data[from.value:from.end]
	op.TTL, op.Kind, op.Type = from.ttl, from.kind, from.typ
}
