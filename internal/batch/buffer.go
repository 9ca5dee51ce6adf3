package batch

import "unsafe"

// A Buffer is a batch that holds copies of its ops. The zero value is empty.
type Buffer struct {
	data    []byte
	ops     []bufferedOp
	hasSets bool
}

type bufferedOp struct {
	kind            Kind
	key, value, end uint32 // offsets in data
}

// Add copies an op, apart from its tree.
func (b *Buffer) Add(op Op) {
	key := uint32(len(b.data))
	b.data = append(append(b.data, op.Key...), op.Value...)
	b.ops = append(b.ops, bufferedOp{op.Kind, key, key + uint32(len(op.Key)), uint32(len(b.data))})
	b.hasSets = b.hasSets || op.Kind == Set
}

// Len implements Ops.
func (b *Buffer) Len() int { return len(b.ops) }

// At implements Ops. The op is valid until Reset.
func (b *Buffer) At(i int) Op {
	op := b.ops[i]
	key := b.data[op.key:op.value]
	return Op{Kind: op.kind, Key: unsafe.String(unsafe.SliceData(key), len(key)), Value: b.data[op.value:op.end]}
}

// Cost returns the cost of its ops.
func (b *Buffer) Cost() int64 { return Cost(len(b.ops), int64(len(b.data))) }

// HasSets reports whether any of them is a Set.
func (b *Buffer) HasSets() bool { return b.hasSets }

// Reset empties the buffer, and keeps its memory if it held no more than some cost.
func (b *Buffer) Reset(keep int64) {
	if b.Cost() > keep {
		*b = Buffer{}
	}
	*b = Buffer{data: b.data[:0], ops: b.ops[:0]}
}
