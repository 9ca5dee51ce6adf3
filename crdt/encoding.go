package crdt

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/bits"
	"slices"

	"github.com/lattice-kv/lattice/internal/fault"
)

// Lengths and counts are uvarints.
//
//	state:  type, plus 128 for a patch (1) | count | dots | fields
//	field:  length | name | values
//	values: count | each: dot | length | data
//	dot:    replica (8) | clock (8)
const (
	patchFlag = 128
	dotSize   = 16
)

// MaxReplicas is how many replicas a state may have seen.
const MaxReplicas = 1024

func uvarintSize(n int) int { return (bits.Len(uint(n)|1) + 6) / 7 }

// Size returns the length of its encoding.
func (s State) Size() int {
	size := 1 + uvarintSize(len(s.Seen)) + dotSize*len(s.Seen)
	for _, f := range s.Fields {
		size += f.Size()
	}
	return size
}

// Size returns what it takes of its state's encoding.
func (f Field) Size() int {
	size := uvarintSize(len(f.Name)) + len(f.Name) + uvarintSize(len(f.Values))
	for _, v := range f.Values {
		size += dotSize + uvarintSize(len(v.Data)) + len(v.Data)
	}
	return size
}

// Encode returns the form that a state has as the value of an entry.
func (s State) Encode() []byte { return s.Append(make([]byte, 0, s.Size())) }

// Append appends what Encode returns.
func (s State) Append(b []byte) []byte {
	if b = append(b, byte(s.Type)); s.Patch {
		b[len(b)-1] |= patchFlag
	}
	b = binary.AppendUvarint(b, uint64(len(s.Seen)))
	for _, d := range s.Seen {
		b = d.append(b)
	}
	for _, f := range s.Fields {
		b = f.AppendValues(AppendName(b, f.Name))
	}
	return b
}

// AppendName appends the first part of a field's encoding.
func AppendName(b []byte, name string) []byte {
	return append(binary.AppendUvarint(b, uint64(len(name))), name...)
}

// AppendValues appends the rest.
func (f Field) AppendValues(b []byte) []byte {
	b = binary.AppendUvarint(b, uint64(len(f.Values)))
	for _, v := range f.Values {
		b = append(binary.AppendUvarint(v.append(b), uint64(len(v.Data))), v.Data...)
	}
	return b
}

func (d Dot) append(b []byte) []byte {
	return binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(b, d.Replica), d.Clock)
}

func malformed(why string) error {
	return fmt.Errorf("%w: not the state of a CRDT: %s", fault.ErrInvalid, why)
}

// Decode is the inverse of Encode. The values' data are parts of b.
func Decode(b []byte) (s State, _ error) {
	if err := s.Decode(b); err != nil {
		return State{}, err
	}
	return s, nil
}

// Decode is like the function, and reuses the memory of the state's lists.
func (s *State) Decode(b []byte) error {
	d := decoder{rest: b}
	s.Type, s.Seen, s.Fields = Bytes, s.Seen[:0], s.Fields[:0]
	if first := d.take(1); len(first) == 1 {
		s.Type, s.Patch = Type(first[0]&^patchFlag), first[0]&patchFlag != 0
	}
	n := d.count(dotSize)
	for s.Seen = slices.Grow(s.Seen, n); n > 0; n-- {
		s.Seen = append(s.Seen, d.dot())
	}
	for i := 0; len(d.rest) > 0; i++ {
		s.Fields = slices.Grow(s.Fields, 1)[:i+1]
		f := &s.Fields[i]
		f.Name = string(d.take(d.count(1)))
		f.Values = d.values(f.Values[:0])
	}
	if d.short {
		return malformed("a length is wrong")
	}
	return s.Check()
}

// DecodeValues is the inverse of [Field.AppendValues].
func DecodeValues(b []byte) ([]Value, error) {
	d := decoder{rest: b}
	if values := d.values(nil); !d.short && len(d.rest) == 0 {
		return values, nil
	}
	return nil, malformed("a field has the wrong length")
}

type decoder struct {
	rest  []byte
	short bool
}

func (d *decoder) take(n int) (b []byte) {
	if n > len(d.rest) {
		d.rest, d.short = nil, true
		return nil
	}
	b, d.rest = d.rest[:n:n], d.rest[n:]
	return b
}

// count reads the number of some things that follow, each of some size at least.
func (d *decoder) count(each int) int {
	n, size := binary.Uvarint(d.rest)
	if size <= 0 || n > uint64((len(d.rest)-size)/each) || size != uvarintSize(int(n)) {
		d.rest, d.short = nil, true
		return 0
	}
	d.rest = d.rest[size:]
	return int(n)
}

func (d *decoder) dot() Dot {
	if b := d.take(dotSize); b != nil {
		return Dot{binary.LittleEndian.Uint64(b), binary.LittleEndian.Uint64(b[8:])}
	}
	return Dot{}
}

func (d *decoder) values(values []Value) []Value {
	n := d.count(dotSize + 1)
	for values = slices.Grow(values, n); n > 0; n-- {
		values = append(values, Value{d.dot(), d.take(d.count(1))})
	}
	return values
}

// Check returns an error if no run of deltas could have made the state.
func (s State) Check() error {
	if !s.Type.mergeable() || s.Patch && !s.Type.Keyed() {
		return malformed("its type is unknown")
	}
	if err := s.Seen.check(s.Type); err != nil {
		return err
	}
	for i, f := range s.Fields {
		if i > 0 && s.Fields[i-1].Name >= f.Name || f.Name != "" && !s.Type.Keyed() || len(f.Values) == 0 && !s.Patch {
			return malformed("a field is out of place")
		}
		for j, v := range f.Values {
			if v.Clock == 0 || !s.Seen.Has(v.Dot) || j > 0 && f.Values[j-1].Replica >= v.Replica ||
				s.Type == Counter && len(v.Data) != amountSize || s.Type == Set && len(v.Data) > 0 {
				return malformed("a value is out of place")
			}
		}
	}
	return nil
}

func (s Seen) check(t Type) error {
	if len(s) > MaxReplicas {
		return fmt.Errorf("%w: a %v has %d replicas, and the limit is %d", fault.ErrTooLarge, t, len(s), MaxReplicas)
	}
	for i, d := range s {
		if d.Clock == 0 || d.Clock > math.MaxInt64 || i > 0 && s[i-1].Replica >= d.Replica {
			return malformed("what it has seen is out of order or out of range")
		}
	}
	return nil
}
