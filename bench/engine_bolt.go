package main

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"

	bolt "go.etcd.io/bbolt"

	"github.com/lattice-kv/lattice"
)

var boltBucket = []byte("bench")

type boltEngine struct {
	db     *bolt.DB
	update func(func(*bolt.Tx) error) error // Update for a lone writer, Batch for many
}

func openBolt(dir string, writers int) (boltEngine, error) {
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return boltEngine{}, err
	}
	// As etcd sets it up. The free list is rebuilt at Open, so not syncing it
	// loses nothing; a large first mapping saves remapping as the file grows.
	db, err := bolt.Open(filepath.Join(dir, "bolt.db"), 0o600, &bolt.Options{
		NoFreelistSync:  true,
		FreelistType:    bolt.FreelistMapType,
		InitialMmapSize: 10 * 1024 * mib,
	})
	if err != nil {
		return boltEngine{}, err
	}
	if err := db.Update(func(tx *bolt.Tx) error {
		_, err := tx.CreateBucketIfNotExists(boltBucket)
		return err
	}); err != nil {
		return boltEngine{}, errors.Join(err, db.Close())
	}
	if writers == 1 {
		return boltEngine{db, db.Update}, nil
	}
	db.MaxBatchSize = writers // commit once all have joined, without waiting out MaxBatchDelay
	return boltEngine{db, db.Batch}, nil
}

func (e boltEngine) Set(key string, value []byte) error {
	return e.update(func(tx *bolt.Tx) error { return tx.Bucket(boltBucket).Put(asBytes(key), value) })
}

func (e boltEngine) SetMany(entries []lattice.Entry) error {
	return e.update(func(tx *bolt.Tx) error {
		bucket := tx.Bucket(boltBucket)
		for i := range entries {
			if err := bucket.Put(asBytes(entries[i].Key), entries[i].Value); err != nil {
				return err
			}
		}
		return nil
	})
}

func (e boltEngine) Get(key string) (value []byte, err error) {
	err = e.db.View(func(tx *bolt.Tx) error {
		if value = bytes.Clone(tx.Bucket(boltBucket).Get(asBytes(key))); value == nil {
			return lattice.ErrNotFound
		}
		return nil
	})
	return value, err
}

func (e boltEngine) Scan(from string, v visitor) error {
	return e.db.View(func(tx *bolt.Tx) error {
		cursor := tx.Bucket(boltBucket).Cursor()
		key, value := cursor.Seek(asBytes(from))
		for key != nil && v.visit(asString(key), value) {
			key, value = cursor.Next()
		}
		return nil
	})
}

func (e boltEngine) Close() error { return e.db.Close() }
