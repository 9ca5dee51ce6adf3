package feed

import (
	"encoding/binary"
	"math"

	"github.com/lattice-kv/lattice/internal/batch"
	"github.com/lattice-kv/lattice/wal"
)

// A Place is a point in a tree's feed.
type Place struct {
	// After is the version of the last batch that is behind it.
	After uint64
	// From is the first record that a later batch may have a part in. It is zero
	// if there is no later batch, and then the place needs none of the log.
	From wal.Position
}

// Lost is the From of a place that is in another tree's feed, or in the log of a backup's source.
const Lost wal.Position = math.MaxUint64

// A ledger is the stored state of one tree's feed. It is kept in batch.Cursors:
//
//	tree id (4)         →  head (8)
//	tree id (4) | name  →  after (8) | from (8)
type ledger struct {
	head   uint64 // the version of the tree's last batch
	places map[string]Place
}

func headNote(tree batch.TreeID, head uint64) batch.Op {
	return note(tree, "", binary.LittleEndian.AppendUint64(nil, head))
}

func placeNote(tree batch.TreeID, name string, p Place) batch.Op {
	return note(tree, name, binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(nil, p.After), uint64(p.From)))
}

// note returns the op that stores a value or, given none, deletes it.
func note(tree batch.TreeID, name string, value []byte) batch.Op {
	op := batch.Op{Kind: batch.Set, Tree: batch.Cursors, Key: string(tree.AppendKey(nil, name)), Value: value}
	if value == nil {
		op.Kind = batch.Delete
	}
	return op
}

func parseKey(key string) (tree batch.TreeID, name string) {
	return batch.TreeID(binary.BigEndian.Uint32([]byte(key[:batch.PrefixSize]))), key[batch.PrefixSize:]
}

func (l *ledger) apply(name string, value []byte) {
	switch {
	case value == nil:
		delete(l.places, name)
	case name == "":
		l.head = binary.LittleEndian.Uint64(value)
	default:
		l.places[name] = parsePlace(value)
	}
}

func parsePlace(value []byte) Place {
	return Place{binary.LittleEndian.Uint64(value), wal.Position(binary.LittleEndian.Uint64(value[8:]))}
}
