// Package backup writes a store, or one tenant of it, as a stream, and makes tables of that again.
//
// A backup is the stored keys and values of one moment, in order, in frames:
//
//	file:   magic | header frame | pairs frames | end frame
//	frame:  kind (1) | length (4) | payload | checksum (4)
//	header: format (4) | expiry clock (8) | wall clock (8) | the tenant's name, if any
//	pair:   key length, value length (uvarints) | stored key | stored value
//
// Each checksum carries on from the one before, so a frame that is lost, repeated or
// out of place fails like one that is damaged.
package backup

import (
	"encoding/binary"
	"hash/crc32"
	"iter"

	"github.com/lattice-kv/lattice/internal/batch"
	"github.com/lattice-kv/lattice/internal/expiry"
)

// Every format begins with the magic, and a frame whose payload begins with its number.
const (
	magic  = "lattice backup\n"
	format = 1
)

// The kinds of frame.
const (
	headerFrame = 'H'
	pairsFrame  = 'P'
	endFrame    = 'E'
)

const (
	framePrefixSize = 1 + 4
	checksumSize    = 4
	headerSize      = 4 + 8 + 8

	// A frame ends with the pair that takes it to frameBytes.
	frameBytes = 1 << 20
	// The reserved trees add a little to a key, and a stamp and a CRDT's head to a value.
	maxKeySize     = batch.MaxKeySize + 64
	maxValueSize   = batch.MaxValueSize + 64
	maxPayloadSize = frameBytes + 2*binary.MaxVarintLen32 + maxKeySize + maxValueSize
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// A Header says what a backup is of.
type Header struct {
	// Stamp is when it was taken.
	Stamp expiry.Stamp
	// Tenant is empty if it is of the whole store.
	Tenant string
}

func appendPair(b, key, stored []byte) []byte {
	b = binary.AppendUvarint(binary.AppendUvarint(b, uint64(len(key))), uint64(len(stored)))
	return append(append(b, key...), stored...)
}

// cutPair takes the first pair from a run of them. The key is nil if there is none, or it is malformed.
func cutPair(b []byte) (key, stored, rest []byte) {
	keySize, n := binary.Uvarint(b)
	if n <= 0 || keySize > maxKeySize {
		return nil, nil, nil
	}
	valueSize, m := binary.Uvarint(b[n:])
	if m <= 0 || valueSize > maxValueSize || keySize+valueSize > uint64(len(b)-n-m) {
		return nil, nil, nil
	}
	b = b[n+m:]
	return b[:keySize], b[keySize:][:valueSize], b[keySize+valueSize:]
}

// pairsOf yields a run of pairs that has been checked.
func pairsOf(run []byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(key, stored []byte) bool) {
		key, stored, rest := cutPair(run)
		for key != nil && yield(key, stored) {
			key, stored, rest = cutPair(rest)
		}
	}
}
