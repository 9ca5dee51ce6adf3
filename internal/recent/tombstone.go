package recent

import (
	"bytes"
	"iter"

	"github.com/google/btree"
)

// A Tombstone deletes the stored keys in [Start, End) from all older data.
type Tombstone struct {
	Start, End []byte
	covers     ref // the newest record of its own arena that it deletes
}

// tombstoneOverhead is the memory that a tombstone takes besides its bounds,
// allowing for the one that it may split.
const tombstoneOverhead = 256

// Tombstones is an immutable set of disjoint tombstones. It does not keep its
// arena alive.
type Tombstones struct{ tree *btree.BTreeG[Tombstone] }

// Empty reports whether the set has no tombstones.
func (s Tombstones) Empty() bool { return s.tree == nil }

// Covering returns the tombstone whose range holds key.
func (s Tombstones) Covering(key []byte) (Tombstone, bool) {
	if s.Empty() {
		return Tombstone{}, false
	}
	return covering(s.tree, key)
}

// All yields the tombstones in order.
func (s Tombstones) All() iter.Seq[Tombstone] {
	return func(yield func(Tombstone) bool) {
		if !s.Empty() {
			s.tree.Ascend(yield)
		}
	}
}

// within returns a set that agrees with s from start to end: a small one of its
// own if that will do, and otherwise s, which others may share.
func (s Tombstones) within(start, end []byte) Tombstones {
	const small = 64
	if s.Empty() || s.tree.Len() <= small {
		return s
	}
	if t, ok := s.Covering(start); ok {
		start = t.Start
	}
	own := newTombstoneTree()
	s.tree.AscendRange(Tombstone{Start: start}, Tombstone{Start: end}, func(t Tombstone) bool {
		own.ReplaceOrInsert(t)
		return own.Len() <= small
	})
	if own.Len() > small {
		return s
	}
	return Tombstones{own}
}

func newTombstoneTree() *btree.BTreeG[Tombstone] {
	return btree.NewG(8, func(a, b Tombstone) bool { return bytes.Compare(a.Start, b.Start) < 0 })
}

func covering(tree *btree.BTreeG[Tombstone], key []byte) (found Tombstone, ok bool) {
	tree.DescendLessOrEqual(Tombstone{Start: key}, func(t Tombstone) bool {
		found, ok = t, bytes.Compare(key, t.End) < 0
		return false
	})
	return found, ok
}

// A tombstoneWriter builds a set, and shares it with readers by copy-on-write.
type tombstoneWriter struct {
	tree   *btree.BTreeG[Tombstone]
	frozen Tombstones // empty if the tree has changed since
	size   int64
}

// add inserts a tombstone, and cuts back the older ones that it overlaps.
func (w *tombstoneWriter) add(t Tombstone) {
	if w.tree == nil {
		w.tree = newTombstoneTree()
	}
	w.frozen = Tombstones{}
	w.size += int64(len(t.Start)+len(t.End)) + tombstoneOverhead

	if old, ok := covering(w.tree, t.End); ok {
		w.tree.ReplaceOrInsert(Tombstone{Start: t.End, End: old.End, covers: old.covers})
	}
	if old, ok := covering(w.tree, t.Start); ok {
		w.tree.ReplaceOrInsert(Tombstone{Start: old.Start, End: t.Start, covers: old.covers})
	}
	var inside []Tombstone
	w.tree.AscendRange(t, Tombstone{Start: t.End}, func(old Tombstone) bool {
		inside = append(inside, old)
		return true
	})
	for _, old := range inside {
		w.tree.Delete(old)
	}
	w.tree.ReplaceOrInsert(t)
}

func (w *tombstoneWriter) freeze() Tombstones {
	if w.tree != nil && w.frozen.Empty() {
		w.frozen = Tombstones{w.tree.Clone()}
	}
	return w.frozen
}
