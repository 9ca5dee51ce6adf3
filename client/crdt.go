package client

import (
	"context"
	"errors"
	"fmt"
	"maps"

	"github.com/lattice-kv/lattice"
	pb "github.com/lattice-kv/lattice/api/lattice/v1"
	"github.com/lattice-kv/lattice/crdt"
	"github.com/lattice-kv/lattice/internal/wire"
)

// ApplyDelta is [lattice.Tree.ApplyDelta].
func (t *Tree) ApplyDelta(ctx context.Context, key string, d crdt.Delta, opts ...lattice.WriteOption) error {
	return t.ApplyDeltaMany(ctx, []lattice.KeyDelta{{Key: key, Delta: d}}, opts...)
}

// ApplyDeltaMany applies all the deltas, in order, or none.
func (t *Tree) ApplyDeltaMany(ctx context.Context, deltas []lattice.KeyDelta, opts ...lattice.WriteOption) error {
	_, err := t.versioned(ctx, pb.Data_ApplyDeltas_FullMethodName,
		&pb.ApplyDeltasRequest{Tree: t.id, Deltas: wire.Each(deltas, wire.Delta), Options: wire.Options(opts)})
	return err
}

// An accessor is a key that is used as one type of CRDT.
type accessor struct {
	tree *Tree
	key  string
	typ  crdt.Type
}

// A Counter is a [lattice.Counter].
type Counter struct{ accessor }

// An ORSet is a [lattice.ORSet].
type ORSet struct{ accessor }

// A Map is a [lattice.Map].
type Map struct{ accessor }

// A Register is a [lattice.Register].
type Register struct{ accessor }

// A MultiRegister is a [lattice.MultiRegister].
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

// Add adds an amount, which may be negative, and returns the sum.
func (c Counter) Add(ctx context.Context, amount int64, opts ...lattice.WriteOption) (int64, error) {
	return c.tree.counted(ctx, writing(pb.Data_Increment_FullMethodName, identified,
		&pb.IncrementRequest{Tree: c.tree.id, Key: wire.Key(c.key), Amount: amount, Options: wire.Options(opts)}))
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
func (s ORSet) Add(ctx context.Context, member string, opts ...lattice.WriteOption) error {
	return s.tree.ApplyDelta(ctx, s.key, crdt.Add(member), opts...)
}

// Remove removes a member, if it is there.
func (s ORSet) Remove(ctx context.Context, member string, opts ...lattice.WriteOption) error {
	return s.tree.ApplyDelta(ctx, s.key, crdt.Remove(member), opts...)
}

// Contains reports whether a string is a member.
func (s ORSet) Contains(ctx context.Context, member string) (bool, error) {
	reply, err := s.field(ctx, present(member))
	return reply.GetFound(), err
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
func (m Map) Put(ctx context.Context, field string, value []byte, opts ...lattice.WriteOption) error {
	return m.tree.ApplyDelta(ctx, m.key, crdt.Put(field, value), opts...)
}

// Delete removes a field, if it is there.
func (m Map) Delete(ctx context.Context, field string, opts ...lattice.WriteOption) error {
	return m.tree.ApplyDelta(ctx, m.key, crdt.Delete(field), opts...)
}

// Get returns a field's value, or [lattice.ErrNotFound].
func (m Map) Get(ctx context.Context, field string) ([]byte, error) {
	reply, err := m.field(ctx, present(field))
	switch {
	case err != nil:
		return nil, err
	case !reply.Found:
		return nil, lattice.ErrNotFound
	}
	return wire.FromValue(reply.Value), nil
}

// Len returns the number of fields, without reading them.
func (m Map) Len(ctx context.Context) (int, error) { return m.len(ctx) }

// All returns every field's value.
func (m Map) All(ctx context.Context) (map[string][]byte, error) {
	s, err := m.State(ctx)
	return maps.Collect(s.All()), err
}

// Set gives the register a value.
func (r Register) Set(ctx context.Context, value []byte, opts ...lattice.WriteOption) error {
	return r.tree.ApplyDelta(ctx, r.key, crdt.Assign(value), opts...)
}

// Get returns the value, or [lattice.ErrNotFound].
func (r Register) Get(ctx context.Context) ([]byte, error) {
	s, err := r.State(ctx)
	f := s.Field("")
	if err == nil && len(f.Values) == 0 {
		err = lattice.ErrNotFound
	}
	return f.Latest(), err
}

// Set gives the register a value, in place of all that it has.
func (r MultiRegister) Set(ctx context.Context, value []byte, opts ...lattice.WriteOption) error {
	return r.tree.ApplyDelta(ctx, r.key, crdt.AssignMulti(value), opts...)
}

// Values returns those that no later write has seen, oldest first.
func (r MultiRegister) Values(ctx context.Context) ([][]byte, error) {
	s, err := r.State(ctx)
	return s.Values(), err
}

// State returns the whole CRDT, which [crdt.Merge] can join to another anywhere.
func (a accessor) State(ctx context.Context) (crdt.State, error) {
	empty := crdt.State{Type: a.typ}
	e, err := a.tree.get(ctx, a.key, false)
	if errors.Is(err, lattice.ErrNotFound) {
		return empty, nil
	} else if err != nil {
		return empty, err
	}
	if err := e.Type.Want(a.typ); err != nil {
		return empty, fmt.Errorf("%w (key %.100q)", err, a.key)
	}
	return crdt.Decode(e.Value)
}

func (a accessor) len(ctx context.Context) (int, error) {
	reply, err := a.field(ctx, nil)
	return int(reply.GetCount()), err
}

func (a accessor) field(ctx context.Context, name []byte) (*pb.GetFieldResponse, error) {
	request := &pb.GetFieldRequest{Tree: a.tree.id, Key: wire.Key(a.key), Type: pb.Type(a.typ), Field: name}
	return do[pb.GetFieldResponse](ctx, a.tree.scope, call{method: pb.Data_GetField_FullMethodName, request: request})
}

// present returns a key for an optional field, which nil would leave unset.
func present(key string) []byte { return wire.FromValue(wire.Key(key)) }
