// Package batch defines the operations that a write is made of, and how groups
// of batches are laid out in log records.
package batch

import "encoding/binary"

// TreeID identifies a tree on disk. Big-endian, it is the first PrefixSize
// bytes of every stored key, so a tree's keys lie together and in order.
type TreeID uint32

// PrefixSize is the length of the tree prefix of a stored key.
const PrefixSize = 4

// Reserved trees. Users' trees lie between them.
const (
	Catalog TreeID = 0         // maps the names of trees to their ids
	Cursors TreeID = 1<<32 - 2 // the places of the change feeds' cursors
	Meta    TreeID = 1<<32 - 1 // the pin; never in the log
)

// AppendKey appends the stored form of a key of this tree.
func (t TreeID) AppendKey(dst []byte, key string) []byte {
	return append(binary.BigEndian.AppendUint32(dst, uint32(t)), key...)
}

// AppendEnd appends the stored form of an exclusive upper bound. The empty
// bound is the end of the tree.
func (t TreeID) AppendEnd(dst []byte, end string) []byte {
	if end == "" {
		t++
	}
	return t.AppendKey(dst, end)
}

// Kind says what an Op does. The values are stored in the log.
type Kind uint8

// The kinds of operation.
const (
	Set         Kind = 1
	Delete      Kind = 2
	DeleteRange Kind = 3 // from Key up to Value; an empty Value is the end of the tree
)

// An Op is one change to one tree. It may point into a caller's memory.
type Op struct {
	Kind  Kind
	Tree  TreeID
	Key   string
	Value []byte
}

// Ops is a batch as its caller holds it, read in place.
type Ops interface {
	Len() int
	At(i int) Op
}

// Cost is what admission charges for a number of ops whose keys and values come
// to size bytes. It includes their overhead, so that no op is free.
func Cost(ops int, size int64) int64 { return size + 16*int64(ops) }

// Cost returns the cost of one op.
func (op Op) Cost() int64 { return Cost(1, int64(len(op.Key)+len(op.Value))) }

// LargeValue is the size from which a value is kept apart from its key in the
// tables. It fills a block by itself, so that costs a scan little.
const LargeValue = 4 << 10

// A stored value is a flags byte, the clock of the batch that wrote it, and
// the user's bytes. No flags means that the version's origin is the one in the
// store's FORMAT file.
const valueHeaderSize = 1 + 8

// StoredSize returns the length of the stored form of a value of n bytes.
func StoredSize(n int) int { return valueHeaderSize + n }

// AppendValue appends the stored form of a value.
func AppendValue(dst []byte, clock uint64, value []byte) []byte {
	return append(binary.LittleEndian.AppendUint64(append(dst, 0), clock), value...)
}

// ParseValue is the inverse of AppendValue.
func ParseValue(stored []byte) (clock uint64, value []byte) {
	return binary.LittleEndian.Uint64(stored[1:]), stored[valueHeaderSize:]
}
