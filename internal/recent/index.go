package recent

import (
	"bytes"
	"hash/maphash"
	"math/bits"
	"sync/atomic"
)

// An index is an open-addressed hash table from keys to their newest records.
// A slot is 32 bits of hash above a ref, or zero. It is at most three quarters
// full, and grows by replacement, so a reader may finish in the old one.
type index struct {
	seed  maphash.Seed
	slots atomic.Pointer[[]atomic.Uint64]
	keys  int
}

func (x *index) init(keys int) {
	x.seed = maphash.MakeSeed()
	slots := make([]atomic.Uint64, 1<<bits.Len(uint(max(keys*4/3, 32))))
	x.slots.Store(&slots)
}

func (x *index) hash(key []byte) uint32 { return uint32(maphash.Bytes(x.seed, key)) }

// find returns the slot of a key and the record in it, or else the empty slot
// where the key belongs.
func (x *index) find(h *heap, key []byte, hash uint32) (slot *atomic.Uint64, r ref, rec record) {
	slots := *x.slots.Load()
	mask := uint32(len(slots) - 1)
	for i := hash; ; i++ {
		slot = &slots[i&mask]
		v := slot.Load()
		if v == 0 {
			return slot, noRef, nil
		}
		if uint32(v>>32) == hash {
			if rec = h.pages().at(ref(v)); bytes.Equal(rec.key(), key) {
				return slot, ref(v), rec
			}
		}
	}
}

// get returns the latest record of a key that is no later than newest.
func (x *index) get(h *heap, key []byte, newest ref) (ref, record) {
	_, r, rec := x.find(h, key, x.hash(key))
	for r > newest {
		r = rec.previous()
		rec = h.pages().at(r)
	}
	return r, rec
}

// putBatch is the most records that put takes at once.
const putBatch = 32

// put adds records. It touches all their slots first, so that the cache misses overlap.
func (x *index) put(h *heap, refs []ref) {
	var hashes [putBatch]uint32
	p, slots := h.pages(), *x.slots.Load()
	for i, r := range refs {
		hashes[i] = x.hash(p.at(r).key())
	}
	for _, hash := range hashes[:len(refs)] {
		slots[hash&uint32(len(slots)-1)].Load()
	}
	for i, r := range refs {
		rec := p.at(r)
		slot, previous, _ := x.find(h, rec.key(), hashes[i])
		rec.setPrevious(previous)
		slot.Store(uint64(hashes[i])<<32 | uint64(r))
		if previous == noRef {
			if x.keys++; x.keys > len(*x.slots.Load())/4*3 {
				x.grow()
			}
		}
	}
}

func (x *index) grow() {
	old := *x.slots.Load()
	slots := make([]atomic.Uint64, 2*len(old))
	mask := uint32(len(slots) - 1)
	for i := range old {
		v := old[i].Load()
		if v == 0 {
			continue
		}
		j := uint32(v >> 32)
		for slots[j&mask].Load() != 0 {
			j++
		}
		slots[j&mask].Store(v)
	}
	x.slots.Store(&slots)
}
