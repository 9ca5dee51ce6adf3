package lattice_test

import (
	"fmt"
	"maps"
	"slices"

	"github.com/lattice-kv/lattice"
)

// A follower is what the model knows of a cursor.
type follower struct {
	copy   contents          // its tree, as of its last commit
	unread []lattice.Version // of some of the batches since then
}

type cursorName struct{ tree, name string }

// followFeed opens a cursor, and requires that its feed turns its copy of the tree
// into the tree as it is now. It may commit part of the way.
func (m *model) followFeed() {
	id := cursorName{m.treeName(), oneOf(m, "x", "y")}
	commitAt := m.rng.IntN(oneOf(m, 4, 40))
	m.note(fmt.Sprintf("%q: Read from cursor %s, and commit batch %d or the last", id.tree, id.name, commitAt))
	c := cursorOf(m.t, treeOf(m.t, m.db, id.tree), id.name)
	if m.want[id.tree] == nil {
		m.want[id.tree] = map[string]lattice.Entry{}
	}
	f := m.followers[id]
	if f == nil {
		f = &follower{copy: contents{id.tree: maps.Clone(m.want[id.tree])}}
		m.followers[id] = f
	}

	batches, err := readFeed(m.t, c)
	must(m.t, err)
	got, unread := f.copy.clone(), f.unread
	for i, b := range batches {
		if i > 0 && b.Version.Compare(batches[i-1].Version) <= 0 {
			m.t.Fatalf("batch %v follows %v", b.Version, batches[i-1].Version)
		}
		if replay(got, id.tree, b); len(unread) > 0 && unread[0] == b.Version {
			unread = unread[1:]
		}
		if i == min(commitAt, len(batches)-1) {
			must(m.t, c.Commit(m.t.Context(), b))
			*f = follower{got.clone(), slices.Clone(unread)}
		}
	}
	if len(unread) > 0 {
		m.t.Fatalf("the feed lacks batch %v", unread[0])
	}
	must(m.t, contents{id.tree: m.want[id.tree]}.diff(got))
}

func replay(c contents, tree string, b lattice.Batch) {
	for _, m := range b.Mutations {
		switch m.Kind {
		case lattice.MutationSet:
			c[tree][m.Key] = lattice.Entry{Key: m.Key, Value: m.Value, Version: b.Version}
		case lattice.MutationDelete:
			deleteOne(tree, m.Key).apply(c)
		case lattice.MutationDeleteRange:
			deleteRange(tree, m.Range).apply(c)
		}
	}
}

// tellFollowers notes a write to a tree, and its version if that is known.
func (m *model) tellFollowers(tree string, version lattice.Version) {
	for id, f := range m.followers {
		if m.want[id.tree] == nil {
			delete(m.followers, id)
		} else if id.tree == tree && !version.IsZero() {
			f.unread = append(f.unread, version)
		}
	}
}

func (m *model) dropCursor() {
	id := cursorName{m.treeName(), oneOf(m, "x", "y")}
	m.note(fmt.Sprintf("%q: DropCursor(%s)", id.tree, id.name))
	must(m.t, treeOf(m.t, m.db, id.tree).DropCursor(m.t.Context(), id.name))
	delete(m.followers, id)
	if got := m.db.Status().Cursors; len(got) != len(m.followers) {
		m.t.Fatalf("the cursors are %+v, want %d", got, len(m.followers))
	}
}

// pipeline writes through a Writer, and may cut the power before it has finished.
// The tree must then have a prefix of the writes, and all that were said to be durable.
func (m *model) pipeline() {
	name, ctx := m.treeName(), m.t.Context()
	cut, percent, seed := m.rng.IntN(2) == 0, m.unsyncedPercent(), m.rng.Uint64()
	m.note(fmt.Sprintf("%q: a Writer, power cut %v", name, cut))
	w := treeOf(m.t, m.db, name).NewWriter()
	var writes []mutation
	for range 1 + m.rng.IntN(30) {
		if entries := m.entries(1 + m.rng.IntN(3)); m.rng.IntN(4) > 0 {
			must(m.t, errOf(w.SetMany(ctx, entries)))
			writes = append(writes, setMany(name, entries))
		} else {
			must(m.t, errOf(w.Delete(ctx, entries[0].Key)))
			writes = append(writes, deleteOne(name, entries[0].Key))
		}
	}
	if !cut {
		must(m.t, w.Flush(ctx))
	}
	durable, restarted := w.Durable(), m.machine
	if cut {
		restarted = m.machine.cutPower(percent, seed)
	}
	if must(m.t, w.Close(ctx)); cut {
		m.startOn(restarted)
	}

	got, err := dump(ctx, m.db)
	must(m.t, err)
	landed := 0
	for ; landed < int(durable) || m.want.diff(got) != nil; landed++ {
		if landed == len(writes) {
			m.t.Fatalf("no prefix of the writes explains the tree: %v", m.want.diff(got))
		}
		writes[landed].apply(m.want)
	}
	m.want = got // with the versions, which depend on how the writes were grouped
	for _, rest := range writes[landed:] {
		m.write(rest) // The rest of the run stays a function of the seed.
	}
}
