// Package batch defines the operations that a write is made of, and how groups
// of batches are laid out in log records.
package batch

import (
	"encoding/binary"
	"time"

	"github.com/lattice-kv/lattice/crdt"
)

// TreeID identifies a tree on disk. Big-endian, it is the first PrefixSize
// bytes of every stored key, so a tree's keys lie together and in order.
type TreeID uint32

// PrefixSize is the length of the tree prefix of a stored key.
const PrefixSize = 4

// Reserved trees. Users' trees lie between them.
const (
	Catalog  TreeID = 0         // maps the names of trees to their ids
	Fields   TreeID = 1<<32 - 5 // those of sets and maps
	Requests TreeID = 1<<32 - 4 // the results of writes that have ids, and how far bulk loads have got
	Settings TreeID = 1<<32 - 3 // limits, tenants, aliases and the expiry clock
	Cursors  TreeID = 1<<32 - 2 // the places of the change feeds' cursors
	Meta     TreeID = 1<<32 - 1 // the pin, and what is saved with it; never in the log
)

// TreeOf returns the tree of a stored key.
func TreeOf(key []byte) TreeID { return TreeID(binary.BigEndian.Uint32(key)) }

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
	Skip        Kind = 0 // does nothing, and is not logged
	Set         Kind = 1
	Delete      Kind = 2
	DeleteRange Kind = 3 // from Key up to Value; an empty Value is the end of the tree
	Patch       Kind = 4 // only from a feed: Value is a patch for a set or a map
)

// MaxValueSize is the longest value that a user's op may have, and the largest CRDT.
const MaxValueSize = 16 << 20

// KeepDeadline is the TTL of a Set whose Deadline stands, whatever its tree's default.
const KeepDeadline time.Duration = -1

// An Op is one change to one tree. It may point into a caller's memory.
type Op struct {
	Kind Kind
	// Type is that of a Set's value. A caller's is a whole state, and one that is sequenced a head.
	Type  crdt.Type
	Tree  TreeID
	Key   string
	Value []byte
	// A caller's Set may have a TTL. Once it is sequenced it has a Deadline instead,
	// which is a reading of the expiry clock, or zero if it never expires.
	TTL      time.Duration
	Deadline int64
	// Clock is that of a Set's version, or zero if that is its batch's, or Ranked.
	Clock uint64
}

// Ops is a batch as its caller holds it, read in place.
type Ops interface {
	Len() int
	// Read fills in an op that is zero.
	Read(i int, op *Op)
}

// A Reader reads ops into memory of its own, since to return one by value costs more than
// to encode it.
type Reader struct{ op Op }

// At returns an op, which is valid until the next call.
func (r *Reader) At(ops Ops, i int) *Op {
	r.op = Op{}
	ops.Read(i, &r.op)
	return &r.op
}

// List is the Ops of a slice.
type List []Op

// Len implements Ops.
func (l List) Len() int { return len(l) }

// Read implements Ops.
func (l List) Read(i int, op *Op) { *op = l[i] }

// Cost is what admission charges for a number of ops whose keys and values come
// to size bytes. It includes their overhead, so that no op is free.
func Cost(ops int, size int64) int64 { return size + 16*int64(ops) }

// Size is the inverse of Cost.
func Size(ops int, cost int64) int64 { return cost - Cost(ops, 0) }

// Cost returns the cost of one op.
func (op *Op) Cost() int64 { return Cost(1, int64(len(op.Key)+len(op.Value))) }
