package crdt

import (
	"bytes"
	"cmp"
	"iter"
	"slices"
)

// Join returns the state that has seen all that two have. It is idempotent, commutative and
// associative. The second may be a patch. The result shares memory with both.
func Join(a, b State) (State, error) {
	if err := a.Type.Want(b.Type); err != nil {
		return State{}, err
	}
	joined := State{Type: a.Type, Seen: a.Seen.Join(b.Seen)}
	if err := joined.Seen.check(a.Type); err != nil {
		return State{}, err
	}
	for ours, theirs := range Pairs(a, b) {
		if theirs != nil {
			ours = ours.Join(a.Seen, *theirs, b.Seen)
		}
		if len(ours.Values) > 0 {
			joined.Fields = append(joined.Fields, ours)
		}
	}
	return joined, nil
}

// Pairs yields, in order, each field that either of two states has, as each has it. The
// second is nil if that is a patch that leaves the field alone.
func Pairs(a, b State) iter.Seq2[Field, *Field] {
	return func(yield func(Field, *Field) bool) {
		var theirs Field
		for x, y := a.Fields, b.Fields; len(x)+len(y) > 0; {
			var ours Field
			other := &theirs
			switch {
			case len(y) == 0 || len(x) > 0 && x[0].Name < y[0].Name:
				if ours, theirs, x = x[0], (Field{Name: x[0].Name}), x[1:]; b.Patch {
					other = nil
				}
			case len(x) == 0 || y[0].Name < x[0].Name:
				ours, theirs, y = Field{Name: y[0].Name}, y[0], y[1:]
			default:
				ours, theirs, x, y = x[0], y[0], x[1:], y[1:]
			}
			if !yield(ours, other) {
				return
			}
		}
	}
}

// Join joins a field as two states have it, given what each has seen. A value stays unless
// the other side has seen it and let it go.
func (f Field) Join(seen Seen, other Field, otherSeen Seen) Field {
	var kept []Value
	for _, v := range f.Values {
		if i := other.index(v.Dot); i >= 0 && bytes.Compare(other.Values[i].Data, v.Data) > 0 {
			kept = append(kept, other.Values[i]) // Only a forged state gets here.
		} else if i >= 0 || !otherSeen.Has(v.Dot) {
			kept = append(kept, v)
		}
	}
	for _, v := range other.Values {
		if !seen.Has(v.Dot) {
			kept = append(kept, v)
		}
	}
	slices.SortFunc(kept, byReplica)
	return Field{f.Name, kept}
}

func (f Field) index(d Dot) int {
	if i, ok := slices.BinarySearchFunc(f.Values, Value{Dot: d}, byReplica); ok && f.Values[i].Dot == d {
		return i
	}
	return -1
}

// Equal reports whether two fields have the same name and values.
func (f Field) Equal(g Field) bool {
	return f.Name == g.Name && slices.EqualFunc(f.Values, g.Values, func(a, b Value) bool {
		return a.Dot == b.Dot && bytes.Equal(a.Data, b.Data)
	})
}

func byReplica(a, b Value) int { return cmp.Compare(a.Replica, b.Replica) }

func (s Seen) find(replica uint64) (int, bool) {
	return slices.BinarySearchFunc(s, replica, func(d Dot, replica uint64) int { return cmp.Compare(d.Replica, replica) })
}

// Clock returns that of a replica's latest dot, or zero.
func (s Seen) Clock(replica uint64) uint64 {
	if i, ok := s.find(replica); ok {
		return s[i].Clock
	}
	return 0
}

// Has reports whether a write has been seen.
func (s Seen) Has(d Dot) bool { return d.Clock <= s.Clock(d.Replica) }

// Join returns all that either has seen.
func (s Seen) Join(other Seen) Seen {
	joined := append(make(Seen, 0, max(len(s), len(other))), s...)
	for _, d := range other {
		joined.add(d)
	}
	return joined
}

func (s *Seen) add(d Dot) {
	if i, ok := s.find(d.Replica); ok {
		(*s)[i].Clock = max((*s)[i].Clock, d.Clock)
	} else {
		*s = slices.Insert(*s, i, d)
	}
}
