package lattice

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"

	"github.com/lattice-kv/lattice/crdt"
	"github.com/lattice-kv/lattice/internal/batch"
	"github.com/lattice-kv/lattice/internal/mergeable"
	"github.com/lattice-kv/lattice/internal/store"
	"github.com/lattice-kv/lattice/internal/valid"
)

// An accessor is a key that is used as one type of CRDT. To make one creates nothing. Its writes
// are those of [Tree.ApplyDelta], and a key that has no value reads as empty.
type accessor struct {
	tree *Tree
	key  string
	typ  crdt.Type
}

// A Counter is a number that any number of writers may add to at once.
type Counter struct{ accessor }

// An ORSet is an observed-remove set of strings. A change costs the same however many it has.
type ORSet struct{ accessor }

// A Map is an [ORSet] of fields that have values.
type Map struct{ accessor }

// A Register is a value of which, after a merge, the last writer's is read.
type Register struct{ accessor }

// A MultiRegister is a value of which a merge keeps all that were written concurrently.
type MultiRegister struct{ accessor }

// Counter returns the counter under a key.
func (t *Tree) Counter(key string) Counter { return Counter{accessor{t, key, crdt.Counter}} }

// ORSet returns the set under a key.
func (t *Tree) ORSet(key string) ORSet { return ORSet{accessor{t, key, crdt.Set}} }

// Map returns the map under a key.
func (t *Tree) Map(key string) Map { return Map{accessor{t, key, crdt.Map}} }

// Register returns the register under a key.
func (t *Tree) Register(key string) Register { return Register{accessor{t, key, crdt.Register}} }

// MultiRegister returns the multi-value register under a key.
func (t *Tree) MultiRegister(key string) MultiRegister {
	return MultiRegister{accessor{t, key, crdt.MultiRegister}}
}

// Add adds an amount, which may be negative, and returns the sum. One that would not fit is
// refused with [ErrInvalid].
func (c Counter) Add(ctx context.Context, amount int64, opts ...WriteOption) (int64, error) {
	return c.tree.apply(ctx, []KeyDelta{{c.key, crdt.Increment(amount)}}, true, merged(opts))
}

// Value returns the sum.
func (c Counter) Value(ctx context.Context) (int64, error) {
	s, err := c.State(ctx)
	if err != nil {
		return 0, err
	}
	return s.Count()
}

// Add adds a member.
func (s ORSet) Add(ctx context.Context, member string, opts ...WriteOption) error {
	return s.tree.ApplyDelta(ctx, s.key, crdt.Add(member), opts...)
}

// Remove removes a member, if it is there. A set that is left empty still exists.
func (s ORSet) Remove(ctx context.Context, member string, opts ...WriteOption) error {
	return s.tree.ApplyDelta(ctx, s.key, crdt.Remove(member), opts...)
}

// Contains reports whether a string is a member.
func (s ORSet) Contains(ctx context.Context, member string) (bool, error) {
	f, err := s.field(ctx, member)
	return len(f.Values) > 0, err
}

// Len returns the number of members, without reading them.
func (s ORSet) Len(ctx context.Context) (int, error) { return s.len(ctx) }

// Members returns them all, in order.
func (s ORSet) Members(ctx context.Context) ([]string, error) {
	state, err := s.State(ctx)
	members := make([]string, len(state.Fields))
	for i, f := range state.Fields {
		members[i] = f.Name
	}
	return members, err
}

// Put gives a field a value.
func (m Map) Put(ctx context.Context, field string, value []byte, opts ...WriteOption) error {
	return m.tree.ApplyDelta(ctx, m.key, crdt.Put(field, value), opts...)
}

// Delete removes a field, if it is there.
func (m Map) Delete(ctx context.Context, field string, opts ...WriteOption) error {
	return m.tree.ApplyDelta(ctx, m.key, crdt.Delete(field), opts...)
}

// Get returns a field's value, or [ErrNotFound].
func (m Map) Get(ctx context.Context, field string) ([]byte, error) {
	return latest(m.field(ctx, field))
}

