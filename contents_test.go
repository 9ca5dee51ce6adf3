package lattice_test

import (
	"bytes"
	"context"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/lattice-kv/lattice"
)

// contents is what a store holds, by tree and key. As an expectation, an entry
// with a zero version matches any version.
type contents map[string]map[string]lattice.Entry

func (c contents) clone() contents {
	clone := make(contents, len(c))
	for name, tree := range c {
		clone[name] = maps.Clone(tree)
	}
	return clone
}

// scan returns what Scan should.
func (c contents) scan(tree string, r lattice.Range) []lattice.Entry {
	var entries []lattice.Entry
	for key, e := range c[tree] {
		if inRange(key, r) {
			entries = append(entries, e)
		}
	}
	slices.SortFunc(entries, func(a, b lattice.Entry) int { return strings.Compare(a.Key, b.Key) })
	if r.Reverse {
		slices.Reverse(entries)
	}
	return entries
}

func inRange(key string, r lattice.Range) bool {
	return strings.HasPrefix(key, r.Prefix) && key >= r.From && (r.To == "" || key < r.To)
}

// diff describes the first way in which got is not c.
func (c contents) diff(got contents) error {
	gotNames, wantNames := slices.Sorted(maps.Keys(got)), slices.Sorted(maps.Keys(c))
	if !slices.Equal(gotNames, wantNames) {
		return fmt.Errorf("got trees %q, want %q", gotNames, wantNames)
	}
	for _, name := range wantNames {
		if err := diffEntries(got.scan(name, lattice.Range{}), c.scan(name, lattice.Range{})); err != nil {
			return fmt.Errorf("tree %q: %w", name, err)
		}
	}
	return nil
}

func diffEntries(got, want []lattice.Entry) error {
	for i := range max(len(got), len(want)) {
		switch {
		case i == len(got):
			return fmt.Errorf("got %d entries, want %d; the first missing is %s", len(got), len(want), brief(want[i].Key))
		case i == len(want):
			return fmt.Errorf("got %d entries, want %d; the first extra is %s", len(got), len(want), brief(got[i].Key))
		}
		if err := diffEntry(got[i], want[i]); err != nil {
			return fmt.Errorf("entry %d: %w", i, err)
		}
	}
	return nil
}

func diffEntry(got, want lattice.Entry) error {
	switch {
	case got.Key != want.Key:
		return fmt.Errorf("got key %s, want %s", brief(got.Key), brief(want.Key))
	case !bytes.Equal(got.Value, want.Value):
		return fmt.Errorf("key %s: got value %s, want %s", brief(got.Key), brief(string(got.Value)), brief(string(want.Value)))
	case !want.Version.IsZero() && got.Version != want.Version:
		return fmt.Errorf("key %s: got version %v, want %v", brief(got.Key), got.Version, want.Version)
	}
	return nil
}

func collect(scan iter.Seq2[lattice.Entry, error]) ([]lattice.Entry, error) {
	var entries []lattice.Entry
	for e, err := range scan {
		if err != nil {
			return entries, err
		}
		entries = append(entries, e)
	}
	return entries, nil
}

// dump reads all of a store.
func dump(ctx context.Context, db *lattice.DB) (contents, error) {
	names, err := db.Trees(ctx)
	if err != nil {
		return nil, err
	}
	c := make(contents)
	for _, name := range names {
		tree, err := db.Tree(name)
		if err != nil {
			return nil, err
		}
		entries, err := collect(tree.Scan(ctx, lattice.Range{}))
		if err != nil {
			return nil, err
		}
		c[name] = make(map[string]lattice.Entry, len(entries))
		for i, e := range entries {
			if i > 0 && entries[i-1].Key >= e.Key {
				return nil, fmt.Errorf("a scan of %q gave %s after %s", name, brief(e.Key), brief(entries[i-1].Key))
			}
			c[name][e.Key] = e
		}
	}
	return c, nil
}

func wantContents(t *testing.T, db *lattice.DB, want contents) {
	t.Helper()
	got, err := dump(t.Context(), db)
	must(t, err)
	must(t, want.diff(got))
}

// A mutation is one write, as made on a store and as it should change the
// store's contents.
type mutation struct {
	what  string
	tree  string
	call  func(context.Context, *lattice.DB, *lattice.Tree) error
	apply func(contents)
}

func (m mutation) run(ctx context.Context, db *lattice.DB) error {
	tree, err := db.Tree(m.tree)
	if err == nil {
		err = m.call(ctx, db, tree)
	}
	if err != nil {
		return fmt.Errorf("%v: %w", m, err)
	}
	return nil
}

func (m mutation) String() string { return fmt.Sprintf("%q: %s", m.tree, m.what) }

// write makes mutations on both a store and the contents expected of it.
func (c contents) write(t *testing.T, db *lattice.DB, mutations ...mutation) {
	t.Helper()
	for _, m := range mutations {
		must(t, m.run(t.Context(), db))
		m.apply(c)
	}
}

func setOne(tree, key string, value []byte) mutation {
	m := setMany(tree, []lattice.Entry{{Key: key, Value: value}})
	m.what = fmt.Sprintf("Set(%s, %d bytes)", brief(key), len(value))
	m.call = func(ctx context.Context, _ *lattice.DB, t *lattice.Tree) error { return t.Set(ctx, key, value) }
	return m
}

func setMany(tree string, entries []lattice.Entry) mutation {
	return mutation{
		what: fmt.Sprintf("SetMany(%d entries, the first %s)", len(entries), brief(entries[0].Key)),
		tree: tree,
		call: func(ctx context.Context, _ *lattice.DB, t *lattice.Tree) error { return t.SetMany(ctx, entries) },
		apply: func(c contents) {
			if c[tree] == nil {
				c[tree] = make(map[string]lattice.Entry)
			}
			for _, e := range entries {
				c[tree][e.Key] = lattice.Entry{Key: e.Key, Value: e.Value}
			}
		},
	}
}

func deleteOne(tree, key string) mutation {
	return mutation{
		what:  fmt.Sprintf("Delete(%s)", brief(key)),
		tree:  tree,
		call:  func(ctx context.Context, _ *lattice.DB, t *lattice.Tree) error { return t.Delete(ctx, key) },
		apply: func(c contents) { delete(c[tree], key) },
	}
}

func deleteRange(tree string, r lattice.Range) mutation {
	return mutation{
		what: fmt.Sprintf("DeleteRange(%s)", briefRange(r)),
		tree: tree,
		call: func(ctx context.Context, _ *lattice.DB, t *lattice.Tree) error { return t.DeleteRange(ctx, r) },
		apply: func(c contents) {
			maps.DeleteFunc(c[tree], func(key string, _ lattice.Entry) bool { return inRange(key, r) })
		},
	}
}

func dropTree(tree string) mutation {
	return mutation{
		what:  "DropTree",
		tree:  tree,
		call:  func(ctx context.Context, db *lattice.DB, _ *lattice.Tree) error { return db.DropTree(ctx, tree) },
		apply: func(c contents) { delete(c, tree) },
	}
}

func briefRange(r lattice.Range) string {
	return fmt.Sprintf("prefix %s, from %s, to %s, reverse %v", brief(r.Prefix), brief(r.From), brief(r.To), r.Reverse)
}
