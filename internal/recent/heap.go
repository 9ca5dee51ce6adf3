package recent

import (
	"encoding/binary"
	"sync/atomic"

	"github.com/lattice-kv/lattice/internal/batch"
)

// A ref locates a record: a page number above an offset in units of
// recordAlign. A later record has a greater ref, so refs also tell age.
type ref uint32

const (
	noRef ref = 0 // page 0 holds nothing

	recordAlign = 4
	offsetBits  = 18

	minPageBytes = 4 << 10
	maxPageBytes = recordAlign << offsetBits
	// A larger record gets a page to itself, which bounds what a page wastes.
	maxSharedBytes = maxPageBytes / 8
)

func (r ref) page() int   { return int(r >> offsetBits) }
func (r ref) offset() int { return int(r&(1<<offsetBits-1)) * recordAlign }

func aligned(n int) int { return (n + recordAlign - 1) &^ (recordAlign - 1) }

// A record begins with one set or delete, and runs on to the end of its page.
//
//	0          4              8            10
//	| previous | value length | key length | key | value
//
// Key and value are in their stored form; a delete has no value. Previous is
// the ref of the record that this one replaced.
type record []byte

const recordHeaderSize = 10

func (r record) previous() ref     { return ref(binary.LittleEndian.Uint32(r)) }
func (r record) setPrevious(p ref) { binary.LittleEndian.PutUint32(r, uint32(p)) }
func (r record) keyEnd() int       { return recordHeaderSize + int(binary.LittleEndian.Uint16(r[8:])) }
func (r record) key() []byte       { return r[recordHeaderSize:r.keyEnd()] }

func (r record) size() int     { return r.keyEnd() + int(binary.LittleEndian.Uint32(r[4:])) }
func (r record) value() []byte { return r[r.keyEnd():r.size()] }

// pages is a heap's memory. It reaches every ref that existed when it was loaded.
type pages [][]byte

func (p pages) at(r ref) record {
	return p[r.page()][r.offset():]
}

// warm reads a byte from each of the first cache lines of some records. The
// misses of such a loop overlap, where those of real work come one at a time.
// The result is only to keep the compiler from dropping the reads.
func (p pages) warm(refs []ref) (sum byte) {
	for _, r := range refs {
		sum += p.at(r)[0]
	}
	for _, r := range refs {
		rec := p.at(r)
		last := rec.size() - 1
		sum += rec[min(64, last)] + rec[min(128, last)]
	}
	return sum
}

// A heap stores records in pages that never move.
type heap struct {
	shared atomic.Pointer[pages]

	// Owned by the writer.
	free []byte // the unused end of the latest shared page
	next ref    // the ref of free; noRef if a later page has been added since
	size int64
}

func (h *heap) init() { h.shared.Store(&pages{nil}) }

func (h *heap) pages() pages { return *h.shared.Load() }

func (h *heap) add(op *batch.Op, clock uint64) ref {
	keySize, valueSize := batch.PrefixSize+len(op.Key), 0
	if op.Kind == batch.Set {
		valueSize = op.StoredSize()
	}
	r, rec := h.alloc(recordHeaderSize + keySize + valueSize)
	binary.LittleEndian.PutUint32(rec[4:], uint32(valueSize))
	binary.LittleEndian.PutUint16(rec[8:], uint16(keySize))
	filled := op.Tree.AppendKey(rec[:recordHeaderSize], op.Key)
	if op.Kind == batch.Set {
		op.AppendStored(filled, clock)
	}
	return r
}

func (h *heap) alloc(n int) (ref, record) {
	n = aligned(n)
	h.size += int64(n)
	if n > maxSharedBytes {
		page := make([]byte, n)
		h.next = noRef
		return h.addPage(page), page
	}
	if n > len(h.free) {
		h.size += int64(len(h.free))
		h.free, h.next = make([]byte, min(max(h.size, minPageBytes), maxPageBytes)), noRef
	}
	if h.next == noRef {
		h.next = h.addPage(h.free)
	}
	r, rec := h.next, h.free[:n]
	h.free, h.next = h.free[n:], h.next+ref(n/recordAlign)
	return r, rec
}

func (h *heap) addPage(page []byte) ref {
	p := append(h.pages(), page)
	h.shared.Store(&p)
	return ref(len(p)-1) << offsetBits
}
