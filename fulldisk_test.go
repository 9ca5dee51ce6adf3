package lattice_test

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/lattice-kv/lattice"
	"github.com/lattice-kv/lattice/latticetest"
)

var smallDisk = flag.String("fulldisk.dir", "", "an empty `directory` on a file system of 32 to 256 MiB, which a test may fill")

// fillToReserve writes until the disk's reserve stops it, and returns what landed.
func fillToReserve(t *testing.T, db *lattice.DB, batchKiB int) contents {
	t.Helper()
	want, sawThrottled := make(contents), false
	must(t, treeOf(t, db, "a").Override(func(o *lattice.TreeOptions) { o.Admission.WaitBudget = 2 * time.Second }))
	for i := 0; ; i++ {
		w := setMany("a", numbered(fmt.Sprintf("%06d", i), batchKiB, kib, uint64(i)))
		if err := w.run(t.Context(), db); err != nil {
			wantRefusal(t, err, "a", lattice.SourceGate, lattice.CauseDiskSpace)
			wantEqual(t, "warned first", sawThrottled, true)
			return want
		}
		w.apply(want)
		sawThrottled = sawThrottled || treeOf(t, db, "a").Status().Cause == lattice.CauseDiskSpace
	}
}

// deletions are the ways to empty a tree, and with it the disk.
var deletions = map[string]func(contents) []mutation{
	"a range":  func(contents) []mutation { return []mutation{deleteRange("a", lattice.Range{From: "000001"})} },
	"the tree": func(contents) []mutation { return []mutation{dropTree("a")} },
	"each key": func(c contents) (all []mutation) {
		for _, e := range c.scan("a", lattice.Range{From: "000001"}) {
			all = append(all, deleteOne("a", e.Key))
		}
		return all
	},
}

func recoverByDeleting(t *testing.T, db *lattice.DB, want contents, deletes []mutation) {
	t.Helper()
	wantContents(t, db, want)
	for _, w := range deletes {
		want.write(t, db, w)
	}
	awaitState(t, treeOf(t, db, "a"), lattice.Healthy)
	want.write(t, db, setMany("a", numbered("after", 1000, kib, 0)))
	wantContents(t, db, want)
}

func TestStoreStopsAtTheReserveAndDeletesFreeIt(t *testing.T) {
	for name, deletes := range deletions {
		t.Run(name, func(t *testing.T) {
			onStage(t, nil, func(s *stage) {
				s.disk.SetCapacity(12 * mib)
				must(s.T, s.db.DropTree(s.Context(), "events"))
				s.pass(time.Second)
				want := fillToReserve(s.T, s.db, 16)
				status := s.db.Status()
				if c := conditionOf(s.T, status, lattice.CauseDiskSpace); c.Err != nil || status.DiskFree == 0 || s.disk.Used() < 8*mib {
					s.Errorf("%+v, with %d bytes used", status, s.disk.Used())
				}
				recoverByDeleting(s.T, s.db, want, deletes(want))
			})
		})
	}
}

// onSmallDisk has the default options meet a disk of some size.
func onSmallDisk(bytes int64) func(*lattice.Options) {
	return func(o *lattice.Options) {
		o.MemoryBudget = 0
		o.FS.(*latticetest.Disk).SetCapacity(bytes)
	}
}

func TestOneLoadOfDeletesFreesTheSpaceOfLargeValues(t *testing.T) {
	onStage(t, onSmallDisk(32*mib), func(s *stage) {
		keys := 0
		for s.tree.Set(s.Context(), fmt.Sprint(keys), noise(uint64(keys), 16*kib)) == nil {
			keys++
		}
		s.pass(time.Minute)
		w := s.tree.NewWriter()
		for i := range keys {
			if i%4 > 0 {
				must(s.T, errOf(w.Delete(s.Context(), fmt.Sprint(i))))
			}
		}
		must(s.T, w.Close(s.Context()))
		s.pass(time.Minute)
		s.want(s.tree, lattice.Healthy, lattice.CauseNone)
		wantValue(s.T, s.tree, "4", string(noise(4, 16*kib)))
	})
}

func TestDroppingATreeFreesASmallDiskThatAnotherProgramFilled(t *testing.T) {
	onStage(t, onSmallDisk(64*mib), func(s *stage) {
		states := s.transitions("events")
		for i := range 1500 {
			must(s.T, s.tree.SetMany(s.Context(), numbered(fmt.Sprint(i), 16, kib, uint64(i))))
			s.pass(time.Millisecond)
		}
		s.disk.SetFreeSpace(0)
		s.pass(time.Second)
		must(s.T, s.db.DropTree(s.Context(), "events"))
		s.pass(time.Minute)
		if seen := states(); !strings.HasPrefix(seen, "[saturated") || !strings.HasSuffix(seen, "healthy]") {
			s.Errorf("an observer of the dropped tree saw %s; %+v", seen, s.db.Status())
		}
	})
}

