package store

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/lattice-kv/lattice/crdt"
	"github.com/lattice-kv/lattice/internal/batch"
	"github.com/lattice-kv/lattice/internal/fault"
	"github.com/lattice-kv/lattice/internal/mergeable"
	"github.com/lattice-kv/lattice/internal/recent"
	"github.com/lattice-kv/lattice/internal/table"
)

// A Source is what entries are read from: a Store, or a Snapshot of one.
type Source interface {
	Get(tree batch.TreeID, key string) (Entry, error)
	GetMany(ctx context.Context, tree batch.TreeID, keys []string, found func(Entry) error) error
	Scan(tree batch.TreeID, from, to string, reverse bool) (*Scan, error)
}

// Whole turns a CRDT's head, as Get gave it, into its encoded state. A set or a map is
// read again together with its fields, so it may be found changed, replaced or gone.
func Whole(from Source, tree batch.TreeID, e *Entry) error {
	if e.Type == crdt.Bytes {
		return nil
	}
	if !e.Type.Keyed() {
		return e.assemble(nil)
	}
	scan, err := from.Scan(tree, e.Key, e.Key+"\x00", false)
	if err != nil {
		return err
	}
	defer scan.Close()
	if ok, err := scan.Next(e); !ok {
		return cmp.Or(err, fault.ErrNotFound)
	}
	return nil
}

// assemble replaces a head with its state. Only a set or a map needs appendFields.
func (e *Entry) assemble(appendFields func(state []byte, id mergeable.ID) ([]byte, error)) (err error) {
	head := mergeable.ParseHead(e.Value)
	if e.Value = head.State; e.Type.Keyed() && head.Fields > 0 {
		e.Value, err = appendFields(append(make([]byte, 0, head.Size), head.State...), head.ID)
	}
	if err == nil && len(e.Value) != head.Size {
		return mergeable.Damaged(e.Key, fmt.Errorf("it has %d bytes, not %d", len(e.Value), head.Size))
	}
	return err
}

// fields is the part of batch.Fields that a scan's tree owns, as of the scan's moment.
type fields struct {
	recent recent.Cursor // only ever forked
	tables *table.Reader // a clone of the scan's, once a set or a map has been met
}

// fieldsIn returns nil if the layers say nothing of any tree's fields.
func fieldsIn(layers []recent.Sorted, tree batch.TreeID) *fields {
	if !haveFields(layers) {
		return nil
	}
	f := new(fields)
	f.recent.Reset(fieldBounds(tree), layers...)
	return f
}

func haveFields(layers []recent.Sorted) bool {
	return slices.ContainsFunc(layers, recent.Sorted.HasFields)
}

func fieldBounds(tree batch.TreeID) recent.Bounds {
	return boundsOf(batch.Fields, mergeable.OwnerKey(tree, mergeable.ID{}), mergeable.OwnerKey(tree+1, mergeable.ID{}), false)
}

func (sc *Scan) assembleLocked(tree batch.TreeID, e *Entry) error {
	return e.assemble(func(state []byte, id mergeable.ID) ([]byte, error) {
		return sc.appendFieldsLocked(state, mergeable.OwnerKey(tree, id))
	})
}

func (sc *Scan) appendFieldsLocked(state []byte, owner string) (_ []byte, err error) {
	if sc.fields == nil {
		sc.fields = new(fields)
	}
	f := sc.fields
	if f.tables == nil {
		if f.tables, err = sc.tables.Clone(); err != nil {
			return nil, err
		}
	}
	from, to := mergeable.FieldRange(owner)
	bounds := boundsOf(batch.Fields, from, to, false)
	m := merge{bounds: bounds, cursor: f.recent.Fork(bounds), tables: f.tables}
	m.start()
	for key, stored := m.next(); key != nil; key, stored = m.next() {
		if sc.store.visible(stored, sc.now) {
			_, _, values := batch.ParseValue(stored)
			state = mergeable.AppendField(state, string(key[batch.PrefixSize:]), values)
		}
	}
	return state, m.err
}
