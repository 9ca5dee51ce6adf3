package batch

import (
	"encoding/binary"
	"errors"
	"math"
	"math/bits"
	"unsafe"

	"github.com/lattice-kv/lattice/crdt"
)

// MaxKeySize is the longest key that a user's op may have.
const MaxKeySize = 32 << 10

// maxKeySize leaves room for a prefix in a reserved tree.
const maxKeySize = MaxKeySize + 32

var (
	errMalformed  = errors.New("malformed batch")
	errIncomplete = errors.New("a batch commits without its first part")
)

// A Decoder turns log records back into batches. The zero value is ready.
type Decoder struct {
	unfinished map[uint64][]byte // bodies so far, by the id of their first part
	clock      uint64
	only       *TreeID
	op         Op
}

// NewTreeDecoder returns a decoder that skips the batches of other trees, and
// those that began before the first record that it is given.
func NewTreeDecoder(tree TreeID) Decoder { return Decoder{only: &tree} }

// Clock returns the highest part id seen.
func (d *Decoder) Clock() uint64 { return d.clock }

// Decode passes each op of the batches that commit in record to apply, with
// the batch's version. An op is valid until apply returns, which must not change it. With a nil apply,
// those batches are skipped, and need not be complete.
func (d *Decoder) Decode(record []byte, apply func(op *Op, clock uint64)) error {
	for len(record) > 0 {
		if len(record) < partHeaderSize {
			return errMalformed
		}
		flags, id, size := record[0], binary.LittleEndian.Uint64(record[1:]), binary.LittleEndian.Uint32(record[9:])
		record = record[partHeaderSize:]
		if flags&^(flagFinal|flagContinues) != 0 || uint64(size) > uint64(len(record)) {
			return errMalformed
		}
		d.clock = max(d.clock, id)
		if d.skips(flags, record[:size]) {
			record = record[size:]
			continue
		}
		if err := d.part(flags, id, record[:size], apply); err != nil {
			return err
		}
		record = record[size:]
	}
	return nil
}

// skips reports whether a part is of a batch that the decoder does not want. The
// first op of a batch says whose it is. Any that are not of that tree are of reserved ones.
func (d *Decoder) skips(flags byte, body []byte) bool {
	if d.only == nil || len(body) == 0 {
		return false
	}
	if flags&flagContinues != 0 {
		return len(body) >= 8 && d.unfinished[binary.LittleEndian.Uint64(body)] == nil
	}
	if tree, _ := binary.Uvarint(body[1:]); tree != uint64(*d.only) {
		return true
	}
	clear(d.unfinished) // A tree's batches do not interleave, so that one was abandoned.
	return false
}

func (d *Decoder) part(flags byte, id uint64, body []byte, apply func(*Op, uint64)) error {
	first, whole := id, true
	if flags&flagContinues != 0 {
		if len(body) < 8 {
			return errMalformed
		}
		first = binary.LittleEndian.Uint64(body)
		var earlier []byte
		earlier, whole = d.unfinished[first]
		delete(d.unfinished, first)
		body = append(earlier, body[8:]...)
	} else if flags&flagFinal == 0 {
		body = append([]byte(nil), body...)
	}

	switch {
	case flags&flagFinal == 0:
		if d.unfinished == nil {
			d.unfinished = make(map[uint64][]byte)
		}
		if whole {
			d.unfinished[first] = body
		}
		return nil
	case apply == nil:
		return nil
	case !whole:
		return errIncomplete
	}
	for len(body) > 0 {
		rest, ok := d.op.parse(body)
		if !ok {
			return errMalformed
		}
		apply(&d.op, id)
		body = rest
	}
	return nil
}

func (op *Op) parse(b []byte) (rest []byte, ok bool) {
	op.Deadline, op.Clock = 0, 0
	first := b[0]
	op.Kind, op.Type, b = Kind(first&kindMask), crdt.Type(first>>typeShift), b[1:]
	var fields [3]uint64
	for i := range fields {
		v, n := binary.Uvarint(b)
		if n <= 0 || v >= math.MaxUint32 {
			return nil, false
		}
		fields[i], b = v, b[n:]
	}
	if len(b) < 8*bits.OnesCount8(first&(opDeadline|opClock)) || op.Kind != Set && first > kindMask {
		return nil, false
	}
	if first&opDeadline != 0 {
		op.Deadline, b = int64(binary.LittleEndian.Uint64(b)), b[8:]
	}
	if first&opClock != 0 {
		op.Clock, b = binary.LittleEndian.Uint64(b), b[8:]
	}
	tree, keySize, end := fields[0], fields[1], fields[1]+fields[2]
	if op.Kind == Skip || op.Type > crdt.MultiRegister || keySize > maxKeySize || end > uint64(len(b)) {
		return nil, false
	}
	op.Tree, op.Key, op.Value = TreeID(tree), unsafe.String(unsafe.SliceData(b), keySize), b[keySize:end]
	return b[end:], true
}
