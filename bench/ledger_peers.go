package main

import (
	"bytes"
	"errors"
	"sync"

	"github.com/cockroachdb/pebble/v2"
	"github.com/dgraph-io/badger/v4"
	bolt "go.etcd.io/bbolt"

	"github.com/lattice-kv/lattice"
)

// pebbleLedger has a lock for every key, which is the most that striping could give.
type pebbleLedger struct {
	pebbleEngine
	locks []sync.Mutex
}

func newPebbleLedger(e pebbleEngine, keys int64) pebbleLedger {
	return pebbleLedger{e, make([]sync.Mutex, keys)}
}

func (l pebbleLedger) read(p posting) ([]byte, error) { return l.Get(p.key) }

func (l pebbleLedger) post(postings []posting) (bool, error) {
	var entries [maxPostings]lattice.Entry
	for i, p := range postings {
		l.locks[p.index].Lock() // even before odd, so there is no deadlock
		defer l.locks[p.index].Unlock()
		value, closer, err := l.db.Get(asBytes(p.key))
		if err != nil {
			return false, err
		}
		entries[i] = lattice.Entry{Key: p.key, Value: p.applyTo(value)}
		if err := closer.Close(); err != nil {
			return false, err
		}
	}
	return true, l.SetMany(entries[:len(postings)])
}

func (l pebbleLedger) replace(entries []lattice.Entry, old string) error {
	batch := l.db.NewBatch()
	err := batch.Delete(asBytes(old), nil)
	for _, e := range entries {
		err = errors.Join(err, batch.Set(asBytes(e.Key), e.Value, nil))
	}
	return errors.Join(err, batch.Commit(pebble.Sync), batch.Close())
}

type badgerLedger struct{ badgerEngine }

func (l badgerLedger) read(p posting) ([]byte, error) { return l.Get(p.key) }

func (l badgerLedger) post(postings []posting) (bool, error) {
	err := l.db.Update(func(txn *badger.Txn) error {
		for _, p := range postings {
			item, err := txn.Get(asBytes(p.key))
			if err != nil {
				return err
			}
			if err := item.Value(func(value []byte) error { return txn.Set(asBytes(p.key), p.applyTo(value)) }); err != nil {
				return err
			}
		}
		return nil
	})
	return landed(err, badger.ErrConflict)
}

// landed separates a lost race from a failure.
func landed(err, conflict error) (bool, error) {
	if errors.Is(err, conflict) {
		return false, nil
	}
	return err == nil, err
}

func (l badgerLedger) replace(entries []lattice.Entry, old string) error {
	return l.db.Update(func(txn *badger.Txn) error {
		err := txn.Delete(asBytes(old))
		for _, e := range entries {
			err = errors.Join(err, txn.Set(asBytes(e.Key), e.Value))
		}
		return err
	})
}

type boltLedger struct {
	boltEngine
	inside bool // it reads in Batch too, and so never loses a race
}

func (l boltLedger) read(p posting) ([]byte, error) { return l.Get(p.key) }

func (l boltLedger) post(postings []posting) (unchanged bool, err error) {
	var seen [maxPostings][]byte
	if !l.inside {
		if err := l.db.View(func(tx *bolt.Tx) error {
			bucket := tx.Bucket(boltBucket)
			for i, p := range postings {
				seen[i] = bytes.Clone(bucket.Get(asBytes(p.key)))
			}
			return nil
		}); err != nil {
			return false, err
		}
	}
	// A lost race is not an error, or Batch would roll everyone back and start again.
	err = l.db.Batch(func(tx *bolt.Tx) (err error) {
		var now [maxPostings][]byte
		bucket := tx.Bucket(boltBucket)
		for i, p := range postings {
			now[i] = bucket.Get(asBytes(p.key))
			if unchanged = l.inside || bytes.Equal(now[i], seen[i]); !unchanged {
				return nil
			}
		}
		for i, p := range postings {
			err = errors.Join(err, bucket.Put(asBytes(p.key), p.applyTo(now[i])))
		}
		return err
	})
	return unchanged, err
}

func (l boltLedger) replace(entries []lattice.Entry, old string) error {
	return l.db.Batch(func(tx *bolt.Tx) error {
		bucket := tx.Bucket(boltBucket)
		err := bucket.Delete(asBytes(old))
		for _, e := range entries {
			err = errors.Join(err, bucket.Put(asBytes(e.Key), e.Value))
		}
		return err
	})
}
