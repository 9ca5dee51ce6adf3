package edit

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"sync"

	"github.com/cespare/xxhash/v2"

	"github.com/lattice-kv/lattice/crdt"
	"github.com/lattice-kv/lattice/internal/batch"
	"github.com/lattice-kv/lattice/internal/decide"
	"github.com/lattice-kv/lattice/internal/fault"
	"github.com/lattice-kv/lattice/internal/mergeable"
	"github.com/lattice-kv/lattice/internal/store"
)

// A draft is one CRDT, as a batch is changing it.
type draft struct {
	scene *decide.Scene
	op    int // of the scene's, which will have its head
	key   string

	head     mergeable.Head
	before   int    // its size
	clock    uint64 // of its version
	deadline int64
	state    crdt.State // without the fields, if it is keyed
	share    crdt.Share
	owner    string
	touched  map[string]crdt.Field // the fields that have changed, if it is keyed

	fresh, changed bool
	written        bool // it has had more than removals
}

var spareDrafts = sync.Pool{New: func() any { return new(draft) }}

func newDraft(s *decide.Scene, op int) *draft {
	d := spareDrafts.Get().(*draft)
	d.scene, d.op, d.key = s, op, s.Ops[op].Key
	return d
}

// free keeps the memory of a small draft, since allocation is most of the cost of a delta.
func (d *draft) free() {
	if len(d.state.Seen) > 8 || len(d.touched) > 8 {
		return
	}
	for _, f := range d.state.Fields {
		clear(f.Values[:cap(f.Values)])
	}
	*d = draft{state: crdt.State{Seen: d.state.Seen[:0], Fields: d.state.Fields[:0]}, touched: d.touched}
	clear(d.touched)
	spareDrafts.Put(d)
}

// create begins a CRDT that has had no writes.
func create(s *decide.Scene, op int, t crdt.Type) *draft {
	d := newDraft(s, op)
	d.state.Type, d.fresh = t, true
	d.head = mergeable.Head{Size: d.state.Size(), ID: mergeable.NewID(s.Clock, op)}
	return d
}

// open begins from a head.
func open(s *decide.Scene, op int, e *store.Entry) (*draft, error) {
	d := newDraft(s, op)
	d.head, d.clock, d.deadline = mergeable.ParseHead(e.Value), e.Clock(), e.Deadline
	if err := d.state.Decode(d.head.State); err != nil {
		return nil, mergeable.Damaged(e.Key, err)
	}
	d.before = d.head.Size
	return d, nil
}

// replica returns the one that writes through this head in a store. A copy of the store has
// another origin, and so cannot make the same dots.
func (d *draft) replica(origin uint64) uint64 {
	var b [8 + mergeable.OwnerKeySize]byte
	binary.LittleEndian.PutUint64(b[:], origin)
	binary.LittleEndian.PutUint32(b[8:], uint32(d.scene.Tree))
	copy(b[12:], d.head.ID[:])
	return xxhash.Sum64(b[:])
}

func (d *draft) ownerKey() string {
	if d.owner == "" {
		d.owner = mergeable.OwnerKey(d.scene.Tree, d.head.ID)
	}
	return d.owner
}

func (d *draft) field(name string) (f crdt.Field, err error) {
	if !d.state.Type.Keyed() {
		return d.state.Field(name), nil
	}
	f, known := d.touched[name]
	if f.Name = name; known || d.fresh {
		return f, nil
	}
	if e, found := d.scene.GetReserved(batch.Fields, mergeable.FieldKey(d.ownerKey(), name)); found {
		if f.Values, err = crdt.DecodeValues(e.Value); err != nil {
			return f, mergeable.Damaged(d.key, err)
		}
	}
	return f, nil
}

// weight returns what a field adds to the size of its state.
func weight(f crdt.Field) int {
	if len(f.Values) == 0 {
		return 0
	}
	return f.Size()
}

// replace changes a field that had some weight.
func (d *draft) replace(before int, f crdt.Field) {
	after := weight(f)
	d.head.Size, d.head.Fields, d.changed = d.head.Size+after-before, d.head.Fields+min(after, 1)-min(before, 1), true
	switch {
	case d.state.Type.Keyed() && d.touched == nil:
		d.touched = map[string]crdt.Field{f.Name: f}
	case d.state.Type.Keyed():
		d.touched[f.Name] = f
	case after > 0:
		d.state.Fields = append(d.state.Fields[:0], f)
	default:
		d.state.Fields = nil
	}
}

// seenSize returns what it takes to list what it has seen.
func (d *draft) seenSize() int { return crdt.State{Seen: d.state.Seen}.Size() }

// work accounts for some steps, that go through what it has seen and some more dots.
func (d *draft) work(steps, dots int) error { return d.scene.Work(steps + (len(d.state.Seen)+dots)/16) }

// apply applies a delta that is not a merge.
func (d *draft) apply(delta *crdt.Delta, origin uint64) error {
	f, err := d.field(delta.Field)
	if err = cmp.Or(err, d.work(1, len(f.Values))); err != nil || delta.Remove && len(f.Values) == 0 {
		return err
	}
	before, seenBefore := weight(f), d.seenSize()
	if err := f.Apply(&d.state.Seen, delta, crdt.Dot{Replica: d.replica(origin), Clock: d.scene.Clock}, &d.share); err != nil {
		return err
	}
	d.replace(before, f)
	d.head.Size, d.written = d.head.Size+d.seenSize()-seenBefore, d.written || !delta.Remove
	return nil
}

// finish puts it in the scene's ops.
func (d *draft) finish() error {
	s, op := d.scene, &d.scene.Ops[d.op]
	switch err := d.work(2, 0); {
	case err != nil:
		return err
	case !d.changed:
		*op = batch.Op{Key: d.key}
		return nil
	case d.head.Size > max(batch.MaxValueSize, d.before):
		return fmt.Errorf("%w: the %v would have %d bytes, and the limit is %d", fault.ErrTooLarge, d.state.Type, d.head.Size, batch.MaxValueSize)
	case len(d.state.Seen) > crdt.MaxReplicas:
		return d.state.Check()
	case !d.written:
		op.TTL = batch.KeepDeadline
	}
	start := len(s.Memory)
	s.Memory = d.state.Append(d.head.Append(s.Memory))
	op.Kind, op.Type, op.Value, op.Deadline = batch.Set, d.state.Type, s.Memory[start:], d.deadline

	if d.fresh && d.state.Type.Keyed() {
		s.Ops = append(s.Ops, batch.Op{Kind: batch.Set, Tree: batch.Fields, Key: d.ownerKey(), Value: []byte(d.key)})
	}
	for name, f := range d.touched {
		field := batch.Op{Kind: batch.Delete, Tree: batch.Fields, Key: mergeable.FieldKey(d.ownerKey(), name)}
		if start := len(s.Memory); len(f.Values) > 0 {
			s.Memory = f.AppendValues(s.Memory)
			field.Kind, field.Value = batch.Set, s.Memory[start:]
		}
		s.Ops = append(s.Ops, field)
	}
	return nil
}

func about(key string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w (key %.100q)", err, key)
}
