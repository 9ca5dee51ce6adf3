package lattice_test

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lattice-kv/lattice"
	"github.com/lattice-kv/lattice/crdt"
)

// A target is what a mutator writes to. Under its key's prefix the tree has "old", and "set" and
// "map" with a field "old". Trees "a" and "z" exist, and its own source has one entry.
type target struct {
	context.Context //nolint:containedctx // It lasts for one call.
	names           batcher
	name            string // of the tree, among those
	tree, source    *lattice.Tree
	view            *lattice.View[int]
	key             string
	old             lattice.Version
	opts            []lattice.WriteOption
}

type batcher interface {
	Tree(string) (*lattice.Tree, error)
	SetManyAtomic(context.Context, []lattice.Op, ...lattice.WriteOption) (lattice.Version, error)
}

func (c *target) value() []byte              { return []byte("1") }
func (c *target) entries() []lattice.Entry   { return []lattice.Entry{{Key: c.key, Value: c.value()}} }
func (c *target) items() []lattice.Item[int] { return []lattice.Item[int]{{Key: c.key, Value: 1}} }
func (c *target) olds() lattice.Range        { return lattice.Range{Prefix: c.key + "old"} }

func (c *target) delta(d crdt.Delta) error { return c.tree.ApplyDelta(c, c.key, d, c.opts...) }

func (c *target) typed() []lattice.Entry {
	return []lattice.Entry{{Key: c.key, Type: crdt.Set, Value: setOfOne().Encode()}}
}

func setOfOne() crdt.State {
	s, err := crdt.State{Type: crdt.Set}.Apply(crdt.Add("new"), crdt.Dot{Replica: 1, Clock: 1})
	orPanic(err)
	return s
}

// across has an op for the tree among others for its neighbours, which have values of some size.
func (c *target) across(op lattice.Op, bytes int, neighbours ...string) error {
	ops := []lattice.Op{op.In(c.name)}
	for _, name := range neighbours {
		op.Value = make([]byte, bytes)
		ops = append(ops, op.In(name))
	}
	return errOf(c.names.SetManyAtomic(c, ops, c.opts...))
}

func approveAll(string, []byte) bool    { return true }
func approveAllItems(string, *int) bool { return true }

// A mutator's name is that of a method, and perhaps a remark.
type mutator struct {
	name    string
	shrinks bool
	call    func(*target) error
}

const grows, shrinks = false, true

