package table

import (
	"bytes"

	"github.com/lattice-kv/lattice/internal/batch"
)

// maxTreeCuts is how many tables a load may end early because a tree ends. A
// table within one tree often overlaps nothing and is never compacted, but each
// table costs a sync.
const maxTreeCuts = 8

// A cutter divides a load into tables of about a target size.
//
// It cuts where the last load was cut, when it can. Tables then stack up in
// columns, and a compaction takes a whole column without its neighbours.
type cutter struct {
	target int64
	old    [][]byte // the last load's cuts that have not been passed
	made   [][]byte

	size     int64 // of the current table
	tree     [batch.PrefixSize]byte
	treeCuts int
}

// cutBefore takes the next entry, and reports whether it begins a new table.
func (c *cutter) cutBefore(key []byte, size int) bool {
	var passed []byte
	for len(c.old) > 0 && bytes.Compare(c.old[0], key) <= 0 {
		passed, c.old = c.old[0], c.old[1:]
	}
	limit := c.target
	if len(c.old) > 0 {
		limit *= 2 // There is a cut ahead that is worth waiting for.
	}

	cut, tree := true, [batch.PrefixSize]byte(key)
	switch {
	case passed != nil && c.size >= c.target/2:
		c.made = append(c.made, passed)
	case c.size >= limit:
		c.made = append(c.made, bytes.Clone(key))
	case c.size > 0 && tree != c.tree && c.treeCuts < maxTreeCuts:
		c.treeCuts++
	default:
		cut = false
	}
	if cut {
		c.size = 0
	}
	c.size, c.tree = c.size+int64(size), tree
	return cut
}
