package backup

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/lattice-kv/lattice/crdt"
	"github.com/lattice-kv/lattice/internal/batch"
	"github.com/lattice-kv/lattice/internal/commit"
	"github.com/lattice-kv/lattice/internal/feed"
	"github.com/lattice-kv/lattice/internal/mergeable"
	"github.com/lattice-kv/lattice/internal/valid"
)

// A checker counts pairs, and sees that they have the shapes which a store takes on trust. A checksum
// says only that a file is as somebody wrote it.
type checker struct {
	found Summary
	last  []byte         // the key of the last frame's last pair
	ids   []batch.TreeID // in the catalog
}

func (c *checker) begin(h Header) bool {
	c.found.Header = h
	return h.Stamp.Time > 0 && (h.Tenant == "" || valid.TenantName(h.Tenant) == nil)
}

func (c *checker) check(run []byte) error {
	last := c.last
	for len(run) > 0 {
		key, stored, rest := cutPair(run)
		switch {
		case len(key) < batch.PrefixSize || !batch.WellFormed(stored):
			return errors.New("a pair is malformed")
		case bytes.Compare(key, last) <= 0:
			return errors.New("its keys are out of order")
		case !c.take(key, stored):
			return fmt.Errorf("no store has a pair like that of key %.100q", key)
		}
		last, run = key, rest
	}
	c.last = append(c.last[:0], last...)
	return nil
}

func (c *checker) take(key, stored []byte) bool {
	tree, typ := batch.TreeOf(key), batch.TypeOf(stored)
	_, _, value := batch.ParseValue(stored)
	if !c.listed(tree) {
		return typ == crdt.Bytes && c.takeReserved(tree, key[batch.PrefixSize:], value)
	}
	if typ != crdt.Bytes && !mergeable.IsHead(value) {
		return false
	}
	c.found.Entries++
	c.found.Bytes += int64(batch.FootprintOf(key, stored).Bytes)
	return true
}

func (c *checker) listed(tree batch.TreeID) bool { return tree != 0 && int64(tree) <= c.found.Trees }

func (c *checker) takeReserved(tree batch.TreeID, key, value []byte) bool {
	ofListed := len(key) >= batch.PrefixSize && c.listed(batch.TreeOf(key))
	switch tree {
	case batch.Catalog:
		if len(value) != batch.PrefixSize || len(key) == 0 || !utf8.Valid(key) {
			return false
		}
		c.ids, c.found.Trees = append(c.ids, batch.TreeOf(value)), c.found.Trees+1
		return c.found.Tenant == "" || c.found.Tenant == commit.TenantOf(string(key))
	case batch.Fields:
		return ofListed && len(key) >= mergeable.OwnerKeySize
	case batch.Requests:
		return commit.IsRequest(key, value)
	case batch.Settings:
		return commit.IsSetting(key, value)
	case batch.Cursors:
		return ofListed && feed.IsDetached(key, value)
	}
	return false
}

func (c *checker) end() error {
	slices.Sort(c.ids)
	for i, id := range c.ids {
		if int(id) != i+1 {
			return errors.New("its trees are not numbered from 1")
		}
	}
	return nil
}
