package service

import "sync"

// cacheSize is how many items a cache has before it starts again.
const cacheSize = 1024

// A cache keeps what is cheap to keep and dear to make, by name. The zero value is empty.
type cache[V any] struct {
	mu     sync.RWMutex
	byName map[string]V
}

func (c *cache[V]) get(name string, create func(string) (V, error)) (v V, err error) {
	c.mu.RLock()
	v, ok := c.byName[name]
	if c.mu.RUnlock(); ok {
		return v, nil
	}
	if v, err = create(name); err != nil {
		return v, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.byName) == cacheSize || c.byName == nil {
		c.byName = make(map[string]V)
	}
	c.byName[name] = v
	return v, nil
}