var mutators = []mutator{
	{"Tree.Set", grows, func(c *target) error { return c.tree.Set(c, c.key, c.value(), c.opts...) }},
	{"Tree.SetMany", grows, func(c *target) error { return c.tree.SetMany(c, c.entries(), c.opts...) }},
	{"Tree.SetMany with a type", grows, func(c *target) error { return c.tree.SetMany(c, c.typed(), c.opts...) }},
	{"Tree.Delete", shrinks, func(c *target) error { return c.tree.Delete(c, c.key+"old", c.opts...) }},
	{"Tree.DeleteRange", shrinks, func(c *target) error { return c.tree.DeleteRange(c, c.olds(), c.opts...) }},
	{"Tree.SetIfVersion", grows, func(c *target) error {
		return errOf(c.tree.SetIfVersion(c, c.key, c.value(), lattice.Version{}, c.opts...))
	}},
	{"Tree.DeleteIfVersion", shrinks, func(c *target) error { return c.tree.DeleteIfVersion(c, c.key+"old", c.old, c.opts...) }},
	{"Tree.GetOrSet", grows, func(c *target) error { _, _, err := c.tree.GetOrSet(c, c.key, c.value(), c.opts...); return err }},
	{"Tree.SetManyAtomic", grows, func(c *target) error {
		return errOf(c.tree.SetManyAtomic(c, []lattice.Op{lattice.DeleteOp("none"), lattice.SetOp(c.key, c.value())}, c.opts...))
	}},
	{"Tree.SetManyAtomic of deletes", shrinks, func(c *target) error {
		return errOf(c.tree.SetManyAtomic(c, []lattice.Op{lattice.DeleteOp(c.key + "old").If(c.old)}, c.opts...))
	}},
	{"DB.SetManyAtomic first and largest", grows, func(c *target) error { return c.across(lattice.SetOp(c.key, c.value()), 0, "z") }},
	{"DB.SetManyAtomic first and smallest", grows, func(c *target) error { return c.across(lattice.SetOp(c.key, c.value()), 9, "z") }},
	{"DB.SetManyAtomic last and largest", grows, func(c *target) error { return c.across(lattice.SetOp(c.key, c.value()), 0, "a") }},
	{"DB.SetManyAtomic last and smallest", grows, func(c *target) error { return c.across(lattice.SetOp(c.key, c.value()), 9, "a") }},
	{"Tenant.SetManyAtomic in the middle", grows, func(c *target) error { return c.across(lattice.SetOp(c.key, c.value()), 1, "z", "a") }},
	{"Tenant.SetManyAtomic of deletes", shrinks, func(c *target) error { return c.across(lattice.DeleteOp(c.key+"old"), 0, "a", "z") }},
	{"Tree.SetManyWhere", grows, func(c *target) error { return errOf(c.tree.SetManyWhere(c, c.entries(), approveAll, c.opts...)) }},
	{"Tree.SetManyWhere with a type", grows, func(c *target) error { return errOf(c.tree.SetManyWhere(c, c.typed(), approveAll, c.opts...)) }},
	{"Tree.SetManyAtomicWhere", grows, func(c *target) error { return c.tree.SetManyAtomicWhere(c, c.entries(), approveAll, c.opts...) }},
	{"Tree.DeleteRangeWhere", shrinks, func(c *target) error { return errOf(c.tree.DeleteRangeWhere(c, c.olds(), approveAll, c.opts...)) }},
	{"Tree.ApplyDelta to a counter", grows, func(c *target) error { return c.delta(crdt.Increment(1)) }},
	{"Tree.ApplyDelta to a set", grows, func(c *target) error { return c.delta(crdt.Add("new")) }},
	{"Tree.ApplyDelta to a map", grows, func(c *target) error { return c.delta(crdt.Put("new", c.value())) }},
	{"Tree.ApplyDelta to a register", grows, func(c *target) error { return c.delta(crdt.Assign(c.value())) }},
	{"Tree.ApplyDelta to a multi-value register", grows, func(c *target) error { return c.delta(crdt.AssignMulti(c.value())) }},
	{"Tree.ApplyDelta of a state", grows, func(c *target) error { return c.delta(crdt.Merge(setOfOne())) }},
	{"Tree.ApplyDeltaMany", grows, func(c *target) error {
		return c.tree.ApplyDeltaMany(c, []lattice.KeyDelta{{Key: "none", Delta: crdt.Remove("")}, {Key: c.key, Delta: crdt.Add("")}}, c.opts...)
	}},
	{"Tree.ApplyDeltaMany that removes", shrinks, func(c *target) error {
		return c.tree.ApplyDeltaMany(c, []lattice.KeyDelta{{Key: c.key + "set", Delta: crdt.Remove("old")}}, c.opts...)
	}},
	{"Counter.Add", grows, func(c *target) error { return errOf(c.tree.Counter(c.key).Add(c, 1, c.opts...)) }},
	{"ORSet.Add", grows, func(c *target) error { return c.tree.ORSet(c.key).Add(c, "new", c.opts...) }},
	{"ORSet.Remove", shrinks, func(c *target) error { return c.tree.ORSet(c.key+"set").Remove(c, "old", c.opts...) }},
	{"Map.Put", grows, func(c *target) error { return c.tree.Map(c.key).Put(c, "new", c.value(), c.opts...) }},
	{"Map.Delete", shrinks, func(c *target) error { return c.tree.Map(c.key+"map").Delete(c, "old", c.opts...) }},
	{"Register.Set", grows, func(c *target) error { return c.tree.Register(c.key).Set(c, c.value(), c.opts...) }},
	{"MultiRegister.Set", grows, func(c *target) error { return c.tree.MultiRegister(c.key).Set(c, c.value(), c.opts...) }},
	{"Tree.BulkLoad", grows, func(c *target) error { return errOf(c.tree.BulkLoad(c, streamOf(c.entries()))) }},
	{"Tree.BulkLoad with a type", grows, func(c *target) error { return errOf(c.tree.BulkLoad(c, streamOf(c.typed()))) }},
	{"Tree.BulkAppendChunk", grows, func(c *target) error { return errOf(c.tree.BulkAppendChunk(c, c.key, 0, c.entries(), c.opts...)) }},
	{"Tree.BulkAppendChunkAsOf", grows, func(c *target) error {
		return errOf(c.tree.BulkAppendChunkAsOf(c, c.key, 0, time.Now(), c.entries(), c.opts...))
	}},
	{"Tree.Merge", grows, func(c *target) error { return errOf(c.tree.Merge(c, c.source, c.opts...)) }},
	{"Tree.MergeRange", grows, func(c *target) error {
		return errOf(c.tree.MergeRange(c, c.source, lattice.Range{Prefix: c.key}, c.opts...))
	}},
	{"View.Set", grows, func(c *target) error { return c.view.Set(c, c.key, 1, c.opts...) }},
	{"View.SetMany", grows, func(c *target) error { return c.view.SetMany(c, c.items(), c.opts...) }},
	{"View.SetIfVersion", grows, func(c *target) error { return errOf(c.view.SetIfVersion(c, c.key, 1, lattice.Version{}, c.opts...)) }},
	{"View.GetOrSet", grows, func(c *target) error { _, _, err := c.view.GetOrSet(c, c.key, 1, c.opts...); return err }},
	{"View.SetManyWhere", grows, func(c *target) error { return errOf(c.view.SetManyWhere(c, c.items(), approveAllItems, c.opts...)) }},
	{"View.SetManyAtomicWhere", grows, func(c *target) error { return c.view.SetManyAtomicWhere(c, c.items(), approveAllItems, c.opts...) }},
	{"View.DeleteRangeWhere", shrinks, func(c *target) error {
		return errOf(c.view.DeleteRangeWhere(c, c.olds(), approveAllItems, c.opts...))
	}},
	{"View.BulkLoad", grows, func(c *target) error {
		return errOf(c.view.BulkLoad(c, func(yield func(lattice.Item[int], error) bool) { yield(c.items()[0], nil) }))
	}},
	{"View.BulkAppendChunk", grows, func(c *target) error { return errOf(c.view.BulkAppendChunk(c, c.key, 0, c.items(), c.opts...)) }},
}

