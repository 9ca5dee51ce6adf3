package main

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/lattice-kv/lattice"
)

type latticeEngine struct {
	db       *lattice.DB
	tree     *lattice.Tree
	opts     []lattice.WriteOption // for every Set and SetMany
	refusals atomic.Int64
}

func openLattice(dir string, opts *lattice.Options) (*latticeEngine, error) {
	db, err := lattice.Open(dir, opts)
	if err != nil {
		return nil, err
	}
	tree, err := db.Tree("bench")
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return &latticeEngine{db: db, tree: tree}, nil
}

// retry repeats a refused write after the pause the store asks for. The peers
// block where Lattice refuses, so the pause counts as latency.
func (e *latticeEngine) retry(write func() error) error {
	for {
		err := write()
		if err == nil {
			return nil
		}
		pause, ok := lattice.RetryAfter(err)
		if !ok || !lattice.IsRefusal(err) {
			return err
		}
		e.refusals.Add(1)
		time.Sleep(pause)
	}
}

func (e *latticeEngine) Set(key string, value []byte) error {
	return e.retry(func() error { return e.tree.Set(context.Background(), key, value, e.opts...) })
}

func (e *latticeEngine) SetMany(entries []lattice.Entry) error {
	return e.retry(func() error { return e.tree.SetMany(context.Background(), entries, e.opts...) })
}

func (e *latticeEngine) DeleteRange(from, to string) error {
	return e.retry(func() error { return e.tree.DeleteRange(context.Background(), lattice.Range{From: from, To: to}) })
}

func (e *latticeEngine) Get(key string) ([]byte, error) {
	return e.tree.Get(context.Background(), key)
}

func (e *latticeEngine) Scan(from string, v visitor) error {
	for entry, err := range e.tree.Scan(context.Background(), lattice.Range{From: from}) {
		if err != nil || !v.visit(entry.Key, entry.Value) {
			return err
		}
	}
	return nil
}

func (e *latticeEngine) Compacting() bool { return e.db.Stats().Compacting }

func (e *latticeEngine) Close() error { return e.db.Close() }
