package main

import (
	"context"

	"github.com/lattice-kv/lattice"
)

type latticeLedger struct {
	*latticeEngine
	trees [2]*lattice.Tree // of the even and the odd indexes
}

func (c *child) latticeLedger() (_ ledger, err error) {
	e := c.store.(*latticeEngine)
	even := e.tree
	if c.Setup == twoTrees {
		if e.tree, err = e.db.Tree("other"); err == nil {
			err = c.preload(c.Scale.SpreadKeys)
		}
	}
	return &latticeLedger{e, [2]*lattice.Tree{even, e.tree}}, err
}

func (l *latticeLedger) read(p posting) ([]byte, error) {
	return l.trees[p.index%2].Get(context.Background(), p.key)
}

func (l *latticeLedger) post(postings []posting) (bool, error) {
	ctx, across := context.Background(), l.trees[0] != l.trees[1]
	return landed(l.retry(func() (err error) {
		var ops [maxPostings]lattice.Op
		for i, p := range postings {
			tree := l.trees[p.index%2]
			e, err := tree.GetEntry(ctx, p.key)
			if err != nil {
				return err
			}
			if len(postings) == 1 {
				_, err = tree.SetIfVersion(ctx, p.key, p.applyTo(e.Value), e.Version)
				return err
			}
			if ops[i] = lattice.SetOp(p.key, p.applyTo(e.Value)).If(e.Version); across {
				ops[i] = ops[i].In(tree.Name())
			}
		}
		if across {
			_, err = l.db.SetManyAtomic(ctx, ops[:])
		} else {
			_, err = l.tree.SetManyAtomic(ctx, ops[:])
		}
		return err
	}), lattice.ErrVersionMismatch)
}

func (l *latticeLedger) replace(entries []lattice.Entry, old string) error {
	ops := append(make([]lattice.Op, 0, batchSets+1), lattice.DeleteOp(old))
	for _, e := range entries {
		ops = append(ops, lattice.SetOp(e.Key, e.Value))
	}
	return l.retry(func() error {
		_, err := l.tree.SetManyAtomic(context.Background(), ops)
		return err
	})
}
