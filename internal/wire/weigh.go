package wire

import (
	"fmt"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/lattice-kv/lattice"
)

// MaxFrame is the size of the largest message of calls, which has room for a value of 1 MiB. A larger
// call is made by itself.
const MaxFrame = 1<<20 + 64<<10

// ElementBytes is the memory that an entry, an op or a key of a request takes besides its bytes,
// once it has been decoded and converted.
const ElementBytes = 256

// Weigh returns the memory that decoding a request would take besides its bytes. Two of those can
// be a whole entry, so a request has to be weighed first.
func Weigh(encoded []byte, as proto.Message) (int64, error) {
	if len(encoded) < 512 {
		return 0, nil
	}
	// An entry of a stream of writes is two elements.
	n := elements(encoded, as.ProtoReflect().Descriptor())
	if n > lattice.MaxBatchEntries+1 {
		return 0, fmt.Errorf("%w: a batch has %d entries, and the limit is %d", lattice.ErrTooLarge, n, lattice.MaxBatchEntries)
	}
	return ElementBytes * n, nil
}

// elements counts those of a message's lists. What is malformed is left for the decoder to find.
func elements(b []byte, message protoreflect.MessageDescriptor) (n int64) {
	var (
		last   protowire.Number
		listed bool
		packed bool
		nested protoreflect.MessageDescriptor
	)
	for len(b) > 0 {
		number, kind, size := protowire.ConsumeField(b)
		if size < 0 {
			break
		}
		if number != last {
			field := message.Fields().ByNumber(number)
			last, listed, nested = number, field != nil && field.Cardinality() == protoreflect.Repeated, nil
			if packed = listed && field.IsPacked(); listed && hasList(field.Message()) {
				nested = field.Message()
			}
		}
		if packed {
			n += int64(size) * 8 / ElementBytes // Each byte may be a number.
		} else if listed {
			n++
		}
		if nested != nil && kind == protowire.BytesType {
			_, _, tag := protowire.ConsumeTag(b)
			inner, _ := protowire.ConsumeBytes(b[tag:])
			n += elements(inner, nested)
		}
		b = b[size:]
	}
	return n
}

func hasList(message protoreflect.MessageDescriptor) bool {
	for i := 0; message != nil && i < message.Fields().Len(); i++ {
		if message.Fields().Get(i).IsList() {
			return true
		}
	}
	return false
}

// TreeOf returns the tree that an encoded request is for, if it begins with one as most do.
func TreeOf(encoded []byte) string {
	if number, kind, n := protowire.ConsumeTag(encoded); number == 1 && kind == protowire.BytesType {
		if name, size := protowire.ConsumeBytes(encoded[n:]); size >= 0 && len(name) <= 3*lattice.MaxNameSize && utf8.Valid(name) {
			return string(name)
		}
	}
	return ""
}
