package table

import (
	"bytes"
	"slices"
	"sort"
)

// rewriteRatio is the most bytes that an idle store compacts for each that it frees.
const rewriteRatio = 8

// A profile is what is known of a table, to judge what its deletes would free.
type profile struct {
	first, last []byte
	newest      uint64 // its last sequence number
	bytes       int64  // with its values in blob files
	entries     int64  // deletes included; zero if nothing is known of them yet
	deletes     int64
	covered     int64 // the bytes, of all tables, that lie in its deleted ranges
}

// A layout is the tables of each level. Those of the first may overlap. Those of
// the others do not, and are in order.
type layout [][]*profile

// deleting returns the tables whose deletes may hide something, with their levels.
// Pebble itself rids the last level of deletes.
func (l layout) deleting(yield func(int, *profile) bool) {
	for level, tables := range l[:len(l)-1] {
		for _, t := range tables {
			if t.deletes > 0 && !yield(level, t) {
				return
			}
		}
	}
}

func (l layout) overlapping(level int, first, last []byte) []*profile {
	tables := l[level]
	before := func(t *profile) bool { return bytes.Compare(t.last, first) < 0 }
	after := func(t *profile) bool { return bytes.Compare(t.first, last) > 0 }
	if level == 0 {
		return slices.DeleteFunc(slices.Clone(tables), func(t *profile) bool { return before(t) || after(t) })
	}
	tables = tables[sort.Search(len(tables), func(i int) bool { return !before(tables[i]) }):]
	return tables[:sort.Search(len(tables), func(i int) bool { return after(tables[i]) })]
}

// beneath returns the tables in which a table's deletes may hide something.
func (l layout) beneath(level int, t *profile) (older []*profile) {
	for _, peer := range l.overlapping(level, t.first, t.last) {
		if level == 0 && peer.newest < t.newest {
			older = append(older, peer)
		}
	}
	for level++; level < len(l); level++ {
		older = append(older, l.overlapping(level, t.first, t.last)...)
	}
	return older
}

// reach returns the tables that are rewritten in taking one to the last level. A
// table is rewritten whole, so each level may widen the range for the next.
func (l layout) reach(level int, t *profile) (all []*profile) {
	for first, last := t.first, t.last; level < len(l); level++ {
		tables := l.overlapping(level, first, last)
		for _, t := range tables {
			if bytes.Compare(t.first, first) < 0 {
				first = t.first
			}
			if bytes.Compare(t.last, last) > 0 {
				last = t.last
			}
		}
		all = append(all, tables...)
	}
	return all
}

// waste estimates the fraction of each table that is deletes or is deleted. It takes
// every delete to have found a key, and spreads them evenly over what lies beneath.
func (l layout) waste() map[*profile]float64 {
	waste := make(map[*profile]float64)
	for level, t := range l.deleting {
		waste[t] += float64(t.deletes) / float64(t.entries)
		older := l.beneath(level, t)
		var values, size int64
		for _, o := range older {
			values, size = values+o.entries-o.deletes, size+o.bytes
		}
		for _, o := range older {
			waste[o] += float64(t.deletes)/float64(max(values, 1)) + float64(t.covered)/float64(max(size, 1))
		}
	}
	return waste
}

// worthSinking returns the tables to compact towards the last level for the sake of
// their deletes. When space is short that is any that has one.
func (l layout) worthSinking(short bool) (worth []*profile) {
	waste := l.waste()
	for level, t := range l.deleting {
		var gain, cost float64
		known := true
		for _, r := range l.reach(level, t) {
			gain, cost = gain+min(waste[r], 1)*float64(r.bytes), cost+float64(r.bytes)
			known = known && r.entries > 0
		}
		if short || known && gain*rewriteRatio >= cost {
			worth = append(worth, t)
		}
	}
	return worth
}

// complete reports whether the entries of every table are known.
func (l layout) complete() bool {
	return !slices.ContainsFunc(slices.Concat(l...), func(t *profile) bool { return t.entries == 0 })
}
