package mergeable

import (
	"encoding/binary"

	"github.com/lattice-kv/lattice/internal/batch"
)

// IsHead reports whether bytes from outside the store can be given to ParseHead.
func IsHead(value []byte) bool {
	return len(value) >= headSize && binary.LittleEndian.Uint32(value) <= batch.MaxValueSize
}
