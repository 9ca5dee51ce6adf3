package lattice_test

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/lattice-kv/lattice"
)

// A heldSnapshot is a snapshot, and what it must go on reading as.
type heldSnapshot struct {
	*lattice.Snapshot
	db   *lattice.DB
	step int
	want contents
}

func (m *model) takeSnapshot() {
	if len(m.snapshots) == 4 {
		m.snapshots[0].Close()
		m.snapshots = m.snapshots[1:]
	}
	m.note(fmt.Sprint("Snapshot ", len(m.history)))
	s, err := m.db.Snapshot(m.t.Context())
	must(m.t, err)
	m.snapshots = append(m.snapshots, heldSnapshot{s, m.db, len(m.history) - 1, m.want.clone()})
}

// readSnapshot reads a snapshot in every way, often after enough writes to retire its arenas.
func (m *model) readSnapshot() {
	m.snapshots = slices.DeleteFunc(m.snapshots, func(s heldSnapshot) bool {
		if s.db != m.db {
			wantError(m.t, "a snapshot of a closed store", errOf(s.Tree("a")), lattice.ErrClosed)
		}
		return s.db != m.db
	})
	if len(m.snapshots) == 0 {
		m.takeSnapshot()
	}
	for range oneOf(m, 0, 0, 0, 1, 2) {
		m.write(m.mutation())
	}
	if m.rng.IntN(12) == 0 {
		for range 3 {
			m.write(setMany(m.treeName(), m.largeBatch()))
		}
	}
	ctx, s, name := m.t.Context(), oneOf(m, m.snapshots...), m.treeName()
	r := oneOf(m, m.keyRange(), lattice.Range{}, lattice.Range{Reverse: true})
	m.note(fmt.Sprintf("%q: read %s in snapshot %d", name, briefRange(r), s.step))
	tree, err := s.Tree(name)
	must(m.t, err)

	want := s.want.scan(name, r)
	got, err := collect(tree.Scan(ctx, r))
	must(m.t, errors.Join(err, diffEntries(got, want)))
	got, err = collectPages(ctx, tree, r, m.rng.IntN(2+len(want)))
	must(m.t, errors.Join(err, diffEntries(got, want)))

	keys, values := []string{m.key(), m.likelyKey(name), m.likelyKey(name)}, map[string][]byte{}
	if len(want) > 0 {
		keys = append(keys, oneOf(m, want...).Key)
	}
	for _, key := range keys {
		got, err := tree.GetEntry(ctx, key)
		if want, ok := s.want[name][key]; ok {
			must(m.t, errors.Join(err, diffEntry(got, want)))
			values[key] = want.Value
		} else {
			wantError(m.t, "GetEntry of "+brief(key), err, lattice.ErrNotFound)
		}
	}
	if got, err := tree.GetMany(ctx, keys); err != nil || !maps.EqualFunc(got, values, bytes.Equal) {
		m.t.Fatalf("GetMany(%q) gave %d entries and %v, want %d", keys, len(got), err, len(values))
	}
}
