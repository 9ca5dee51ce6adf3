package main

import (
	"context"
	"errors"
	"time"

	"github.com/lattice-kv/lattice"
)

// measureStalls watches a quiet tree while a large one is given its first cap, and
// then while all of that one is deleted.
func measureStalls(c *child, s *quotaStore) error {
	ctx, keys := context.Background(), c.Scale.CountedKeys
	quiet, err := s.db.Tree("quiet")
	if err != nil {
		return err
	}
	if err := errors.Join(quiet.Create(ctx), c.preload(keys)); err != nil {
		return err
	}
	watch := func(during spell, name string, call func() error, keysAfter int64) error {
		return c.watchQuiet(quiet, during, c.Scale.Read, func() ([]string, error) {
			start := time.Now()
			if err := call(); err != nil {
				return nil, err
			}
			took := time.Since(start)
			counting, err := checkUsage(s.tree, keysAfter)
			return []string{tookNote(name, took), tookNote("Usage", counting)}, err
		})
	}
	return errors.Join(
		c.watchQuiet(quiet, alone, c.Scale.Set, undisturbed),
		watch(duringSetLimit, "SetLimit", func() error { return s.tree.SetLimit(ctx, lattice.DimensionKeys, 2*keys) }, keys),
		// The range holds every key. But it is not the whole tree, which would need no count.
		watch(duringDelete, "DeleteRange", func() error { return s.tree.DeleteRange(ctx, lattice.Range{From: "\x00"}) }, 0))
}

func tookNote(what string, d time.Duration) string {
	return what + " took " + formatValue(milliseconds(d)) + " ms"
}
