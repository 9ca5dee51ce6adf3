package lattice_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/lattice-kv/lattice"
	"github.com/lattice-kv/lattice/latticetest"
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
	must(t, treeOf(t, db, "bulk").Set(t.Context(), string(noise(1, lattice.MaxKeySize)), noise(2, effort(lattice.MaxValueSize, mib))))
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

func TestBackupOfNothing(t *testing.T) {
	t.Parallel()
	db := open(t, small(vfs.NewMem()))
	var file bytes.Buffer
	wantError(t, "a backup of a misspelt tenant", tenantNamed(t, db, "amce").Backup(t.Context(), &file), lattice.ErrNotFound)
	wantEqual(t, "the bytes that it wrote", file.Len(), 0)

	db = restored(t, backupOf(t, db))
	wantListed(t, db.Trees, "[]")
	set(t, treeOf(t, db, "a"), "key", "value")
}

func TestBackupSummaryAgreesWithUsage(t *testing.T) {
	onStage(t, nil, func(s *stage) {
		acme := tenantNamed(s.T, s.db, "acme")
		furnish(s.T, acme, "")
		s.pass(time.Second)
		file, usage := backupOf(s.T, acme), usageOf(s.T, acme)
		got, err := lattice.VerifyBackup(s.Context(), bytes.NewReader(file))
		must(s.T, err)
		wantEqual(s.T, "the summary", got, lattice.BackupSummary{
			Tenant: "acme", Taken: time.Now().UTC(), Trees: usage.Trees, Entries: usage.Keys, Bytes: usage.Bytes, FileBytes: int64(len(file)),
		})
	})
}

func TestTenantsBackupIsPacedByItsRate(t *testing.T) {
	onStage(t, nil, func(s *stage) {
		acme := tenantNamed(s.T, s.db, "acme")
		must(s.T, treeIn(s.T, acme, "a").SetMany(s.Context(), numbered("k", 9*lattice.PageEntries+1, 1, 0)))
		must(s.T, acme.SetLimit(s.Context(), opsRate, 2))
		timeOf := func(of backer) time.Duration {
			began := time.Now()
			backupOf(s.T, of)
			return time.Since(began)
		}
		wantEqual(s.T, "the time that the store's backup takes", timeOf(s.db), 0)
		// Two of the ten pages are the burst.
		wantEqual(s.T, "the time that the tenant's takes", timeOf(acme).Round(time.Second), 4*time.Second)
		wantError(s.T, "a backup in a hurry", acme.Backup(s.within(time.Second), io.Discard), context.DeadlineExceeded)
		must(s.T, acme.SetLimit(s.Context(), opsRate, 0))
		wantError(s.T, "a backup at a rate of zero", acme.Backup(s.Context(), io.Discard), lattice.ErrQuotaExceeded)
		wantEqual(s.T, "open snapshots", s.db.Stats().Snapshots, 0)
	})
}

// An interlude is a file that runs some code once, in the middle of the write that takes it past a size.
type interlude struct {
	bytes.Buffer
	at   int
	play func() error
}

func (w *interlude) Write(p []byte) (int, error) {
	if w.Len() <= w.at && w.Len()+len(p) > w.at {
		if err := w.play(); err != nil {
			return 0, err
		}
	}
	return w.Buffer.Write(p)
}

func TestStalledBackupHoldsUpNoWriterAndKeepsItsMoment(t *testing.T) {
	onStage(t, nil, func(s *stage) {
		must(s.T, s.tree.SetMany(s.Context(), numbered("k", 3000, 10, 1)))
		s.retireArenas()
		must(s.T, s.tree.SetMany(s.Context(), numbered("k0", 2000, 10, 2)))
		furnish(s.T, s.db, "later-")
		s.pass(time.Second)
		want := inventory(s.T, s.db)

		file := &interlude{at: kib, play: func() error {
			for round := range uint64(3 * lattice.MinMemoryBudget / (256 * kib)) {
				must(s.T, s.tree.SetMany(s.Context(), numbered("k", 256, kib, round)))
				s.pass(time.Second)
			}
			must(s.T, s.tree.DeleteRange(s.Context(), lattice.Range{}))
			must(s.T, s.db.DropTree(s.Context(), "later-typed"))
			must(s.T, s.db.DropAlias(s.Context(), "later-alias"))
			must(s.T, s.db.Compact(s.Context()))
			s.pass(15 * time.Minute) // An idle snapshot would have ended.
			return nil
		}}
		must(s.T, s.db.Backup(s.Context(), file))
		wantAbsent(s.T, s.tree, "k00000")
		wantInventory(s.T, restored(s.T, file.Bytes()), want)
	})
}

