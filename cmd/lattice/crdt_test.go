package main

import (
	"context"
	"math"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/lattice-kv/lattice"
	"github.com/lattice-kv/lattice/crdt"
)

// scriptCRDTs is "crdts DIR TREE", which writes some of each type, as no command can.
func scriptCRDTs(ts *testscript.TestScript, _ bool, args []string) {
	db, err := lattice.Open(ts.MkAbs(args[0]), nil)
	ts.Check(err)
	defer func() { ts.Check(db.Close()) }()
	tree, err := db.Tree(args[1])
	ts.Check(err)
	// The deltas of a key are concurrent, and each is later than the one before.
	for key, deltas := range map[string][]crdt.Delta{
		"counter":  {crdt.Increment(4), crdt.Increment(-7)},
		"empty":    {crdt.Remove("a")},
		"huge":     {crdt.Increment(math.MaxInt64), crdt.Increment(1)},
		"map":      {crdt.Put("k", []byte("old")), crdt.Put("k", []byte("v")), crdt.Put("\xff", nil)},
		"multi":    {crdt.AssignMulti([]byte("y")), crdt.AssignMulti([]byte("x"))},
		"register": {crdt.Assign([]byte("old")), crdt.Assign([]byte("a\tb"))},
		"set":      {crdt.Add(`b","c`), crdt.Add("é"), crdt.Add("\x1b\u202e"), crdt.Add("\xff"), crdt.Add("")},
	} {
		all := crdt.State{Type: deltas[0].Type}
		for i, d := range deltas {
			one, err := crdt.State{Type: d.Type}.Apply(d, crdt.Dot{Replica: uint64(i), Clock: uint64(i + 1)})
			ts.Check(err)
			all, err = crdt.Join(all, one)
			ts.Check(err)
		}
		ts.Check(tree.SetMany(context.Background(), []lattice.Entry{{Key: key, Type: all.Type, Value: all.Encode()}}))
	}
}
