package edit

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/lattice-kv/lattice/crdt"
	"github.com/lattice-kv/lattice/internal/decide"
	"github.com/lattice-kv/lattice/internal/fault"
	"github.com/lattice-kv/lattice/internal/mergeable"
)

// A Basis is what joining a whole set or map must go by. The committer cannot list the fields
// that a key has, so the caller reads them and names those that the join would change.
//
// The key's own writes leave that list good: what they add the other state has not seen, and
// what they remove stays removed. Only another join, or another head, spoils it,
// and then the write ends in a mismatch.
type Basis struct {
	id    mergeable.ID
	seen  crdt.Seen
	names []string
}

// NeedsBasis reports whether joining a state does, if its key has one.
func NeedsBasis(s *crdt.State) bool { return s != nil && s.Type.Keyed() && !s.Patch }

// NewBasis compares a state with the one that it is to join, which was read after its head's id.
func NewBasis(id mergeable.ID, ours, theirs crdt.State) *Basis {
	b := &Basis{id: id, seen: ours.Seen}
	for our, their := range crdt.Pairs(ours, theirs) {
		if !our.Equal(*their) && !our.Equal(our.Join(ours.Seen, *their, theirs.Seen)) {
			b.names = append(b.names, our.Name)
		}
	}
	return b
}

// holds reports whether the basis is good for a head as it is stored.
func (b *Basis) holds(d *draft, origin uint64) bool {
	stored, _ := crdt.Decode(d.head.State) // It has been decoded before.
	others := func(seen crdt.Seen) crdt.Seen {
		own := d.replica(origin)
		return slices.DeleteFunc(slices.Clone(seen), func(dot crdt.Dot) bool { return dot.Replica == own })
	}
	return b != nil && b.id == d.head.ID && slices.Equal(others(b.seen), others(stored.Seen))
}

func (d *draft) join(theirs *crdt.State, basis *Basis, origin uint64) error {
	var names []string
	switch {
	case theirs.Patch && d.fresh && !d.changed:
		return fmt.Errorf("%w: there is no %v for the patch", fault.ErrNotFound, theirs.Type)
	case !theirs.Type.Keyed():
		names = []string{""}
	case theirs.Patch || d.fresh:
		for _, f := range theirs.Fields {
			names = append(names, f.Name)
		}
	case !basis.holds(d, origin):
		return &decide.Mismatch{Guard: decide.Guard{Key: d.key, Clock: d.clock}}
	default:
		names = basis.names
	}
	if listed := names; NeedsBasis(theirs) {
		names = slices.Clip(names)
		for name := range d.touched {
			if _, found := slices.BinarySearch(listed, name); !found {
				names = append(names, name)
			}
		}
	}
	if err := d.work(1+len(names), 4*(len(d.state.Seen)+len(theirs.Seen))); err != nil {
		return err
	}
	for _, name := range names {
		old, err := d.field(name)
		other := theirs.Field(name)
		if err = cmp.Or(err, d.scene.Work((len(old.Values)+len(other.Values))/4)); err != nil {
			return err
		}
		if joined := old.Join(d.state.Seen, other, theirs.Seen); !joined.Equal(old) {
			d.replace(weight(old), joined)
		}
	}
	seen, seenBefore := d.state.Seen.Join(theirs.Seen), d.seenSize()
	d.written, d.changed, d.state.Seen = true, d.changed || d.fresh || !slices.Equal(seen, d.state.Seen), seen
	d.head.Size += d.seenSize() - seenBefore
	return nil
}
