package load

import (
	"hash/maphash"

	"github.com/lattice-kv/lattice"
)

// keySetSlots makes a keySet of 32 MiB, which holds three million keys.
const keySetSlots = 4 << 20

// keySet counts repeated keys in fixed memory, by their 64-bit hashes. Once
// full it takes no new keys, and still recognises those that it has.
type keySet struct {
	seed       maphash.Seed
	slots      []uint64 // open addressing; zero is empty
	room       int
	overflowed bool
	hashes     []uint64
}

// newKeySet returns a set with the given number of slots, a power of two.
func newKeySet(slots int) *keySet {
	return &keySet{seed: maphash.MakeSeed(), slots: make([]uint64, slots), room: slots / 4 * 3}
}

// add records the keys of entries, and returns how many it had seen before.
func (s *keySet) add(entries []lattice.Entry) (repeats int64) {
	// Hashing first leaves a loop short enough for its cache misses to overlap.
	s.hashes = s.hashes[:0]
	for i := range entries {
		s.hashes = append(s.hashes, max(1, maphash.String(s.seed, entries[i].Key)))
	}
	mask := uint64(len(s.slots) - 1)
	for _, hash := range s.hashes {
		i := hash & mask
		for s.slots[i] != 0 && s.slots[i] != hash {
			i = (i + 1) & mask
		}
		switch {
		case s.slots[i] == hash:
			repeats++
		case s.room > 0:
			s.slots[i] = hash
			s.room--
		default:
			s.overflowed = true
		}
	}
	return repeats
}
