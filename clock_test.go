package lattice_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/lattice-kv/lattice"
)

// The wall clock in a synctest bubble reads the year 2000, so a store that is taken
// in and out of one sees it step back and forward by decades.
func TestStepsOfTheWallClockMoveNeitherVersionsNorLag(t *testing.T) {
	disk := vfs.NewMem()
	var newest lattice.Version
	life := func(t *testing.T) {
		t.Helper()
		opts := small(disk)
		opts.Saturation.SampleInterval = time.Millisecond
		db := open(t, opts)
		tree := treeOf(t, db, "a")
		cursor := cursorOf(t, tree, "behind")
		set(t, tree, "key", "value")

		batches, err := readFeed(t, cursor)
		must(t, err)
		version := batches[len(batches)-1].Version
		if version.Compare(newest) <= 0 {
			t.Errorf("version %v follows %v", version, newest)
		}
		if lag := tree.Status().Cursors[0].Lag; lag > time.Hour {
			t.Errorf("the cursor is %v behind", lag)
		}
		newest = version
		must(t, db.Close())
	}
	life(t)
	synctest.Test(t, life)
	life(t)
}
