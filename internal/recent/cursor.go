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
	bounds     Bounds
	tombstones []Tombstones // of each layer
	heads      []head       // newest first
	err        error
	warmed     byte
}

// A head is a place in one run. At the end of it, it is the zero value.
type head struct {
	layer  int
	newest ref
	rest   []ref // what is left, the current record included
	record record
	key    []byte

	// The records are in the arena's pages, or else in a spill of it.
	arena *Arena
	pages pages
	spill *Spill
}

// Reset points the cursor before the first record within bounds. The layers
// come newest first.
func (c *Cursor) Reset(bounds Bounds, layers ...Sorted) {
	runs := 0
	for _, layer := range layers {
		runs += len(layer.runs)
	}
	*c = Cursor{bounds: bounds, tombstones: make([]Tombstones, len(layers)), heads: make([]head, 0, runs)}
	for i, layer := range layers {
		c.tombstones[i] = layer.tombstones
		for _, r := range slices.Backward(layer.runs) {
			c.enter(head{layer: i, newest: r.newest, rest: r.sorted, arena: layer.arena, pages: layer.arena.heap.pages()})
		}
	}
}

// Fork returns a cursor over the same records, within narrower bounds. The cursor
// itself must face forward, and never have moved.
func (c *Cursor) Fork(bounds Bounds) Cursor {
	fork := Cursor{bounds: bounds, tombstones: slices.Clone(c.tombstones), heads: make([]head, 0, len(c.heads)), err: c.err}
	for _, h := range c.heads {
		fork.enter(h)
	}
	return fork
}

// Get is Snapshot.Get by binary search, for a cursor that could be forked.
func (c *Cursor) Get(key []byte) (value []byte, known bool, err error) {
	fork := Cursor{bounds: Bounds{Start: key, End: append(slices.Clip(key), 0)}, tombstones: c.tombstones, err: c.err}
	for _, h := range c.heads {
		if h.spill == nil || h.spill.mayHave(key) {
			fork.enter(h)
		}
	}
	if found, value := fork.Next(); found != nil {
		return value, true, fork.err
	}
	_, known = c.Covering(key)
	return nil, known, fork.err
}

// enter adds a head at the first record of its run within bounds, if there is one.
func (c *Cursor) enter(h head) {
	entry := c.bounds.Start
	if c.bounds.Reverse {
		entry = c.bounds.End
	}
	if c.seek(&h, entry); h.key != nil {
		c.heads = append(c.heads, h)
	}
}

// Covering returns a tombstone that hides a key of the data below all the layers.
func (c *Cursor) Covering(key []byte) (Tombstone, bool) {
	for _, layer := range c.tombstones {
		if layer.Empty() {
			continue
		}
		if t, ok := layer.Covering(key); ok {
			return t, true
		}
	}
	return Tombstone{}, false
}

// Shed lets go of each set of tombstones that has few within the cursor's bounds.
func (c *Cursor) Shed() {
	for i, layer := range c.tombstones {
		c.tombstones[i] = layer.within(c.bounds.Start, c.bounds.End)
	}
}

// AppendArenas appends those whose memory the cursor holds, unless they are there already.
func (c *Cursor) AppendArenas(arenas []*Arena) []*Arena {
	for _, h := range c.heads {
		if h.arena != nil && !slices.Contains(arenas, h.arena) {
			arenas = append(arenas, h.arena)
		}
	}
	return arenas
}

// TurnTo has the cursor let go of an arena, and read on from a spill of it.
func (c *Cursor) TurnTo(arena *Arena, spill *Spill) {
	for i := range c.heads {
		if h := &c.heads[i]; h.arena == arena {
			h.arena, h.pages, h.spill = nil, nil, spill
			h.record = slices.Clone(h.record[:h.record.size()])
			h.key = h.record.key()
		}
	}
}

// Err returns the failure to read a spill, after which Next is not to be trusted.
func (c *Cursor) Err() error { return c.err }

// Left returns at least the number of records that the cursor has yet to yield.
func (c *Cursor) Left() (n int) {
	for i := range c.heads {
		n += len(c.heads[i].rest)
	}
	return n
}

// Next returns a stored key and value, which must not be changed. The value of
// a delete is empty. At the end the key is nil.
func (c *Cursor) Next() (key, value []byte) {
	for c.err == nil {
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
			break
		}
		if !c.skipDeleted(first) {
			key, value = first.key, first.record.value()
			c.step(first)
			return key, value
		}
	}
	return nil, nil
}

// skipDeleted moves a head on if a tombstone covers its record.
func (c *Cursor) skipDeleted(h *head) bool {
	for i, layer := range c.tombstones[:h.layer+1] {
		if layer.Empty() {
			continue
		}
		// A tombstone older than the run's newest record was applied in sorting it.
		if t, ok := layer.Covering(h.key); ok && (i < h.layer || h.newest <= t.covers) {
			c.seek(h, c.bounds.Exit(t))
			return true
		}
	}
	return false
}

// seek drops what comes before a bound, in the direction of travel.
func (c *Cursor) seek(h *head, bound []byte) {
	n := sort.Search(len(h.rest), func(i int) bool { return bytes.Compare(c.read(h, h.rest[i]).key(), bound) >= 0 })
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
	var next []ref
	if c.bounds.Reverse {
		h.rest, next = h.rest[:n], h.rest[max(n-ahead, 0):n]
	} else {
		h.rest, next = h.rest[1:], h.rest[1:][:min(ahead, n)]
	}
	if n%ahead == 0 && h.spill == nil {
		c.warmed += h.pages.warm(next)
	}
	c.load(h)
}

func (c *Cursor) load(h *head) {
	within := false
	if n := len(h.rest); n > 0 && c.bounds.Reverse {
		h.record = c.read(h, h.rest[n-1])
		within = bytes.Compare(h.record.key(), c.bounds.Start) >= 0
	} else if n > 0 {
		h.record = c.read(h, h.rest[0])
		within = bytes.Compare(h.record.key(), c.bounds.End) < 0
	}
	if within {
		h.key = h.record.key()
	} else {
		*h = head{}
	}
}

func (c *Cursor) read(h *head, r ref) record {
	if h.spill == nil {
		return h.pages.at(r)
	}
	rec, err := h.spill.read(r)
	if err != nil {
		c.err = err
		return make(record, recordHeaderSize)
	}
	return rec
}
