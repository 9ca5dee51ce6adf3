// Package crdt has the values that a store can merge: counters, sets, maps and registers.
//
// All five are one structure. A [State] has named fields, each field has values, and each
// value carries the [Dot] of the write that made it. The state also knows every dot that
// it has seen, so a value that it has seen and does not have was removed. That is all that
// [Join] needs, and so what is removed leaves no tombstone.
//
// The types differ in what a [Delta] replaces, and in how a field is read.
package crdt

import (
	"cmp"
	"fmt"
	"iter"
	"math/bits"
	"slices"

	"github.com/lattice-kv/lattice/internal/fault"
)

// Type is what a key holds. The values are stored.
type Type uint8

// The types.
const (
	// Bytes is a plain value, and no CRDT.
	Bytes Type = iota
	// Counter is the sum of what each replica has added.
	Counter
	// Set is an observed-remove set: an add outlives any remove that had not seen it.
	Set
	// Map is a Set whose members have values. Of concurrent puts the latest is read.
	Map
	// Register is one value. Of concurrent writes the latest is read.
	Register
	// MultiRegister is one value, or all of those that were written concurrently.
	MultiRegister
)

func (t Type) String() string {
	if t > MultiRegister {
		return "unknown"
	}
	return [...]string{"plain value", "counter", "set", "map", "register", "multi-value register"}[t]
}

// Keyed reports whether its states have any number of fields. The others have one, which
// has no name.
func (t Type) Keyed() bool { return t == Set || t == Map }

func (t Type) mergeable() bool { return t >= Counter && t <= MultiRegister }

// Want returns an error that matches lattice.ErrWrongType, unless t is the type wanted.
func (t Type) Want(want Type) error {
	if t != want {
		return fmt.Errorf("%w: it holds a %v, not a %v", fault.ErrWrongType, t, want)
	}
	return nil
}

// A Dot identifies a write. A replica is one key of one tree of one store, from its
// creation to its deletion. Its clock rises, and is close to the time in nanoseconds.
type Dot struct{ Replica, Clock uint64 }

// Seen is the latest dot of each replica, in order of replica.
type Seen []Dot

// A Value is what one write put in a field.
type Value struct {
	Dot
	Data []byte
}

// A Field is a member of a set, an entry of a map, or all of any other type.
type Field struct {
	Name string
	// Values has at most one from each replica, in order of replica. A field with none
	// does not exist.
	Values []Value
}

// Latest returns the data of the last value written, or nil if there is none.
func (f Field) Latest() []byte {
	if len(f.Values) == 0 {
		return nil
	}
	return slices.MaxFunc(f.Values, byTime).Data
}

func byTime(a, b Value) int {
	return cmp.Or(cmp.Compare(a.Clock, b.Clock), cmp.Compare(a.Replica, b.Replica))
}

// A State is a whole CRDT, or a patch for one.
type State struct {
	Type   Type
	Seen   Seen
	Fields []Field // in order of name
	// Patch says that it has only the fields that one write changed, those that it removed
	// among them. It may be joined only to a state that has had all the writes before that.
	// A join makes no patch: it may have seen the removal of a value that only others have.
	Patch bool
}

// Field returns the field with a name, which has no values if it does not exist.
func (s State) Field(name string) Field {
	if i, ok := s.find(name); ok {
		return s.Fields[i]
	}
	return Field{Name: name}
}

func (s State) find(name string) (int, bool) {
	return slices.BinarySearchFunc(s.Fields, name, func(f Field, name string) int { return cmp.Compare(f.Name, name) })
}

// Count returns the value of a counter. It fails if counters have been joined whose sum
// is no int64.
func (s State) Count() (int64, error) {
	if err := s.Type.Want(Counter); err != nil {
		return 0, err
	}
	return sum(s.Field("").Values)
}

var errOverflow = fmt.Errorf("%w: the counter would not fit 64 bits", fault.ErrInvalid)

func sum(values []Value) (int64, error) {
	var (
		low  uint64
		high int64
	)
	for _, v := range values {
		n, carry := amount(v), uint64(0)
		low, carry = bits.Add64(low, uint64(n), 0)
		high += n>>63 + int64(carry)
	}
	if high != int64(low)>>63 {
		return 0, errOverflow
	}
	return int64(low), nil
}

// All yields, in order, the members of a set or the entries of a map.
func (s State) All() iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
		for _, f := range s.Fields {
			if len(f.Values) > 0 && !yield(f.Name, f.Latest()) {
				return
			}
		}
	}
}

// Values returns what a register reads as: its latest value or, if it is a
// [MultiRegister], all that are concurrent, oldest first.
func (s State) Values() (all [][]byte) {
	for _, v := range slices.SortedFunc(slices.Values(s.Field("").Values), byTime) {
		if s.Type != MultiRegister {
			all = all[:0]
		}
		all = append(all, v.Data)
	}
	return all
}
