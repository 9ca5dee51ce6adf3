// Package edit has the editors of the writes that make or change CRDTs.
package edit

import (
	"encoding/binary"

	"github.com/lattice-kv/lattice/crdt"
	"github.com/lattice-kv/lattice/internal/batch"
	"github.com/lattice-kv/lattice/internal/decide"
)

// A Change is a delta that has been checked, and its basis if it needs one.
type Change struct {
	Key string
	crdt.Delta
	Basis *Basis
}

// Deltas is a batch of changes, and its editor.
type Deltas struct {
	Changes []Change
	Origin  uint64
	// Counts asks for the value of the last counter as the result, in 8 bytes.
	Counts bool
	result [8]byte
}

// Len implements batch.Ops.
func (e *Deltas) Len() int { return len(e.Changes) }

// Read implements batch.Ops. An op has only its key until it is edited.
func (e *Deltas) Read(i int, op *batch.Op) { op.Key = e.Changes[i].Key }

// Edit implements decide.Editor.
func (e *Deltas) Edit(s *decide.Scene) error {
	var (
		one    [1]*draft
		drafts = one[:0]
		byKey  map[string]int
	)
	if len(e.Changes) > 1 {
		byKey = make(map[string]int)
	}
	for i := range e.Changes {
		key := s.Ops[i].Key
		n, begun := byKey[key]
		if !begun {
			d, err := begin(s, i, e.Changes[i].Type)
			if err != nil {
				return err
			}
			if n, drafts = len(drafts), append(drafts, d); byKey != nil {
				byKey[key] = n
			}
		}
		if err := e.change(drafts[n], i); err != nil {
			return about(key, err)
		}
	}
	for _, d := range drafts {
		if err := d.finish(); err != nil {
			return about(d.key, err)
		}
		if e.Counts {
			count, _ := d.state.Count() // An increment has just checked it.
			s.Result = binary.LittleEndian.AppendUint64(e.result[:0], uint64(count))
		}
		d.free()
	}
	return nil
}

func begin(s *decide.Scene, op int, t crdt.Type) (*draft, error) {
	e, found := s.Get(s.Ops[op].Key)
	if !found {
		return create(s, op, t), nil
	}
	if err := e.Type.Want(t); err != nil {
		return nil, about(e.Key, err)
	}
	return open(s, op, &e)
}

func (e *Deltas) change(d *draft, i int) error {
	c := &e.Changes[i]
	if err := d.state.Type.Want(c.Type); err != nil {
		return err
	}
	if d.op = i; c.State != nil {
		return d.join(c.State, c.Basis, e.Origin)
	}
	return d.apply(&c.Delta, e.Origin)
}

// Copies is the editor of a batch in which some sets have a type, and a whole state that has
// been checked. Each replaces what its key holds.
type Copies struct{}

// Edit implements decide.Editor.
func (Copies) Edit(s *decide.Scene) error {
	for i := range len(s.Ops) {
		if op := &s.Ops[i]; op.Kind == batch.Set && op.Type != crdt.Bytes {
			if err := replace(s, i); err != nil {
				return err
			}
		}
	}
	return nil
}

func replace(s *decide.Scene, op int) error {
	d := create(s, op, s.Ops[op].Type)
	d.deadline = s.Ops[op].Deadline
	state, err := crdt.Decode(s.Ops[op].Value)
	if err == nil {
		err = d.join(&state, nil, 0)
	}
	if err == nil {
		err = d.finish()
	}
	return about(d.key, err)
}

// Merge is the editor of a batch of another tree's entries, each with its clock and deadline.
// No key is repeated. The result is how many were written, in 8 bytes.
type Merge struct {
	Bases  map[string]*Basis // by key
	Origin uint64
}

// Edit implements decide.Editor.
func (e *Merge) Edit(s *decide.Scene) (err error) {
	var written uint64
	for i := range len(s.Ops) {
		theirs := &s.Ops[i]
		switch ours, found := s.Get(theirs.Key); {
		case found && ours.Type == theirs.Type && ours.Type != crdt.Bytes:
			var d *draft
			if d, err = open(s, i, &ours); err == nil {
				err = about(d.key, e.join(d, theirs))
			}
		case found && ours.Stamp.Travelling() >= theirs.Clock:
			*theirs = batch.Op{Key: theirs.Key}
		case theirs.Type != crdt.Bytes:
			err = replace(s, i)
		}
		if err != nil {
			return err
		}
		if s.Ops[i].Kind != batch.Skip {
			written++
		}
	}
	s.Result = binary.LittleEndian.AppendUint64(s.Result, written)
	return nil
}

func (e *Merge) join(d *draft, theirs *batch.Op) error {
	state, err := crdt.Decode(theirs.Value)
	if err != nil {
		return err
	}
	if err := d.join(&state, e.Bases[d.key], e.Origin); err != nil {
		return err
	}
	// It lasts as long as either would have.
	if d.deadline != 0 && (theirs.Deadline == 0 || theirs.Deadline > d.deadline) {
		d.deadline, d.changed = theirs.Deadline, true
	}
	theirs.Clock = 0
	return d.finish()
}
