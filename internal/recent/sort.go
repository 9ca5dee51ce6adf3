package recent

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"runtime"
)

// An item stands for a record in a sort. Its digits are seven bytes of the key
// above a count of the key's remaining bytes, capped at moreKey. Items order as
// their keys do, and equal digits with a lower count mean equal keys.
type item struct {
	digits uint64
	ref    ref
}

const (
	digitBytes = 7
	moreKey    = digitBytes + 1
)

// sortRefs returns the newest record of each key among refs, in key order.
//
// It is a radix sort that reads each key once for every seven bytes that tell
// keys apart, so a long shared prefix costs next to nothing.
func sortRefs(p pages, refs []ref) []ref {
	items := make([]item, 2*len(refs))
	items, spare := items[:len(refs)], items[len(refs):]
	for i, r := range refs {
		items[i].ref = r
		breathe(i)
	}
	s := sorter{pages: p, sorted: make([]ref, 0, len(refs))}
	s.sort(items, spare, 0)
	return s.sorted
}

// breathItems is under a millisecond of sorting.
const breathItems = 4 << 10

// breathe yields now and then. Go would let a sort keep its processor for 10 ms at
// a time, and on few cores that is 10 ms added to some caller's write.
func breathe(i int) {
	if i%breathItems == breathItems-1 {
		runtime.Gosched()
	}
}

type sorter struct {
	pages  pages
	sorted []ref
}

// sort emits items whose keys agree on their first depth bytes.
func (s *sorter) sort(items, spare []item, depth int) {
	depth += s.sharedPrefix(items, depth)
	for i := range items {
		items[i].digits = digitsOf(s.pages.at(items[i].ref).key()[depth:])
		breathe(i)
	}
	sortDigits(items, spare)
	for len(items) > 0 {
		n, newest := 1, items[0].ref
		for ; n < len(items) && items[n].digits == items[0].digits; n++ {
			newest = max(newest, items[n].ref)
		}
		if n > 1 && uint8(items[0].digits) == moreKey {
			s.sort(items[:n], spare, depth+digitBytes)
		} else {
			s.sorted = append(s.sorted, newest)
		}
		items = items[n:]
	}
}

// sharedPrefix returns how many bytes after the first depth all the keys share.
func (s *sorter) sharedPrefix(items []item, depth int) int {
	shared := s.pages.at(items[0].ref).key()[depth:]
	for i, it := range items[1:] {
		breathe(i)
		key := s.pages.at(it.ref).key()[depth:]
		if bytes.HasPrefix(key, shared) {
			continue
		}
		n := 0
		for n < len(key) && key[n] == shared[n] {
			n++
		}
		if shared = shared[:n]; n == 0 {
			break
		}
	}
	return len(shared)
}

func digitsOf(key []byte) uint64 {
	if len(key) >= moreKey {
		return binary.BigEndian.Uint64(key)&^0xff | moreKey
	}
	var padded [8]byte
	copy(padded[:], key)
	return binary.BigEndian.Uint64(padded[:]) | uint64(len(key))
}

// sortDigits orders items by their digits, eight of the bits that differ at a time.
func sortDigits(items, spare []item) {
	if len(items) <= 40 {
		for i := 1; i < len(items); i++ {
			it, j := items[i], i
			for ; j > 0 && items[j-1].digits > it.digits; j-- {
				items[j] = items[j-1]
			}
			items[j] = it
		}
		return
	}
	var differing uint64
	for _, it := range items {
		differing |= it.digits ^ items[0].digits
	}
	if differing == 0 {
		return
	}
	shift := max(bits.Len64(differing)-8, 0)

	var next [256]int32
	for _, it := range items {
		next[uint8(it.digits>>shift)]++
	}
	var start int32
	for b, n := range next {
		next[b], start = start, start+n
	}
	for i, it := range items {
		breathe(i)
		b := uint8(it.digits >> shift)
		spare[next[b]] = it
		next[b]++
	}
	copy(items, spare)

	start = 0
	for _, end := range next {
		if start/breathItems != end/breathItems {
			runtime.Gosched()
		}
		if end-start > 1 {
			sortDigits(items[start:end], spare)
		}
		start = end
	}
}
