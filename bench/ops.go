package main

import (
	"fmt"

	"github.com/lattice-kv/lattice"
)

// freshIndex returns an index that no other step of any of the callers gets.
func (c *caller) freshIndex(callers int) int64 { return c.steps*int64(callers) + int64(c.id) }

// set writes entry i.
func (g *generator) set(e engine, i int64) error { return e.Set(g.key(i), g.value(i)) }

func (g *generator) entry(i int64) lattice.Entry {
	return lattice.Entry{Key: g.key(i), Value: g.value(i)}
}

// setMany writes len(batch) entries from index first on, using batch as its buffer.
func (g *generator) setMany(e engine, first int64, batch []lattice.Entry) error {
	for i := range batch {
		batch[i] = g.entry(first + int64(i))
	}
	return e.SetMany(batch)
}

// get reads entry i, which must exist.
func (g *generator) get(e engine, i int64) error {
	key := g.key(i)
	value, err := e.Get(key)
	if err != nil {
		return fmt.Errorf("get %q: %w", key, err)
	}
	if len(value) != g.shape.ValueBytes {
		return fmt.Errorf("get %q: %d bytes, want %d", key, len(value), g.shape.ValueBytes)
	}
	return nil
}

// scan reads up to limit entries from key from on and returns how many there
// were. The first must have the key want.
func (c *caller) scan(e engine, from, want string, limit int) (int, error) {
	s := scanCheck{want: want, valueBytes: c.shape.ValueBytes, limit: limit}
	if err := e.Scan(from, &s); err != nil {
		return 0, fmt.Errorf("scan from %q: %w", from, err)
	}
	if s.err != nil {
		return 0, fmt.Errorf("scan from %q: %w", from, s.err)
	}
	if s.seen == 0 {
		return 0, fmt.Errorf("scan from %q: no entries, want %q first", from, want)
	}
	c.touched += s.touched
	return s.seen, nil
}

// scanFrom scans from entry i, which must exist.
func (c *caller) scanFrom(e engine, i int64, limit int) (int, error) {
	key := c.key(i)
	return c.scan(e, key, key, limit)
}

// scanCheck is the visitor that checks and touches each entry of a scan.
type scanCheck struct {
	want              string
	valueBytes, limit int

	seen    int
	touched byte
	err     error
}

func (s *scanCheck) visit(key string, value []byte) bool {
	switch {
	case s.seen == 0 && key != s.want:
		s.err = fmt.Errorf("first key is %q, want %q", key, s.want)
	case len(value) != s.valueBytes:
		s.err = fmt.Errorf("%q has %d bytes, want %d", key, len(value), s.valueBytes)
	default:
		s.touched += key[len(key)-1] + touch(value)
		s.seen++
	}
	return s.err == nil && s.seen < s.limit
}

// touch reads a byte from each cache line of value. It is the least that a
// caller who uses the value pays, whether the value was copied or lent.
func touch(value []byte) (sum byte) {
	const cacheLine = 64
	for i := 0; i < len(value); i += cacheLine {
		sum += value[i]
	}
	return sum
}
