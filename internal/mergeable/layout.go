// Package mergeable keeps CRDTs in a store.
//
// A CRDT's key has its head, which is an entry like any other: it is what a delete, a
// deadline and a quota see. The fields of a set or a map are entries of batch.Fields, so
// that a delta costs the same however many there are. They are filed under the id of
// their head, which no other head will have. So a write that replaces a head need not know
// of them: they can no longer be reached, and are swept up later.
//
//	head:    size (4) | id (12) | number of fields (4) | state, without a set's or map's fields
//	owner:   tree id (4) | id (12)             →  the head's key
//	field:   tree id (4) | id (12) | 1 | name  →  its values
package mergeable

import (
	"encoding/binary"
	"fmt"

	"github.com/lattice-kv/lattice/crdt"
	"github.com/lattice-kv/lattice/internal/batch"
	"github.com/lattice-kv/lattice/internal/fault"
)

// An ID tells the heads of one tree apart: the clock of the batch that created it, and its
// place in that batch.
type ID [12]byte

// NewID returns the id of a head that an op creates.
func NewID(clock uint64, op int) (id ID) {
	binary.BigEndian.PutUint64(id[:], clock)
	binary.BigEndian.PutUint32(id[8:], uint32(op))
	return id
}

// A Head is what a CRDT's own key holds.
type Head struct {
	// Size is the length of the whole state's encoding.
	Size   int
	ID     ID
	Fields int
	// State is encoded. That of a set or a map lacks its fields, which would follow.
	State []byte
}

const headSize = 4 + len(ID{}) + 4

// ParseHead parses the value of an entry that has a type. The head shares its memory.
func ParseHead(value []byte) Head {
	return Head{
		Size: int(binary.LittleEndian.Uint32(value)), ID: ID(value[4:]),
		Fields: int(binary.LittleEndian.Uint32(value[headSize-4:])), State: value[headSize:],
	}
}

// Append appends all but the state.
func (h *Head) Append(b []byte) []byte {
	b = append(binary.LittleEndian.AppendUint32(b, uint32(h.Size)), h.ID[:]...)
	return binary.LittleEndian.AppendUint32(b, uint32(h.Fields))
}

// OwnerKeySize is the length of an owner's key, with which its fields' keys begin.
const OwnerKeySize = batch.PrefixSize + len(ID{})

// OwnerKey returns the key in batch.Fields that says whose fields follow it. It is written
// with the first head that has the id.
func OwnerKey(tree batch.TreeID, id ID) string { return string(tree.AppendKey(nil, string(id[:]))) }

// FieldKey returns the key in batch.Fields of one field.
func FieldKey(owner, name string) string { return owner + "\x01" + name }

// FieldRange returns the keys in batch.Fields of all of an owner's fields.
func FieldRange(owner string) (from, to string) { return owner + "\x01", owner + "\x02" }

// SplitKey is the inverse of OwnerKey and of FieldKey.
func SplitKey(key string) (tree batch.TreeID, id ID, name string, isField bool) {
	tree, id = batch.TreeOf([]byte(key[:batch.PrefixSize])), ID([]byte(key[batch.PrefixSize:OwnerKeySize]))
	if isField = len(key) > OwnerKeySize; isField {
		name = key[OwnerKeySize+1:]
	}
	return tree, id, name, isField
}

// AppendField adds an entry of batch.Fields to the encoding of a state. A head's State and
// all its fields, in order, come to its Size.
func AppendField(state []byte, key string, values []byte) []byte {
	return append(crdt.AppendName(state, key[OwnerKeySize+1:]), values...)
}

// Damaged returns the error for a CRDT that is not as it was written.
func Damaged(key string, why error) error {
	return fmt.Errorf("%w: the CRDT under key %.100q: %s", fault.ErrCorrupt, key, why.Error())
}
