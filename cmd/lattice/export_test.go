package main

import (
	"context"
	"errors"
	"iter"
	"slices"
	"testing"

	"github.com/lattice-kv/lattice"
	"github.com/lattice-kv/lattice/client"
)

// A brokenScanner loses its connection after so many entries of each scan.
type brokenScanner struct {
	scanner
	after int
}

func (b brokenScanner) Scan(ctx context.Context, r lattice.Range) iter.Seq2[lattice.Entry, error] {
	return func(yield func(lattice.Entry, error) bool) {
		left := b.after
		for e, err := range b.scanner.Scan(ctx, r) {
			if left--; left < 0 {
				e, err = lattice.Entry{}, client.ErrUnreachable
			}
			if !yield(e, err) || err != nil {
				return
			}
		}
	}
}

func TestAnExportOutlastsItsConnections(t *testing.T) {
	t.Parallel()
	db, err := lattice.Open(t.TempDir(), nil)
	check(t, err)
	defer func() { check(t, db.Close()) }()
	tree, err := db.Tree("t")
	check(t, err)
	keys := []string{"", "a", "a\x00", "b", "c"}
	for _, key := range keys {
		check(t, tree.Set(t.Context(), key, nil))
	}
	for after, want := range [][]string{nil, keys[:1], keys, keys} {
		var got []string
		var ended error
		for e, err := range scanThrough(t.Context(), brokenScanner{tree, after}, lattice.Range{}) {
			if ended = err; err == nil {
				got = append(got, e.Key)
			}
		}
		if !slices.Equal(got, want) || errors.Is(ended, client.ErrUnreachable) != (len(want) < len(keys)) {
			t.Errorf("broken after every %d: got %q, %v", after, got, ended)
		}
	}
}
