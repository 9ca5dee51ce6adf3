package store

import (
	"slices"
	"sync"

	"github.com/lattice-kv/lattice/internal/table"
)

// maxIdleClones bounds the blocks that a snapshot keeps out of the cache's reach.
const maxIdleClones = 4

// clones lends readers of the tables as they once were. One that has been used before
// has its tables open, which is most of the cost of a get.
type clones struct {
	mu       sync.Mutex
	original *table.Reader // never read
	idle     []*table.Reader
}

// take returns a reader, to be put back or closed.
func (c *clones) take() (*table.Reader, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	last := len(c.idle) - 1
	if last < 0 {
		return c.original.Clone()
	}
	r := c.idle[last]
	c.idle = slices.Delete(c.idle, last, last+1)
	return r, nil
}

func (c *clones) put(r *table.Reader) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if r.Spent() || len(c.idle) == maxIdleClones {
		r.Close()
	} else {
		c.idle = append(c.idle, r)
	}
}

func (c *clones) closeIdle() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, r := range c.idle {
		r.Close()
	}
	c.idle = nil
}

func (c *clones) close() {
	c.closeIdle()
	c.original.Close()
}