func TestBackupRescuesAStoreWhoseLogHangsOrFails(t *testing.T) {
	t.Parallel()
	for _, breakLog := range []func(*latticetest.Disk) *latticetest.Fault{
		func(d *latticetest.Disk) *latticetest.Fault { return d.Hang(latticetest.OpSync, "log/*") },
		func(d *latticetest.Disk) *latticetest.Fault { return d.Fail(errDisk, latticetest.OpSync, "log/*") },
	} {
		disk := newDisk()
		opts := patient(small(disk))
		db := open(t, opts)
		set(t, treeOf(t, db, "a"), "acknowledged", "value")
		want := inventory(t, db)
		db = reopen(t, db, opts) // The next sync is then that of a write.

		fault := breakLog(disk)
		t.Cleanup(fault.Heal)
		stuck := start(setter(t.Context(), treeOf(t, db, "a"), "stuck", "value"))
		await(t, "a write to reach its sync", fault.Hit())
		wantInventory(t, restored(t, backupOf(t, db)), want)
		fault.Heal()
		_ = await(t, "the write to end", stuck) // Its outcome may be unknown.
	}
}

func TestTransfersKeepTheirSumInEveryBackup(t *testing.T) {
	t.Parallel()
	db := open(t, patient(small(vfs.NewMem())))
	from, to := treeOf(t, db, "from"), treeOf(t, db, "to")
	set(t, from, "balance", "1000")
	set(t, to, "balance", "0")
	must(t, treeOf(t, db, "from").SetMany(t.Context(), numbered("filler", 2*lattice.PageEntries, 1, 0)))
	moved := start(func() (err error) {
		for i := 0; i < effort(300, 50) && err == nil; i++ {
			err = moveOne(t.Context(), db, from, to, noise(1, 16*kib))
		}
		return err
	})
	for more := true; more; {
		more = len(moved) == 0
		copied, sum := restored(t, backupOf(t, db)), 0
		for _, name := range []string{"from", "to"} {
			value, err := treeOf(t, copied, name).Get(t.Context(), "balance")
			must(t, err)
			n, _ := strconv.Atoi(string(value)) // The sum would show it.
			sum += n
		}
		wantEqual(t, "the sum", sum, 1000)
		must(t, copied.Close())
	}
	must(t, <-moved)
}

func TestInterruptedBackupSaysWhyAndCannotBeRestored(t *testing.T) {
	t.Parallel()
	for want, interrupt := range map[error]func(*lattice.DB, context.CancelFunc) error{
		errDisk:                    func(*lattice.DB, context.CancelFunc) error { return errDisk },
		context.Canceled:           func(_ *lattice.DB, cancel context.CancelFunc) error { cancel(); return nil },
		lattice.ErrClosed:          func(db *lattice.DB, _ context.CancelFunc) error { return db.Close() },
		lattice.ErrSnapshotExpired: func(db *lattice.DB, _ context.CancelFunc) error { return db.DropTenant(t.Context(), "acme") },
	} {
		db := open(t, small(vfs.NewMem()))
		acme := tenantNamed(t, db, "acme")
		must(t, treeIn(t, acme, "a").SetMany(t.Context(), numbered("k", 3*lattice.PageEntries, 1, 0)))
		ctx, cancel := context.WithCancel(t.Context())
		file := &interlude{at: kib, play: func() error { return interrupt(db, cancel) }}
		wantError(t, "Backup", acme.Backup(ctx, file), want)
		wantError(t, fmt.Sprint("VerifyBackup after ", want), errOf(lattice.VerifyBackup(t.Context(), file)), lattice.ErrCorrupt)
		wantEqual(t, "open snapshots", db.Stats().Snapshots, 0)
	}
}

func TestBackupOfADamagedTableFails(t *testing.T) {
	t.Parallel()
	opts := patient(small(vfs.NewMem()))
	db := open(t, opts)
	must(t, treeOf(t, db, "a").SetMany(t.Context(), numbered("k", 2000, 100, 0)))
	must(t, db.Compact(t.Context()))
	must(t, db.Close())
	for name, data := range readFiles(t, opts.FS, storeDir+"/tables") {
		if middle := len(data) / 2; len(data) > 16*kib { // These are the tables of the tree.
			writeAt(t, opts.FS, name, middle, []byte{data[middle] ^ 1})
		}
	}
	wantError(t, "Backup", open(t, opts).Backup(t.Context(), io.Discard), lattice.ErrCorrupt)
}

func TestTTLsRunOnBetweenABackupAndItsRestore(t *testing.T) {
	t.Parallel()
	var file []byte
	liveAt(t, vfs.NewMem(), year, func(s *stage) {
		setFor(s.T, s.tree, "expired", time.Minute)
		setFor(s.T, s.tree, "brief", time.Hour)
		setFor(s.T, s.tree, "long", 10*time.Hour)
		s.pass(time.Minute)
		file = backupOf(s.T, s.db)
	})
	for wall, want := range map[time.Duration]struct {
		visible string
		left    time.Duration
	}{
		year + 2*time.Hour: {"long", 8 * time.Hour},
		0:                  {"brief long", 10*time.Hour - time.Minute}, // This machine's clock is behind.
	} {
		synctest.Test(t, func(t *testing.T) {
			time.Sleep(wall)
			tree := treeOf(t, restored(t, file), "events")
			wantVisible(t, tree, "brief expired long", want.visible)
			wantTimeLeft(t, tree, "long", want.left)
		})
	}
}
