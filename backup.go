package lattice

import (
	"cmp"
	"context"
	"io"
	"time"

	"github.com/lattice-kv/lattice/internal/backup"
	"github.com/lattice-kv/lattice/internal/commit"
)

// Backup writes the whole store to w, as it is at one moment: every tree and tenant with its entries,
// limits, aliases and cursors. [Restore] makes a store of that.
//
// It has every write that was acknowledged before the call. Writers carry on, however slow w is.
// It counts as a [Snapshot] until it returns, and its context is not looked at while w blocks. After
// an error, what was written is incomplete, and no restore will take it.
func (db *DB) Backup(ctx context.Context, w io.Writer) error { return db.backup(ctx, w) }

// Backup is like [DB.Backup], and has this tenant alone. It costs one op for each page, and waits
// for the tenant's rate unless that is zero. It fails with [ErrNotFound] if the tenant does not exist.
func (tn *Tenant) Backup(ctx context.Context, w io.Writer) error { return tn.backup(ctx, w) }

func (n *namespace) backup(ctx context.Context, w io.Writer) error {
	payer := commit.NewHandle(commit.NameOf(n.tenant, ""))
	charge := func() error { return public(n.db.pipeline.ChargePage(ctx, payer)) }
	if err := n.db.usable(ctx); err != nil {
		return err
	}
	if err := charge(); err != nil {
		return err
	}
	s, err := n.Snapshot(ctx)
	if err != nil {
		return err
	}
	s.enter()
	defer s.Close()
	return backup.Take(backup.Source{
		Header: backup.Header{Stamp: n.db.store.Clock().Stamp(), Tenant: n.tenant}, Snapshot: s.data, PageEntries: PageEntries,
		TurnPage: func() error { return cmp.Or(charge(), n.db.usable(ctx), s.err()) },
	}, w)
}

// A BackupSummary says what a backup holds.
type BackupSummary struct {
	// Tenant is empty if the backup is of a whole store.
	Tenant string
	// Taken is its moment, by the wall clock of the store.
	Taken time.Time
	// Entries and Bytes are what [Usage] would have said of all the trees at that moment.
	Trees, Entries, Bytes int64
	// FileBytes is the length of the backup itself.
	FileBytes int64
}

func summaryOf(in *backup.Reader) BackupSummary {
	s := in.Summary()
	return BackupSummary{s.Tenant, time.Unix(0, s.Stamp.Wall).UTC(), s.Trees, s.Entries, s.Bytes, s.FileBytes}
}

// VerifyBackup reads a backup to its end, and makes every check that [Restore] would. It fails with
// [ErrCorrupt] if that is damaged, cut short or no backup at all, and with [ErrNewerFormat] if it is from
// a later version of Lattice. If r is a file, the error names it.
func VerifyBackup(ctx context.Context, r io.Reader) (BackupSummary, error) {
	in, err := backup.NewReader(r)
	if err == nil {
		err = in.Verify(ctx)
	}
	if err != nil {
		return BackupSummary{}, err
	}
	return summaryOf(in), nil
}
