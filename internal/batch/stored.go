package batch

import (
	"slices"

	"github.com/lattice-kv/lattice/crdt"
)

// WellFormed reports whether bytes from outside the store can be parsed as a stored value.
func WellFormed(stored []byte) bool {
	const unused = 1<<typeShift - 1 - flagDeadline
	if len(stored) < valueHeaderSize || HasDeadline(stored) && len(stored) < valueHeaderSize+8 {
		return false
	}
	stamp, _, _ := ParseValue(stored)
	return stored[0]&unused == 0 && TypeOf(stored) <= crdt.MultiRegister && stamp.Clock() != 0
}

// WithValue returns a stored value that has the header of another.
func WithValue(stored, value []byte) []byte {
	_, _, old := ParseValue(stored)
	return slices.Concat(stored[:len(stored)-len(old)], value)
}
