package lattice_test

import (
	"bytes"
	"context"
	"io"
	"testing"

	"github.com/lattice-kv/lattice"
)

type backer interface {
	Backup(context.Context, io.Writer) error
}

func TestRestoredStoreEqualsItsSource(t *testing.T) {
	t.Parallel()
	db := furnished(t)
	// Enough for several tables, with some of it still in memory.
	for i, valueBytes := range []int{100, 5 * kib, 100, 40 * kib} {
		must(t, treeOf(t, db, "bulk").SetMany(t.Context(), numbered(string(rune('a'+i)), 400*kib/valueBytes, valueBytes, 1)))
	}
	must(t, treeOf(t, db, "bulk").Set(t.Context(), string(noise(1, lattice.MaxKeySize)), noise(2, lattice.MaxValueSize)))
	want := inventory(t, db)

	second := restored(t, backupOf(t, db))
	wantInventory(t, second, want)
	wantInventory(t, restored(t, backupOf(t, second)), want)
}

func TestTenantsBackupHoldsAllOfItAndNothingElse(t *testing.T) {
	t.Parallel()
	acme := tenantNamed(t, furnished(t), "acme")
	file := backupOf(t, acme)
	for _, text := range []string{"acme2", "theirs-", "nobody's-", "gone"} {
		if bytes.Contains(file, []byte(text)) {
			t.Errorf("the backup has %q", text)
		}
	}
	db := restored(t, file)
	wantInventory(t, tenantNamed(t, db, "acme"), inventory(t, acme))
	wantListed(t, db.Tenants, "[acme]")
	wantListed(t, db.Trees, "[]")
	wantEqual(t, "the limits of new tenants", limitsOf(db.TenantDefaults()), "")
}