// Len returns the number of fields, without reading them.
func (m Map) Len(ctx context.Context) (int, error) { return m.len(ctx) }

// All returns every field's value.
func (m Map) All(ctx context.Context) (map[string][]byte, error) {
	s, err := m.State(ctx)
	return maps.Collect(s.All()), err
}

// Set gives the register a value.
func (r Register) Set(ctx context.Context, value []byte, opts ...WriteOption) error {
	return r.tree.ApplyDelta(ctx, r.key, crdt.Assign(value), opts...)
}

// Get returns the value, or [ErrNotFound].
func (r Register) Get(ctx context.Context) ([]byte, error) {
	s, err := r.State(ctx)
	return latest(s.Field(""), err)
}

// Set gives the register a value, in place of all that it has.
func (r MultiRegister) Set(ctx context.Context, value []byte, opts ...WriteOption) error {
	return r.tree.ApplyDelta(ctx, r.key, crdt.AssignMulti(value), opts...)
}

// Values returns those that no later write has seen, oldest first.
func (r MultiRegister) Values(ctx context.Context) ([][]byte, error) {
	s, err := r.State(ctx)
	return s.Values(), err
}

func latest(f crdt.Field, err error) ([]byte, error) {
	if err == nil && len(f.Values) == 0 {
		err = ErrNotFound
	}
	return f.Latest(), err
}

// State returns the whole CRDT, which [crdt.Merge] can join to another anywhere.
func (a accessor) State(ctx context.Context) (crdt.State, error) {
	state := crdt.State{Type: a.typ}
	err := a.read(ctx, func(id batch.TreeID, e *store.Entry) (err error) {
		if err := store.Whole(a.tree.db.store, id, e); err != nil {
			return err
		}
		if err := wantType(a.key, e.Type, a.typ); err != nil {
			return err
		}
		if state, err = crdt.Decode(e.Value); err != nil {
			return mergeable.Damaged(a.key, err)
		}
		return nil
	})
	return state, err
}

func (a accessor) len(ctx context.Context) (n int, err error) {
	err = a.read(ctx, func(_ batch.TreeID, e *store.Entry) error {
		n = mergeable.ParseHead(e.Value).Fields
		return nil
	})
	return n, err
}

func (a accessor) field(ctx context.Context, name string) (f crdt.Field, err error) {
	if err := valid.Field(name); err != nil {
		return f, err
	}
	data := a.tree.db.store
	err = a.read(ctx, func(id batch.TreeID, e *store.Entry) error {
		head := mergeable.ParseHead(e.Value).ID
		stored, err := data.Get(batch.Fields, mergeable.FieldKey(mergeable.OwnerKey(id, head), name))
		if err == nil {
			if f.Values, err = crdt.DecodeValues(stored.Value); err != nil {
				return mergeable.Damaged(a.key, err)
			}
		} else if errors.Is(err, ErrNotFound) {
			// The head may have been replaced, and its fields swept up.
			if now, _ := data.Get(id, a.key); now.Type != a.typ || mergeable.ParseHead(now.Value).ID != head {
				return errReplaced
			}
		}
		return err
	})
	return f, err
}

var errReplaced = errors.New("the head has been replaced")

// read passes the key's head to from, if it has one.
func (a accessor) read(ctx context.Context, from func(batch.TreeID, *store.Entry) error) error {
	t := a.tree
	if err := cmp.Or(t.db.usable(ctx), valid.Entry(a.key, nil)); err != nil {
		return err
	}
	return t.read(1, func(id batch.TreeID) (err error) {
		for again := id != 0; again; again = errors.Is(err, errReplaced) {
			var e store.Entry
			if e, err = t.db.store.Get(id, a.key); err == nil {
				err = wantType(a.key, e.Type, a.typ)
			}
			if err == nil {
				err = from(id, &e)
			}
		}
		if errors.Is(err, ErrNotFound) {
			return nil
		}
		return err
	})
}

func wantType(key string, got, want crdt.Type) error {
	if err := got.Want(want); err != nil {
		return fmt.Errorf("%w (key %.100q)", err, key)
	}
	return nil
}
