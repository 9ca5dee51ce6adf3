package mergeable

import (
	"cmp"
	"slices"

	"github.com/lattice-kv/lattice/crdt"
	"github.com/lattice-kv/lattice/internal/batch"
)

// Gather returns the ops of a logged batch that are of its own tree, with an encoded state in
// place of each head. That of a set or a map which the batch did not create is a patch.
func Gather(ops []batch.Op) ([]batch.Op, error) {
	if !slices.ContainsFunc(ops, func(op batch.Op) bool { return op.Type != crdt.Bytes || op.Tree >= batch.Fields }) {
		return ops, nil
	}
	own := len(ops)
	for own > 0 && ops[own-1].Tree >= batch.Fields {
		own--
	}
	fields, created := map[ID][]crdt.Field{}, map[ID]bool{}
	for _, op := range ops[own:] {
		if op.Tree != batch.Fields {
			continue
		}
		_, id, name, isField := SplitKey(op.Key)
		if !isField {
			created[id] = true
			continue
		}
		f := crdt.Field{Name: name}
		if op.Kind == batch.Set {
			var err error
			if f.Values, err = crdt.DecodeValues(op.Value); err != nil {
				return nil, err
			}
		}
		fields[id] = append(fields[id], f)
	}

	for i := range ops[:own] {
		op := &ops[i]
		if op.Type == crdt.Bytes {
			continue
		}
		head := ParseHead(op.Value)
		if op.Value = head.State; !op.Type.Keyed() {
			continue
		}
		state, err := crdt.Decode(head.State)
		if err != nil {
			return nil, err
		}
		if state.Fields, state.Patch = fields[head.ID], !created[head.ID]; state.Patch {
			op.Kind = batch.Patch
		} else {
			state.Fields = slices.DeleteFunc(state.Fields, func(f crdt.Field) bool { return len(f.Values) == 0 })
		}
		slices.SortFunc(state.Fields, func(a, b crdt.Field) int { return cmp.Compare(a.Name, b.Name) })
		op.Value = state.Encode()
	}
	return ops[:own], nil
}
