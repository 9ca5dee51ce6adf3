package feed

import "github.com/lattice-kv/lattice/internal/batch"

// A Cursor is the tree and the name of one.
type Cursor struct {
	Tree batch.TreeID
	Name string
}

// ParseNote reads an entry of batch.Cursors, and reports whether it is that of a cursor. With no
// value the place is zero.
func ParseNote(key string, value []byte) (c Cursor, p Place, ok bool) {
	if c.Tree, c.Name = parseKey(key); c.Name != "" && len(value) > 0 {
		p = parsePlace(value)
	}
	return c, p, c.Name != ""
}

// Stranded returns the note that gives the cursor a gap, which no move up to a version closes.
func (c Cursor) Stranded(version uint64) batch.Op {
	return placeNote(c.Tree, c.Name, Place{After: version, From: Lost})
}