// The methods that write no entries. Those that change settings have a lane of their own, and a
// Writer waits where these are refused.
const (
	limitMethods = " SetLimit ClearLimit SetAdvisoryLimit ClearAdvisoryLimit Limit Dimensions Create Usage Name "
	nameMethods  = " Tree Trees DropTree SetAlias DropAlias Aliases Snapshot SnapshotByID Backup "
	readMethods  = " Get GetEntry GetMany Scan "
)

var notMutators = map[reflect.Type]string{
	reflect.TypeFor[*lattice.DB]():     nameMethods + "Backup Close Compact Signal Stats Status Survey Totals Tenant Tenants TenantDefaults DropTenant TreeByID TreeOptions",
	reflect.TypeFor[*lattice.Tenant](): nameMethods + limitMethods + "Backup Pause Paused Resume",
	reflect.TypeFor[*lattice.Tree](): readMethods + limitMethods + "Compact Page Snapshot State Status Cursor CursorNamed DropCursor NewWriter " +
		"Options Override ClearOverrides DefaultTTL SetDefaultTTL Counter ORSet Map Register MultiRegister",
	reflect.TypeFor[*lattice.View[int]]():     readMethods + "SetOp",
	reflect.TypeFor[*lattice.Counter]():       "State Value",
	reflect.TypeFor[*lattice.ORSet]():         "State Contains Len Members",
	reflect.TypeFor[*lattice.Map]():           "State Get Len All",
	reflect.TypeFor[*lattice.Register]():      "State Get",
	reflect.TypeFor[*lattice.MultiRegister](): "State Values",
}

func TestEveryMethodIsAMutatorOrListedAsNone(t *testing.T) {
	for typ, others := range notMutators {
		owner, _, _ := strings.Cut(typ.Elem().Name(), "[")
		for method := range typ.Methods() {
			name := fmt.Sprint(owner, ".", method.Name)
			covered := slices.ContainsFunc(mutators, func(m mutator) bool { return strings.Fields(m.name)[0] == name })
			if covered == slices.Contains(strings.Fields(others), method.Name) {
				t.Errorf("%s must be in either mutators or notMutators", name)
			}
			// A new accessor must be listed too.
			for result := range method.Type.Outs() {
				if field, ok := reflect.TypeFor[lattice.Counter]().FieldByName("accessor"); ok && result.Kind() == reflect.Struct &&
					result.NumField() > 0 && result.Field(0).Type == field.Type && notMutators[reflect.PointerTo(result)] == "" {
					t.Errorf("%v is not in notMutators", result)
				}
			}
		}
	}
}
