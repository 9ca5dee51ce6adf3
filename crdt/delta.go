package crdt

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/lattice-kv/lattice/internal/fault"
)

// A Delta is one change to a CRDT. The functions below make them.
type Delta struct {
	Type Type
	// Field is the member of a set, or the field of a map, and Remove says that it goes.
	Field  string
	Remove bool
	// Value is for a map or a register, and Amount for a counter.
	Value  []byte
	Amount int64
	// State is joined, in place of any other change.
	State *State
}

// Increment adds to a counter. The amount may be negative.
func Increment(amount int64) Delta { return Delta{Type: Counter, Amount: amount} }

// Add adds a member to a set.
func Add(member string) Delta { return Delta{Type: Set, Field: member} }

// Remove removes a member from a set, if it is there.
func Remove(member string) Delta { return Delta{Type: Set, Field: member, Remove: true} }

// Put gives a field of a map a value.
func Put(field string, value []byte) Delta { return Delta{Type: Map, Field: field, Value: value} }

// Delete removes a field from a map, if it is there.
func Delete(field string) Delta { return Delta{Type: Map, Field: field, Remove: true} }

// Assign gives a [Register] a value.
func Assign(value []byte) Delta { return Delta{Type: Register, Value: value} }

// AssignMulti gives a [MultiRegister] a value, in place of all that it has.
func AssignMulti(value []byte) Delta { return Delta{Type: MultiRegister, Value: value} }

// Merge joins a state, or a patch, to a CRDT of its type.
func Merge(s State) Delta { return Delta{Type: s.Type, State: &s} }

// Check returns an error if it is not a delta that those functions make.
func (d *Delta) Check() error {
	switch {
	case d.State != nil && d.State.Type == d.Type && d.Field == "" && !d.Remove && len(d.Value) == 0 && d.Amount == 0:
		return d.State.Check()
	case d.State != nil, !d.Type.mergeable(),
		!d.Type.Keyed() && (d.Field != "" || d.Remove),
		len(d.Value) > 0 && (d.Remove || d.Type == Counter || d.Type == Set),
		d.Amount != 0 && d.Type != Counter:
		return fmt.Errorf("%w: that is no delta for a %v", fault.ErrInvalid, d.Type)
	}
	return nil
}

// Size returns about how many bytes it carries.
func (d *Delta) Size() int {
	switch {
	case d.State != nil:
		return d.State.Size()
	case d.Type == Counter:
		return amountSize
	}
	return len(d.Field) + len(d.Value)
}

// Apply makes a change to a state that is not a patch, as some replica at about some time,
// and returns the new one. It changes no memory of the old one.
func (s State) Apply(d Delta, at Dot) (_ State, err error) {
	if err := d.Check(); err != nil {
		return State{}, err
	}
	if d.State != nil {
		return Join(s, *d.State)
	}
	if err := s.Type.Want(d.Type); err != nil {
		return State{}, err
	}
	f := s.Field(d.Field)
	f.Values, s.Seen = slices.Clone(f.Values), slices.Clone(s.Seen)
	if err := f.Apply(&s.Seen, &d, at, new(Share)); err != nil {
		return State{}, err
	}
	i, exists := s.find(d.Field)
	if s.Fields = slices.Clone(s.Fields); exists {
		s.Fields = slices.Delete(s.Fields, i, i+1)
	}
	if len(f.Values) > 0 {
		s.Fields = slices.Insert(s.Fields, i, f)
	}
	return s, nil
}

// A Share is the memory for one replica's part of a counter.
type Share [amountSize]byte

// Apply is [State.Apply] in place, for the one field that a delta concerns and what its state has
// seen. The delta must have been checked, and must not be a merge. An error spoils both.
func (f *Field) Apply(seen *Seen, d *Delta, at Dot, memory *Share) error {
	if d.Remove {
		f.Values = f.Values[:0]
		return nil
	}
	at.Clock = max(at.Clock, seen.Clock(at.Replica)+1)
	seen.add(at)
	if err := seen.check(d.Type); err != nil {
		return err
	}
	if d.Type != Counter {
		f.Values = append(f.Values[:0], Value{at, d.Value})
		return nil
	}

	// Each replica has a value of its own, which is its share of the sum.
	own := Value{Dot: at}
	i, exists := slices.BinarySearchFunc(f.Values, own, byReplica)
	if !exists {
		f.Values = slices.Insert(f.Values, i, own)
	}
	before := amount(f.Values[i])
	share := before + d.Amount
	own.Data = binary.LittleEndian.AppendUint64(memory[:0], uint64(share))
	f.Values[i] = own
	if _, err := sum(f.Values); err != nil || (share < before) != (d.Amount < 0) {
		return errOverflow
	}
	return nil
}

const amountSize = 8

func amount(v Value) int64 {
	if len(v.Data) != amountSize {
		return 0
	}
	return int64(binary.LittleEndian.Uint64(v.Data))
}
