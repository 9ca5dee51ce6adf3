package load

import (
	"hash/maphash"

	"github.com/lattice-kv/lattice"
)

// keySetSlots makes a keySet of 32 MiB, which holds three million keys.
const keySetSlots = 4 << 20

// keySet counts repeated keys in fixed memory, by their 64-bit hashes. Once
// full it takes no new keys, and still recognises those that it has.
//
// While the keys rise, as text or as numbers, none can repeat. Until they stop,
// their hashes are only listed, which is far cheaper than finding their slots.
type keySet struct {
	seed       maphash.Seed
	size       int
	slots      []uint64 // open addressing; zero is empty; nil while the keys rise
	room       int
	overflowed bool
	hashes     []uint64 // those not yet in the slots

	last              string
	asText, asNumbers bool // how the keys have risen
}

// newKeySet returns a set with the given number of slots, a power of two.
func newKeySet(slots int) *keySet {
	room := slots / 4 * 3
	return &keySet{seed: maphash.MakeSeed(), size: slots, room: room, hashes: make([]uint64, 0, room), asText: true, asNumbers: true}
}

// exact reports whether every repeat has been counted.
func (s *keySet) exact() bool { return s.slots == nil || !s.overflowed }

// add records the keys of entries, and returns how many it had seen before.
func (s *keySet) add(entries []lattice.Entry) (repeats int64) {
	if s.slots == nil && s.rise(entries) {
		listed := min(len(entries), s.room-len(s.hashes))
		s.overflowed = s.overflowed || listed < len(entries)
		s.list(entries[:listed])
		return 0
	}
	if s.slots == nil {
		s.slots = make([]uint64, s.size)
		s.place()
	}
	s.list(entries)
	return s.place()
}

// rise reports whether the keys go on rising.
func (s *keySet) rise(entries []lattice.Entry) bool {
	for i := range entries {
		key := entries[i].Key
		after := key > s.last
		s.asText = s.asText && after
		s.asNumbers = s.asNumbers && (len(key) > len(s.last) || len(key) == len(s.last) && after)
		s.last = key
	}
	return s.asText || s.asNumbers
}

func (s *keySet) list(entries []lattice.Entry) {
	for i := range entries {
		s.hashes = append(s.hashes, max(1, maphash.String(s.seed, entries[i].Key)))
	}
}

// place moves the listed hashes to the slots. Its loop is short enough for its cache misses to overlap.
func (s *keySet) place() (repeats int64) {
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
	s.hashes = s.hashes[:0]
	return repeats
}
