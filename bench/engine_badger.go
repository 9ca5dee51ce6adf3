package main

import (
	"errors"

	"github.com/dgraph-io/badger/v4"

	"github.com/lattice-kv/lattice"
)

type badgerEngine struct{ db *badger.DB }

func badgerOptions(dir string) badger.Options {
	return badger.DefaultOptions(dir).
		WithSyncWrites(true).
		WithDetectConflicts(false).
		WithValueThreshold(4 * kib). // large values go to the value log
		WithMetricsEnabled(false).
		WithLoggingLevel(badger.ERROR)
}

// openBadger leaves out the cost of detecting conflicts unless the writes read.
func openBadger(dir string, writesRead bool) (badgerEngine, error) {
	db, err := badger.Open(badgerOptions(dir).WithDetectConflicts(writesRead))
	return badgerEngine{db}, err
}

func (e badgerEngine) Set(key string, value []byte) error {
	return e.db.Update(func(txn *badger.Txn) error { return txn.Set(asBytes(key), value) })
}

func (e badgerEngine) SetMany(entries []lattice.Entry) error {
	return e.db.Update(func(txn *badger.Txn) error {
		for i := range entries {
			if err := txn.Set(asBytes(entries[i].Key), entries[i].Value); err != nil {
				return err
			}
		}
		return nil
	})
}

func (e badgerEngine) Get(key string) (value []byte, err error) {
	err = e.db.View(func(txn *badger.Txn) error {
		item, err := txn.Get(asBytes(key))
		if err == nil {
			value, err = item.ValueCopy(nil)
		}
		return err
	})
	if errors.Is(err, badger.ErrKeyNotFound) {
		return nil, lattice.ErrNotFound
	}
	return value, err
}

func (e badgerEngine) Scan(from string, v visitor) error {
	return e.db.View(func(txn *badger.Txn) error {
		it := txn.NewIterator(badger.IteratorOptions{})
		defer it.Close()
		more := true
		for it.Seek(asBytes(from)); more && it.Valid(); it.Next() {
			item := it.Item()
			if err := item.Value(func(value []byte) error {
				more = v.visit(asString(item.Key()), value)
				return nil
			}); err != nil {
				return err
			}
		}
		return nil
	})
}

func (e badgerEngine) Close() error { return e.db.Close() }
