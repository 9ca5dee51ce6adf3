package feed

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/lattice-kv/lattice/internal/batch"
)

// Detach returns an entry of batch.Cursors as it must be in a store that has none of the log. A
// cursor with batches to read has lost them.
func Detach(key, value []byte) []byte {
	if len(key) == batch.PrefixSize || binary.LittleEndian.Uint64(value[8:]) == 0 {
		return value
	}
	return binary.LittleEndian.AppendUint64(slices.Clone(value[:8]), uint64(Lost))
}

// IsDetached reports whether Detach could have returned a value.
func IsDetached(key, value []byte) bool {
	if len(key) == batch.PrefixSize {
		return len(value) == 8
	}
	return len(value) == 16 && bytes.Equal(value, Detach(key, value))
}
