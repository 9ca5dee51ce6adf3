package lattice_test

import (
	"bytes"
	"context"
	"fmt"
	"hash/crc32"
	"slices"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/lattice-kv/lattice"
)

// A holder is a DB or a Tenant.
type holder interface {
	batcher
	Trees(context.Context) ([]string, error)
	DropTree(context.Context, string, ...lattice.WriteOption) error
	SetAlias(ctx context.Context, alias, tree string) error
	Aliases(context.Context) (map[string]string, error)
}

// furnish gives a holder one of everything that a backup must keep or leave out. Every name, key and
// value that it writes has the mark in it, and what it deletes has "gone" too.
func furnish(t *testing.T, o holder, mark string) {
	t.Helper()
	ctx, value := t.Context(), []byte(mark)
	tree := func(name string) *lattice.Tree {
		tree, err := o.Tree(mark + name)
		must(t, err)
		return tree
	}
	plain, typed, fed := tree("plain"), tree("typed"), tree("fed")

	set(t, tree("gone"), mark, mark)
	must(t, plain.SetMany(ctx, slices.Concat(numbered(mark, 30, 20, 1), numbered(mark+"gone", 30, 20, 2))))
	must(t, plain.Set(ctx, mark+"\x00\xff", nil))
	must(t, plain.Set(ctx, mark+"timed", value, lattice.TTL(100*time.Hour)))
	must(t, plain.Set(ctx, mark+"gone by itself", value, lattice.TTL(1)))
	must(t, plain.Delete(ctx, mark+"gone00000"))
	must(t, plain.DeleteRange(ctx, lattice.Range{Prefix: mark + "gone0", From: mark + "gone00001"}))
	must(t, errOf(plain.BulkAppendChunk(ctx, mark+"load", 0, numbered(mark+"chunk", 3, 5, 3))))
	must(t, errOf(o.SetManyAtomic(ctx, []lattice.Op{lattice.SetOp(mark, value).In(mark + "plain"), lattice.SetOp(mark, value).In(mark + "typed")})))
	must(t, plain.SetLimit(ctx, lattice.DimensionKeys, 100_000))
	must(t, plain.SetAdvisoryLimit(ctx, lattice.DimensionBytes, 1<<30))

	must(t, errOf(typed.Counter(mark+"counter").Add(ctx, 7, lattice.RequestID(mark+"request"))))
	must(t, typed.ORSet(mark+"set").Add(ctx, mark))
	must(t, typed.Map(mark+"map").Put(ctx, mark, value))
	must(t, typed.Register(mark+"register").Set(ctx, value))
	must(t, typed.MultiRegister(mark+"multi").Set(ctx, value))
	for _, key := range []string{mark + "deleted", mark + "replaced"} {
		must(t, typed.ORSet(key).Add(ctx, mark+"gone"))
		must(t, typed.Delete(ctx, key))
	}
	must(t, typed.ORSet(mark+"replaced").Add(ctx, mark))

	must(t, fed.SetDefaultTTL(ctx, 50*time.Hour))
	cursorOf(t, fed, mark+"behind")
	set(t, fed, mark, mark)
	cursorOf(t, fed, mark+"level")

	must(t, tree("empty").Create(ctx))
	must(t, o.SetAlias(ctx, mark+"alias", mark+"plain"))
	must(t, o.DropTree(ctx, mark+"gone"))
}

// furnished returns a store with trees of its own and of two tenants.
func furnished(t *testing.T) *lattice.DB {
	t.Helper()
	db := open(t, patient(small(vfs.NewMem())))
	must(t, db.TenantDefaults().SetLimit(t.Context(), lattice.DimensionTrees, 50))
	// One tenant's name begins with the other's, and the ids of the first's trees are on both sides of the rest.
	acme := tenantNamed(t, db, "acme")
	set(t, treeIn(t, acme, "first"), "key", "value")
	furnish(t, tenantNamed(t, db, "acme2"), "theirs-")
	furnish(t, db, "nobody's-")
	furnish(t, acme, "ours-")
	must(t, acme.SetLimit(t.Context(), lattice.DimensionBytes, 1<<31))
	must(t, tenantNamed(t, db, "acme2").Pause(t.Context()))
	return db
}

// inventory has a line for all that can be seen of a holder and that a restore keeps.
func inventory(t *testing.T, o holder) (lines []string) {
	t.Helper()
	note := func(facts ...any) { lines = append(lines, fmt.Sprintln(facts...)) }
	aliases, err := o.Aliases(t.Context())
	must(t, err)
	note(aliases)
	names, err := o.Trees(t.Context())
	must(t, err)
	for _, name := range names {
		tree, err := o.Tree(name)
		must(t, err)
		usage, err := tree.Usage(t.Context())
		must(t, err)
		var cursors []string
		for _, c := range tree.Status().Cursors {
			cursors = append(cursors, c.Name)
		}
		note(tree.Name(), limitsOf(tree), tree.DefaultTTL(), usage.Keys, usage.Bytes, slices.Sorted(slices.Values(cursors)))
		for e, err := range tree.Scan(t.Context(), lattice.Range{}) {
			must(t, err)
			note(brief(e.Key), e.Type, crc32.ChecksumIEEE(e.Value), e.TTL.Round(time.Hour), e.Version.Clock)
		}
	}

	switch o := o.(type) {
	case *lattice.Tenant:
		note(o.Name(), limitsOf(o), o.Paused())
	case *lattice.DB:
		note(limitsOf(o.TenantDefaults()))
		tenants, err := o.Tenants(t.Context())
		must(t, err)
		for _, name := range tenants {
			lines = append(lines, inventory(t, tenantNamed(t, o, name))...)
		}
	}
	return lines
}

func wantInventory(t *testing.T, o holder, want []string) {
	t.Helper()
	got := inventory(t, o)
	for i := range min(len(got), len(want)) {
		if got[i] != want[i] {
			t.Fatalf("line %d of the inventory is\n%swant\n%s", i, got[i], want[i])
		}
	}
	wantEqual(t, "the length of the inventory", len(got), len(want))
}

func backupOf(t *testing.T, of backer) []byte {
	t.Helper()
	var file bytes.Buffer
	must(t, of.Backup(t.Context(), &file))
	return file.Bytes()
}

// restored opens a new store that is made from a backup.
func restored(t *testing.T, file []byte) *lattice.DB {
	t.Helper()
	opts := small(vfs.NewMem())
	must(t, errOf(lattice.Restore(t.Context(), bytes.NewReader(file), storeDir, opts)))
	return open(t, opts)
}
