package recent

import (
	"bytes"
	"slices"
	"sort"
)

// Bounds selects the stored keys in [Start, End), and a direction.
type Bounds struct {
	Start, End []byte
	Reverse    bool
}

// Compare orders two keys in the direction of travel.
func (b *Bounds) Compare(x, y []byte) int {
	if b.Reverse {
		return bytes.Compare(y, x)
	}
	return bytes.Compare(x, y)
}

// Exit returns the bound of a tombstone at which travel leaves it.
func (b *Bounds) Exit(t Tombstone) []byte {
	if b.Reverse {
		return t.Start
	}
	return t.End
}

// A Cursor merges arenas in key order. It yields the newest record of each
// key, deletes included, unless a tombstone covers it.
type Cursor struct {
	bounds Bounds
	layers []Sorted
	heads  []head // newest first
	warmed byte
}

// A head is a place in one run.
type head struct {
	layer  int
	newest ref
	pages  pages
	rest   []ref // what is left, the current record included
	ref    ref
	key    []byte // nil at the end
}

// Reset points the cursor before the first record within bounds. The layers
// come newest first.
func (c *Cursor) Reset(bounds Bounds, layers ...Sorted) {
	clear(c.layers)
	clear(c.heads)
	c.bounds, c.layers, c.heads = bounds, append(c.layers[:0], layers...), c.heads[:0]
	entry := bounds.Start
	if bounds.Reverse {
		entry = bounds.End
	}
	for i, layer := range layers {
		for _, r := range slices.Backward(layer.runs) {
			h := head{layer: i, newest: r.newest, pages: layer.arena.heap.pages(), rest: r.sorted}
			if c.seek(&h, entry); h.key != nil {
				c.heads = append(c.heads, h)
			}
		}
	}
}

// Clone returns a cursor at the same place that moves on its own.
func (c *Cursor) Clone() *Cursor {
	return &Cursor{bounds: c.bounds, layers: slices.Clone(c.layers), heads: slices.Clone(c.heads)}
}

// Left returns at least the number of records that the cursor has yet to yield.
func (c *Cursor) Left() (n int) {
	for i := range c.heads {
		n += len(c.heads[i].rest)
	}
	return n
}

// Next returns a stored key and value, which point into an arena. The value of
// a delete is empty. At the end the key is nil.
func (c *Cursor) Next() (key, value []byte) {
	for {
		var first *head
		for i := range c.heads {
			h := &c.heads[i]
			if h.key == nil {
				continue
			}
			if first == nil {
				first = h
			} else if order := c.bounds.Compare(h.key, first.key); order < 0 {
				first = h
			} else if order == 0 {
				c.step(h) // Replaced by a newer run.
			}
		}
		if first == nil {
			return nil, nil
		}
		if !c.skipDeleted(first) {
			key, value = first.key, first.pages.at(first.ref).value()
			c.step(first)
			return key, value
		}
	}
}

// skipDeleted moves a head on if a tombstone covers its record.
func (c *Cursor) skipDeleted(h *head) bool {
	for i := range h.layer + 1 {
		t, ok := c.layers[i].tombstones.Covering(h.key)
		// A tombstone older than the run's newest record was applied in sorting it.
		if ok && (i < h.layer || h.newest <= t.covers) {
			c.seek(h, c.bounds.Exit(t))
			return true
		}
	}
	return false
}

// seek drops what comes before a bound, in the direction of travel.
func (c *Cursor) seek(h *head, bound []byte) {
	n := sort.Search(len(h.rest), func(i int) bool { return bytes.Compare(h.pages.at(h.rest[i]).key(), bound) >= 0 })
	if c.bounds.Reverse {
		h.rest = h.rest[:n]
	} else {
		h.rest = h.rest[n:]
	}
	c.load(h)
}

func (c *Cursor) step(h *head) {
	// In key order, records lie all over the arena.
	const ahead = 16
	n := len(h.rest) - 1
	if c.bounds.Reverse {
		if h.rest = h.rest[:n]; n%ahead == 0 {
			c.warmed += h.pages.warm(h.rest[max(n-ahead, 0):])
		}
	} else if h.rest = h.rest[1:]; n%ahead == 0 {
		c.warmed += h.pages.warm(h.rest[:min(ahead, n)])
	}
	c.load(h)
}

func (c *Cursor) load(h *head) {
	if h.key = nil; len(h.rest) == 0 {
		return
	}
	if c.bounds.Reverse {
		h.ref = h.rest[len(h.rest)-1]
		if key := h.pages.at(h.ref).key(); bytes.Compare(key, c.bounds.Start) >= 0 {
			h.key = key
		}
		return
	}
	h.ref = h.rest[0]
	if key := h.pages.at(h.ref).key(); bytes.Compare(key, c.bounds.End) < 0 {
		h.key = key
	}
}
