package main

import (
	"errors"
	"hash/maphash"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"

	"github.com/lattice-kv/lattice"
)

// countedPebble keeps an exact cap on Pebble's keys, by reading before each write.
// Only writes to one stripe wait for each other, so the rest share their syncs.
type countedPebble struct {
	db    *pebble.DB
	limit int64
	// keys is raised before a key is written and lowered after it is deleted, so it
	// is never below the truth. It is not stored, which spares Pebble a write.
	keys    atomic.Int64
	seed    maphash.Seed
	stripes [1 << 16]sync.Mutex
}

func newCountedPebble(db *pebble.DB, keys, limit int64) *countedPebble {
	p := &countedPebble{db: db, limit: limit, seed: maphash.MakeSeed()}
	p.keys.Store(keys)
	return p
}

func (p *countedPebble) lock(key string) *sync.Mutex {
	stripe := &p.stripes[maphash.String(p.seed, key)%uint64(len(p.stripes))]
	stripe.Lock()
	return stripe
}

func (p *countedPebble) has(key string) (bool, error) {
	_, closer, err := p.db.Get(asBytes(key))
	if errors.Is(err, pebble.ErrNotFound) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	return true, closer.Close()
}

func (p *countedPebble) reserve() bool {
	for n := p.keys.Load(); n < p.limit; n = p.keys.Load() {
		if p.keys.CompareAndSwap(n, n+1) {
			return true
		}
	}
	return false
}

func (p *countedPebble) Set(key string, value []byte) error {
	defer p.lock(key).Unlock()
	exists, err := p.has(key)
	if err != nil {
		return err
	}
	if !exists && !p.reserve() {
		return lattice.ErrQuotaExceeded
	}
	if err = p.db.Set(asBytes(key), value, pebble.Sync); err != nil && !exists {
		p.keys.Add(-1)
	}
	return err
}

func (p *countedPebble) Delete(key string) error {
	defer p.lock(key).Unlock()
	if exists, err := p.has(key); err != nil || !exists {
		return err
	}
	if err := p.db.Delete(asBytes(key), pebble.Sync); err != nil {
		return err
	}
	p.keys.Add(-1)
	return nil
}

func (p *countedPebble) Keys() (int64, error) { return p.keys.Load(), nil }