func TestRealDiskFillsAndRecovers(t *testing.T) {
	if *smallDisk == "" {
		t.Skip("needs -fulldisk.dir")
	}
	for name, deletes := range deletions {
		t.Run(name, func(t *testing.T) {
			dir, filler := filepath.Join(*smallDisk, "store"), filepath.Join(*smallDisk, "filler")
			t.Cleanup(func() { must(t, errors.Join(os.RemoveAll(dir), os.RemoveAll(filler))) })
			db := openDir(t, dir, nil)
			want := fillToReserve(t, db, 256)

			// Another program takes all that is left, and the store is restarted.
			must(t, db.Close())
			wantError(t, "filling the disk", os.WriteFile(filler, make([]byte, 256*mib), 0o600), syscall.ENOSPC)
			db = openDir(t, dir, nil)
			want.write(t, db, deleteOne("a", "00000000000"))
			must(t, os.Remove(filler))
			recoverByDeleting(t, db, want, deletes(want))
		})
	}
}

func TestDiskFilledByAnotherProgram(t *testing.T) {
	// The disk is filled just as the store is about to write each of these.
	for name, pattern := range map[string]string{
		"log": "log/*", "table": "scratch/*.sst", "compaction": "tables/*.sst", "manifest": "tables/MANIFEST-*",
	} {
		t.Run(name, func(t *testing.T) {
			onStage(t, nil, func(s *stage) {
				s.disk.SetCapacity(1 << 30)
				must(s.T, s.db.DropTree(s.Context(), "events"))
				s.pass(time.Second)
				want, hang := make(contents), s.disk.Hang(latticetest.OpWrite, pattern)
				go func() {
					<-hang.Hit()
					s.disk.SetFreeSpace(0)
					hang.Heal()
				}()
				for i := 0; s.tree.State() != lattice.Saturated; i++ {
					w := setMany("a", numbered(fmt.Sprint(i%7, i), 16, kib, uint64(i)))
					if err := w.run(s.Context(), s.db); !lattice.IsRefusal(err) {
						must(s.T, err)
						w.apply(want)
					}
					s.pass(10 * time.Millisecond)
				}
				s.pass(time.Minute)
				s.want(s.tree, lattice.Saturated, lattice.CauseDiskSpace)
				want.write(s.T, s.db, deleteRange("a", lattice.Range{Prefix: "0"}))
				wantContents(s.T, s.db, want)

				waiting := start(func() error { return setOne("a", "waited", nil).run(s.Context(), s.db) })
				s.pass(time.Second)
				s.disk.SetFreeSpace(100 * mib)
				must(s.T, <-waiting)
				setOne("a", "waited", nil).apply(want)
				awaitState(s.T, s.tree, lattice.Healthy)
				wantContents(s.T, reopen(s.T, s.db, small(s.disk)), want)
			})
		})
	}
}

func TestStoreOpensOnAFullDisk(t *testing.T) {
	onStage(t, nil, func(s *stage) {
		s.disk.SetCapacity(1 << 30)
		s.pass(time.Second)
		must(s.T, s.db.Close())
		s.disk.SetFreeSpace(0)
		db := open(s.T, small(s.disk))
		tree := treeOf(s.T, db, "events")
		wantValue(s.T, tree, "first", "value")
		wantRefusal(s.T, tree.Set(s.Context(), "key", nil), "events", lattice.SourceGate, lattice.CauseDiskSpace)
		must(s.T, tree.Delete(s.Context(), "first"))

		// With the ballast spent as well, Open can only say so.
		must(s.T, db.Close())
		s.disk.SetFreeSpace(0)
		wantError(s.T, "Open", errOf(lattice.Open(storeDir, small(s.disk))), syscall.ENOSPC)
		s.disk.SetFreeSpace(100 * mib)
		wantAbsent(s.T, treeOf(s.T, open(s.T, small(s.disk)), "events"), "first")
	})
}

func TestReserveIsKeptWithTheSignalOff(t *testing.T) {
	onStage(t, func(o *lattice.Options) { o.Saturation.SampleInterval, o.DiskReserve = lattice.Off, 50*mib }, func(s *stage) {
		s.disk.SetFreeSpace(40 * mib)
		s.pass(time.Second)
		s.wantRefusalAfter(5*time.Second, s.tree.Set(s.Context(), "key", nil), lattice.SourceGate, lattice.CauseDiskSpace)
		must(s.T, s.tree.Delete(s.Context(), "first"))
	})
}
