package batch

import (
	"encoding/binary"

	"github.com/lattice-kv/lattice/crdt"
)

// A stored value is the user's bytes behind a header. That of a delete is empty.
//
//	flags (1) | stamp (8) | [deadline (8)] | value
//
// The stamp gives the clock of its version, whose origin is the one in the store's FORMAT file.
// The upper half of the flags is its type. A CRDT's value begins with its size (4).
const (
	valueHeaderSize = 1 + 8
	flagDeadline    = 1 << 0
)

const (
	// LargeValue is the size from which a value is kept apart from its key in the
	// tables. It fills a block by itself, so that costs a scan little.
	LargeValue = 4 << 10
	// LargeStoredValue is the same, in stored form.
	LargeStoredValue = valueHeaderSize + LargeValue
)

// StoredSize returns the length of the stored form of a Set's value.
func (op *Op) StoredSize() int {
	if op.Deadline != 0 {
		return valueHeaderSize + 8 + len(op.Value)
	}
	return valueHeaderSize + len(op.Value)
}

// AppendStored appends the stored form of a Set's value.
func (op *Op) AppendStored(dst []byte, clock uint64) []byte {
	flags, clock := byte(op.Type)<<typeShift, uint64(op.Stamp(clock))
	if op.Deadline == 0 {
		return append(binary.LittleEndian.AppendUint64(append(dst, flags), clock), op.Value...)
	}
	dst = binary.LittleEndian.AppendUint64(append(dst, flags|flagDeadline), clock)
	return append(binary.LittleEndian.AppendUint64(dst, uint64(op.Deadline)), op.Value...)
}

// HasDeadline reports whether a stored value has a deadline.
func HasDeadline(stored []byte) bool { return len(stored) > 0 && stored[0]&flagDeadline != 0 }

// TypeOf returns the type of a stored value that is not empty.
func TypeOf(stored []byte) crdt.Type { return crdt.Type(stored[0] >> typeShift) }

// Plain reports whether a stored value has neither a deadline nor a type.
func Plain(stored []byte) bool { return len(stored) == 0 || stored[0] == 0 }

// ParseValue is the inverse of AppendStored.
func ParseValue(stored []byte) (stamp Stamp, deadline int64, value []byte) {
	stamp, value = Stamp(binary.LittleEndian.Uint64(stored[1:])), stored[valueHeaderSize:]
	if HasDeadline(stored) {
		deadline, value = int64(binary.LittleEndian.Uint64(value)), value[8:]
	}
	return stamp, deadline, value
}

// A Footprint is what a key counts for. The zero value is a key that has no value.
type Footprint struct {
	Deadline int64
	Bytes    int32 // of the user's key and value
	Present  bool
}

// Live reports whether the key has a value that has not expired.
func (f Footprint) Live(now int64) bool { return f.Present && (f.Deadline == 0 || f.Deadline > now) }

// FootprintOf returns the footprint of a stored key and value.
func FootprintOf(key, stored []byte) Footprint {
	if len(stored) == 0 {
		return Footprint{}
	}
	_, deadline, value := ParseValue(stored)
	return Footprint{deadline, int32(len(key)-PrefixSize) + sizeOf(TypeOf(stored), value), true}
}

// sizeOf returns the length of a value as its users see it.
func sizeOf(t crdt.Type, value []byte) int32 {
	if t == crdt.Bytes {
		return int32(len(value))
	}
	return int32(binary.LittleEndian.Uint32(value))
}

// LastingFootprint is FootprintOf, from the length of a value that is Plain.
func LastingFootprint(key []byte, storedSize int) Footprint {
	return Footprint{Bytes: int32(len(key) - PrefixSize + storedSize - valueHeaderSize), Present: true}
}

// Footprint returns what a Set or a Delete leaves its key with.
func (op *Op) Footprint() Footprint {
	if op.Kind != Set {
		return Footprint{}
	}
	return Footprint{op.Deadline, int32(len(op.Key)) + sizeOf(op.Type, op.Value), true}
}
