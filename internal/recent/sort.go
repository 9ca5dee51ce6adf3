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
func sortRefs(p pages, refs []ref) []ref {
	sorted, strays, ok := sift(p, refs)
	if ok && len(strays) == 0 {
		return sorted
	}
	if ok {
		strays = radixSort(p, strays, nil)
		// If a key is in both, merge may have kept the older record.
		if merged := merge(p, sorted, strays); len(merged) == len(sorted)+len(strays) {
			return merged
		}
	}
	return radixSort(p, refs, sorted[:0])
}

// sift splits records that are nearly in order, as those of a bulk load may be, into a
// rising run and the rest. It gives up as soon as they prove not to be.
func sift(p pages, refs []ref) (rising, strays []ref, ok bool) {
	rising = make([]ref, 0, len(refs))
	if len(refs) < siftItems {
		return rising, nil, false
	}
	for i, r := range refs {
		breathe(i)
		top := len(rising) - 1
		if top < 0 || bytes.Compare(p.at(rising[top]).key(), p.at(r).key()) < 0 {
			rising = append(rising, r)
			continue
		}
		// There is no telling which of the two is out of place.
		if rising, strays = rising[:top], append(strays, rising[top], r); len(strays) > siftItems/8+i/8 {
			return rising, nil, false
		}
	}
	return rising, strays, true
}

// siftItems is the fewest records for which a failed sift costs little.
const siftItems = 1 << 10

// radixSort is sortRefs for records in any order, and appends to sorted. It reads each key
// once for every seven bytes that tell keys apart, so a long shared prefix costs next to nothing.
func radixSort(p pages, refs, sorted []ref) []ref {
	items := make([]item, 2*len(refs))
	items, spare := items[:len(refs)], items[len(refs):]
	for i, r := range refs {
		items[i].ref = r
		breathe(i)
	}
	s := sorter{pages: p, sorted: sorted}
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
