package main

import (
	"bytes"
	"encoding/binary"
	"errors"
	"runtime"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/batchrepr"
	"github.com/cockroachdb/pebble/v2/bloom"

	"github.com/lattice-kv/lattice"
)

type pebbleEngine struct{ db *pebble.DB }

func defaultPebbleOptions() *pebble.Options {
	return &pebble.Options{Logger: errorsOnly{pebble.DefaultLogger}}
}

func tunedPebbleOptions() *pebble.Options {
	opts := defaultPebbleOptions()
	opts.MemTableSize = 64 * mib
	opts.CacheSize = 1024 * mib
	opts.FormatMajorVersion = pebble.FormatNewest
	opts.CompactionConcurrencyRange = func() (lower, upper int) { return 1, runtime.GOMAXPROCS(0) }
	for i := range opts.Levels {
		opts.Levels[i].FilterPolicy = bloom.FilterPolicy(10)
	}
	return opts
}

// errorsOnly drops the lines that Pebble logs on every Open.
type errorsOnly struct{ pebble.Logger }

func (errorsOnly) Infof(string, ...any) {}

func openPebble(dir string, opts *pebble.Options) (pebbleEngine, error) {
	db, err := pebble.Open(dir, opts)
	return pebbleEngine{db}, err
}

func (e pebbleEngine) Set(key string, value []byte) error {
	return e.db.Set(asBytes(key), value, pebble.Sync)
}

func (e pebbleEngine) SetMany(entries []lattice.Entry) error {
	// Sized in advance, so that a large batch is not copied as it grows.
	const recordOverhead = 1 + 2*binary.MaxVarintLen32
	size := batchrepr.HeaderLen
	for i := range entries {
		size += recordOverhead + len(entries[i].Key) + len(entries[i].Value)
	}
	batch := e.db.NewBatchWithSize(size)
	for i := range entries {
		if err := batch.Set(asBytes(entries[i].Key), entries[i].Value, nil); err != nil {
			return errors.Join(err, batch.Close())
		}
	}
	return errors.Join(batch.Commit(pebble.Sync), batch.Close())
}

func (e pebbleEngine) DeleteRange(from, to string) error {
	return e.db.DeleteRange(asBytes(from), asBytes(to), pebble.Sync)
}

func (e pebbleEngine) Get(key string) ([]byte, error) {
	borrowed, closer, err := e.db.Get(asBytes(key))
	if err != nil {
		if errors.Is(err, pebble.ErrNotFound) {
			return nil, lattice.ErrNotFound
		}
		return nil, err
	}
	value := bytes.Clone(borrowed)
	return value, closer.Close()
}

func (e pebbleEngine) Scan(from string, v visitor) error {
	it, err := e.db.NewIter(nil)
	if err != nil {
		return err
	}
	for ok := it.SeekGE(asBytes(from)); ok; ok = it.Next() {
		value, err := it.ValueAndErr()
		if err != nil {
			return errors.Join(err, it.Close())
		}
		if !v.visit(asString(it.Key()), value) {
			break
		}
	}
	return it.Close()
}

func (e pebbleEngine) Compacting() bool {
	m := e.db.Metrics()
	return m.Compact.NumInProgress > 0 || m.Flush.NumInProgress > 0
}

func (e pebbleEngine) Close() error { return e.db.Close() }
