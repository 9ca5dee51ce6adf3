package batch

import "encoding/binary"

// A log record is a run of parts; an empty record is a marker. A batch is one
// final part, or several parts with the same id, of which the last is final.
//
//	part:  flags (1) | id (8) | length (4) | body
//	op:    kind (1) | tree, key length, value length (uvarints) | [deadline (8)] | [clock (8)] | key | value
//
// The bodies of a batch's parts, joined, are a run of ops. The id is a reading
// of the store's clock; that of a final part is the batch's version.
//
//	flagFinal:      the batch commits here
//	flagContinues:  the body starts with the id (8) of the batch's first part
const (
	flagFinal     = 1 << 0
	flagContinues = 1 << 1

	partHeaderSize = 1 + 8 + 4

	// The first byte of an op is its Kind, these, and its Type.
	kindMask   = 1<<2 - 1
	opDeadline = 1 << 2
	opClock    = 1 << 3
	typeShift  = 4
)

// A Part is a part under construction at the end of a record.
type Part struct{ start int }

// BeginPart appends the header of a part. first is the id of the batch's first
// part, or zero if this is it.
func BeginPart(record []byte, id, first uint64) ([]byte, Part) {
	p := Part{start: len(record)}
	record = binary.LittleEndian.AppendUint64(append(record, 0), id)
	record = append(record, 0, 0, 0, 0)
	if first != 0 {
		record[p.start] = flagContinues
		record = binary.LittleEndian.AppendUint64(record, first)
	}
	return record, p
}

// End completes the part, whose body is all that was appended since BeginPart.
func (p Part) End(record []byte, final bool) {
	if final {
		record[p.start] |= flagFinal
	}
	binary.LittleEndian.PutUint32(record[p.start+9:], uint32(len(record)-p.start-partHeaderSize))
}

// AppendOp appends one whole op to a body.
func AppendOp(dst []byte, op *Op) []byte {
	return append(append(appendOpHeader(dst, op), op.Key...), op.Value...)
}

func appendOpHeader(dst []byte, op *Op) []byte {
	first := len(dst)
	dst = binary.AppendUvarint(append(dst, byte(op.Kind)|byte(op.Type)<<typeShift), uint64(op.Tree))
	dst = binary.AppendUvarint(dst, uint64(len(op.Key)))
	dst = binary.AppendUvarint(dst, uint64(len(op.Value)))
	if op.Deadline != 0 {
		dst[first] |= opDeadline
		dst = binary.LittleEndian.AppendUint64(dst, uint64(op.Deadline))
	}
	if op.Clock != 0 {
		dst[first] |= opClock
		dst = binary.LittleEndian.AppendUint64(dst, op.Clock)
	}
	return dst
}

// A Cursor is how far the encoding of a batch has got. The zero value is the
// start.
type Cursor struct {
	op      int
	inValue bool // the op's header and key are out, and offset bytes of its value
	offset  int
}

// Append encodes the ops that make up the next n bytes of cost. It splits a
// value but never a key, so it may run a little ahead. It returns what is left of n.
func (c *Cursor) Append(dst []byte, r *Reader, ops Ops, n int64) ([]byte, int64) {
	for total := ops.Len(); c.op < total && n > 0; c.op++ {
		op := r.At(ops, c.op)
		if op.Kind == Skip {
			continue
		}
		if !c.inValue {
			dst = append(appendOpHeader(dst, op), op.Key...)
			n = max(n-Cost(1, int64(len(op.Key))), 0)
		}
		rest := op.Value[c.offset:]
		if int64(len(rest)) > n {
			c.inValue, c.offset = true, c.offset+int(n)
			return append(dst, rest[:n]...), 0
		}
		dst = append(dst, rest...)
		n -= int64(len(rest))
		c.inValue, c.offset = false, 0
	}
	return dst, n
}

// Done reports whether all of a batch has been encoded.
func (c *Cursor) Done(ops Ops) bool { return c.op == ops.Len() }
