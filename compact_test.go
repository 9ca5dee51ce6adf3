package lattice_test

import (
	"context"
	"fmt"
	"slices"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lattice-kv/lattice"
	"github.com/lattice-kv/lattice/crdt"
	"github.com/lattice-kv/lattice/latticetest"
)

func mostKeys(i int) bool { return i%10 != 0 }

func (h *hoard) tableBytes() int64 {
	_, size := tableFiles(h.T, h.disk)
	return size
}

// A tenth is too little for the store to go after by itself.
func TestCompactFreesATenthAtOnce(t *testing.T) {
	t.Parallel()
	for name, way := range map[string]func(*hoard){
		"deleted": func(h *hoard) {
			h.settle()
			h.deleteAllBut(mostKeys)
		},
		"expired": func(h *hoard) {
			h.fill(mostKeys, 0, hoardTTL)
			h.pass(hoardTTL)
		},
	} {
		for _, valueBytes := range []int{1024, 8 * kib} {
			t.Run(fmt.Sprintf("%s/%d", name, valueBytes), func(t *testing.T) {
				withHoard(t, valueBytes, func(h *hoard) {
					way(h)
					before := h.tableBytes()
					must(h.T, h.tree.Compact(h.Context()))
					if after := h.tableBytes(); after > before*93/100 {
						h.Errorf("the tables went from %d KiB to %d", before/kib, after/kib)
					}
					h.restart(0)
					h.wantOnly(mostKeys)
				})
			})
		}
	}
}

func TestCompactFreesDroppedTreesAndTheMembersOfDeletedSets(t *testing.T) {
	t.Parallel()
	onStage(t, nil, func(s *stage) {
		ctx := s.Context()
		must(s.T, treeOf(s.T, s.db, "dropped").SetMany(ctx, numbered("key", 30, kib, 0)))
		for i := range uint64(30) {
			must(s.T, s.tree.ApplyDelta(ctx, "set", crdt.Add(string(noise(i, kib)))))
		}
		wantKiB := func(least, most int64) {
			s.Helper()
			if _, size := tableFiles(s.T, s.disk); size < least*kib || size > most*kib {
				s.Errorf("the tables take %d KiB, want %d to %d", size/kib, least, most)
			}
		}
		must(s.T, s.db.Compact(ctx))
		wantKiB(60, 80)
		must(s.T, s.tree.Delete(ctx, "set"))
		must(s.T, s.tree.Compact(ctx))
		wantKiB(30, 45)
		must(s.T, s.db.DropTree(ctx, "dropped"))
		must(s.T, s.db.Compact(ctx))
		wantKiB(0, 10)
		must(s.T, treeOf(s.T, s.db, "never written").Compact(ctx))
		wantValue(s.T, s.tree, "first", "value")
	})
}

func TestAStuckCompactEndsWithItsContextOrAtCloseAndHoldsUpNoWrite(t *testing.T) {
	t.Parallel()
	for _, stuck := range []string{"scratch/*", "tables/*.sst"} {
		onStage(t, nil, func(s *stage) {
			must(s.T, s.db.Compact(s.Context()))
			set(s.T, s.tree, "first", "again")
			hang := s.disk.Hang(latticetest.OpWrite, stuck)
			s.Cleanup(hang.Heal)
			wantError(s.T, "Compact", s.tree.Compact(s.within(time.Second)), context.DeadlineExceeded)
			await(s.T, "a write of "+stuck, hang.Hit())

			second := start(func() error { return s.db.Compact(s.Context()) })
			set(s.T, s.tree, "live", "write")
			s.pass(time.Second)
			closed := start(s.db.Close)
			wantError(s.T, "Compact at Close", await(s.T, "Compact", second), lattice.ErrClosed)
			hang.Heal()
			must(s.T, await(s.T, "Close", closed))
			wantError(s.T, "Compact after Close", s.tree.Compact(s.Context()), lattice.ErrClosed)
		})
	}
}

func TestCompactReturnsTheDisksErrorAndThenWorks(t *testing.T) {
	t.Parallel()
	for _, failing := range []string{"scratch/*", "tables/*.sst"} {
		onStage(t, nil, func(s *stage) {
			must(s.T, s.db.Compact(s.Context()))
			set(s.T, s.tree, "first", "again")
			fault := s.disk.Fail(errDisk, latticetest.OpWrite, failing)
			wantError(s.T, "Compact", s.db.Compact(s.within(patience)), errDisk)
			fault.Heal()
			s.pass(2 * time.Second)
			must(s.T, s.db.Compact(s.within(patience)))
			wantValue(s.T, s.tree, "first", "again")
		})
	}
}

func TestCompactStopsNearTheReserveWhileASnapshotHoldsTheOldTables(t *testing.T) {
	t.Parallel()
	withHoard(t, 1024, func(h *hoard) {
		const reserve = mib
		h.disk.SetCapacity(1 << 30)
		h.opts.DiskReserve = reserve
		h.restart(0)
		h.settle()
		snapshot, err := h.db.Snapshot(h.Context())
		must(h.T, err)
		h.deleteAllBut(func(i int) bool { return i%50 != 0 })
		h.disk.SetSyncDelay(20 * time.Millisecond) // Time must pass for the disk to be measured.
		h.disk.SetCapacity(h.disk.Used() + 3*reserve)
		wantError(h.T, "Compact", h.tree.Compact(h.Context()), syscall.ENOSPC)

		snapshot.Close()
		h.pass(time.Second)
		must(h.T, h.tree.Compact(h.Context()))
	})
}

func TestCompactEndsWhileWritesGoOn(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		db, want := open(t, small(newDisk())), make(contents)
		var compacting []<-chan error
		for i := uint64(0); i < 20 || slices.ContainsFunc(compacting, func(c <-chan error) bool { return len(c) == 0 }); i++ {
			if i == 2000 {
				t.Fatal("Compact has not ended")
			}
			if i < 20 && i%8 == 0 {
				compacting = append(compacting, start(func() error { return db.Compact(t.Context()) }))
			}
			want.write(t, db, setMany("a", numbered(fmt.Sprint(i%7), 10, 100<<(i%8), i)), deleteOne("a", "000003"))
			time.Sleep(10 * time.Millisecond)
		}
		for _, c := range compacting {
			must(t, <-c)
		}
		wantContents(t, db, want)
	})
}

func TestCompactWorksWhileTheDiskRefusesWrites(t *testing.T) {
	t.Parallel()
	withHoard(t, 1024, func(h *hoard) {
		h.disk.SetCapacity(1 << 30)
		h.opts.DiskReserve = 4 * mib
		h.restart(0)
		h.settle()
		h.disk.SetFreeSpace(2 * mib)
		h.pass(time.Second)
		h.want(h.tree, lattice.Saturated, lattice.CauseDiskSpace)

		before := h.tableBytes()
		h.deleteAllBut(mostKeys)
		must(h.T, h.db.Compact(h.Context()))
		if after := h.tableBytes(); after > before*93/100 {
			h.Errorf("the tables went from %d KiB to %d", before/kib, after/kib)
		}
		h.want(h.tree, lattice.Saturated, lattice.CauseDiskSpace)
	})
}
