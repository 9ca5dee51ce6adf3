package main

import (
	"bytes"
	"encoding/binary"
	"time"

	"github.com/lattice-kv/lattice"
)

// A ledger is an engine whose values each begin with a number.
type ledger interface {
	// post reads the keys of some postings and then, unless any has changed meanwhile,
	// adds to their numbers atomically. It reports whether it did.
	post(postings []posting) (bool, error)
	// replace sets some entries and deletes a key, atomically.
	replace(entries []lattice.Entry, old string) error
	// read returns a posting's value.
	read(p posting) ([]byte, error)
}

// A posting adds an amount to the number of one entry. Of two in one call, the first has
// an even index and the second an odd one.
type posting struct {
	index  int64
	key    string
	amount int64
}

const maxPostings = 2

func numberIn(value []byte) int64 { return int64(binary.BigEndian.Uint64(value)) }

// applyTo returns a copy of a value, with the amount added.
func (p posting) applyTo(value []byte) []byte {
	next := bytes.Clone(value)
	binary.BigEndian.PutUint64(next, uint64(numberIn(value)+p.amount))
	return next
}

// The setups of ledgers, besides plain.
const (
	twoTrees   setup = "two trees"
	boltFull   setup = "sized"
	boltHasty  setup = "sized, short delay"
	boltInside setup = "all in Batch"
)

const (
	boltDefaultBatch = 1000 // bbolt does not export it
	hastyDelay       = 200 * time.Microsecond
)

// withLedger runs measure with the job's engine open and preloaded.
func withLedger(first keyChoice, measure func(*child, ledger, keyChoice) error) func(*child) error {
	open := func(c *child) (engine, error) {
		if c.Engine == badgerName {
			return openBadger(c.storeDir(), c.Task != taskBatchHot && c.Task != taskBatchSpread)
		}
		return openEngine(c.Engine, c.storeDir(), c.Callers)
	}
	return withOpened(open, func(c *child) error {
		if err := c.preload(c.Scale.SpreadKeys); err != nil {
			return err
		}
		l, err := c.ledger()
		if err != nil {
			return err
		}
		return measure(c, l, first)
	})
}

func (c *child) ledger() (ledger, error) {
	switch e := c.store.(type) {
	case pebbleEngine:
		return newPebbleLedger(e, c.Scale.SpreadKeys), nil
	case badgerEngine:
		return badgerLedger{e}, nil
	case boltEngine:
		e.db.MaxBatchSize = setCallers
		switch c.Setup {
		case plain:
			e.db.MaxBatchSize = boltDefaultBatch
		case boltHasty:
			e.db.MaxBatchDelay = hastyDelay
		default:
		}
		return boltLedger{e, c.Setup == boltInside}, nil
	}
	return c.latticeLedger()
}
