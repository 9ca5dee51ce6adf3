package lattice

import "context"

// Compact gives back the disk space of the tree's deleted, replaced and expired entries
// now, rather than when the store finds that worth the work. It puts recent writes in
// tables, and rewrites those of the tree. Reads and writes carry on meanwhile.
//
// It rewrites a few tables at a time, so it works while a full disk refuses writes, and fails
// with ENOSPC if even those do not fit. An open scan or [Snapshot] keeps the old tables on the
// disk until it ends, so near the reserve that is ENOSPC too. If Compact fails, or its context
// ends, what it has done stays done.
func (t *Tree) Compact(ctx context.Context) error {
	if err := t.db.usable(ctx); err != nil {
		return err
	}
	return t.db.pipeline.Compact(ctx, t.handle)
}

// Compact is [Tree.Compact] for every tree, those of tenants and those that have been
// dropped included.
func (db *DB) Compact(ctx context.Context) error {
	if err := db.usable(ctx); err != nil {
		return err
	}
	return db.pipeline.Compact(ctx, nil)
}
