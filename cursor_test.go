package lattice_test

import (
	"fmt"
	"iter"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lattice-kv/lattice"
)

func cursorOf(t *testing.T, tree *lattice.Tree, name string) *lattice.Cursor {
	t.Helper()
	c, err := tree.Cursor(t.Context(), name)
	must(t, err)
	return c
}

func readFeed(t *testing.T, c *lattice.Cursor) (batches []lattice.Batch, err error) {
	t.Helper()
	for b, err := range c.Read(t.Context()) {
		if err != nil {
			return batches, err
		}
		batches = append(batches, b)
	}
	return batches, nil
}

func describe(batches ...lattice.Batch) string {
	var all []string
	for _, b := range batches {
		var each []string
		for _, m := range b.Mutations {
			each = append(each, strings.TrimSpace(fmt.Sprintf("%v %s%s %s%s", m.Kind, m.Key, m.Range.From, m.Value, m.Range.To)))
		}
		all = append(all, strings.Join(each, ", "))
	}
	return strings.Join(all, "; ")
}

func wantFeed(t *testing.T, c *lattice.Cursor, want string) []lattice.Batch {
	t.Helper()
	batches, err := readFeed(t, c)
	must(t, err)
	wantEqual(t, "the feed of "+c.Name(), describe(batches...), want)
	return batches
}

func TestCursorResumesAfterItsLastCommit(t *testing.T) {
	t.Parallel()
	disk, ctx := newDisk(), t.Context()
	db := open(t, small(disk))
	tree := treeOf(t, db, "a")
	set(t, tree, "too", "early")
	c := cursorOf(t, tree, "indexer")
	wantFeed(t, c, "")
	must(t, tree.SetMany(ctx, []lattice.Entry{{Key: "k", Value: []byte("1")}, {Key: "j", Value: []byte("2")}}))
	set(t, treeOf(t, db, "b"), "another", "tree")
	must(t, tree.Delete(ctx, "k"))
	must(t, tree.DeleteRange(ctx, lattice.Range{Prefix: "j"}))
	batches := wantFeed(t, c, "set k 1, set j 2; delete k; delete range j k")

	must(t, c.Commit(ctx, batches[1]))
	must(t, c.Commit(ctx, batches[0])) // It does not move back.
	wantError(t, "a batch from nowhere", c.Commit(ctx, lattice.Batch{}), lattice.ErrInvalid)
	wantError(t, "another tree's batch", cursorOf(t, treeOf(t, db, "b"), "indexer").Commit(ctx, batches[2]), lattice.ErrInvalid)
	wantError(t, "a bad name", errOf(tree.Cursor(ctx, "")), lattice.ErrInvalid)

	tree = treeOf(t, reopen(t, db, small(disk)), "a")
	c = cursorOf(t, tree, "indexer")
	must(t, c.Commit(ctx, wantFeed(t, c, "delete range j k")[0]))
	wantFeed(t, c, "")
	wantEqual(t, "a cursor that has caught up", tree.Status().Cursors[0], lattice.CursorStatus{Tree: "a", Name: "indexer", Fresh: true})
}

func TestFollowSeesOnlyWhatIsDurableAndEndsWithItsCursor(t *testing.T) {
	onStage(t, nil, func(s *stage) {
		c := cursorOf(s.T, s.tree, "follower")
		cursorOf(s.T, s.tree, "bystander")
		seen := make(chan string, 10)
		ended := start(func() error {
			for b, err := range c.Follow(s.Context()) {
				if err != nil {
					return err
				}
				seen <- describe(b)
			}
			return nil
		})
		hang := hangLog(s.T, s.disk)
		write := s.start("a")
		wantEqual(s.T, "batches before the sync", len(seen), 0)
		hang.Heal()
		must(s.T, <-write)
		wantEqual(s.T, "the first", <-seen, "set a value")

		must(s.T, s.tree.DropCursor(s.Context(), "bystander"))
		fillLog(s.T, treeOf(s.T, s.db, "other"), mib)
		large := strings.Repeat("v", 200*kib) // in fragments
		set(s.T, s.tree, "b", large)
		wantEqual(s.T, "the second is whole", <-seen == "set b "+large, true)
		must(s.T, s.db.DropTree(s.Context(), "events"))
		wantError(s.T, "the end", <-ended, lattice.ErrNotFound)
		wantEqual(s.T, "cursors left", len(s.db.Status().Cursors), 0)
	})
}

func fillLog(t *testing.T, tree *lattice.Tree, bytes int) {
	t.Helper()
	for i := range bytes / (16 * kib) {
		must(t, tree.SetMany(t.Context(), numbered("k", 16, kib, uint64(i))))
	}
}

func (s *stage) logBytes() (total int) {
	synctest.Wait()
	for _, data := range readFiles(s.T, s.disk, storeDir+"/log") {
		total += len(data)
	}
	return total
}

func TestAbandonedCursorHoldsTheLogOnlyUpToTheRetention(t *testing.T) {
	const retention = 2 * mib
	configure := func(o *lattice.Options) { o.FeedRetention = retention }
	onStage(t, configure, func(s *stage) {
		cursorOf(s.T, s.tree, "abandoned")
		cursorOf(s.T, treeOf(s.T, s.db, "idle"), "caught up")
		fillLog(s.T, s.tree, retention*31/32)
		s.pass(time.Minute)
		if held := s.db.Status().Cursors[0]; held.Name != "abandoned" || !held.HoldsLog || s.logBytes() < retention*3/4 {
			s.Errorf("%+v, with %d bytes of log", held, s.logBytes())
		}
		for range 10 {
			if fillLog(s.T, s.tree, retention); s.logBytes() > 2*retention {
				s.Fatalf("the log has %d bytes", s.logBytes())
			}
		}
		s.pass(time.Minute)
		if cursors := s.db.Status().Cursors; !cursors[0].Gap || cursors[1].Gap || cursors[1].HoldsLog || s.logBytes() > retention/2 {
			s.Errorf("%+v, with %d bytes of log", cursors, s.logBytes())
		}

		opts := small(s.disk)
		configure(opts)
		db := reopen(s.T, s.db, opts)
		events, idle := treeOf(s.T, db, "events"), treeOf(s.T, db, "idle")
		set(s.T, idle, "at", "last")
		wantFeed(s.T, cursorOf(s.T, idle, "caught up"), "set at last")
		abandoned := cursorOf(s.T, events, "abandoned")
		wantError(s.T, "resuming", errOf(readFeed(s.T, abandoned)), lattice.ErrCursorGap)
		must(s.T, abandoned.Reset(s.Context()))
		set(s.T, events, "new", "start")
		wantFeed(s.T, abandoned, "set new start")
	})
}

func TestFreshCursorsThatLagThrottleAndPaceTheirTree(t *testing.T) {
	var log logbook
	onStage(t, func(o *lattice.Options) { o.Logger = log.logger() }, func(s *stage) {
		write := func(d time.Duration) {
			for end := time.Now().Add(d); time.Now().Before(end); s.pass(time.Second) {
				set(s.T, s.tree, "key", "value")
			}
		}
		var cursors []*lattice.Cursor
		for _, name := range []string{"z", "y", "x", "w"} {
			cursors = append(cursors, cursorOf(s.T, s.tree, name))
			write(time.Second)
		}
		write(25 * time.Second)
		s.want(s.tree, lattice.Healthy, lattice.CauseNone)
		wantEqual(s.T, "writes paced", s.tree.Status().Paced, 0)
		write(time.Minute)
		s.want(s.tree, lattice.Throttled, lattice.CauseMaterialiserDrainLag)
		s.want(treeOf(s.T, s.db, "other"), lattice.Healthy, lattice.CauseNone)
		wantEqual(s.T, "the worst", conditionOf(s.T, s.db.Status(), lattice.CauseMaterialiserDrainLag).Culprits[0].Cursor, "z")
		wantEqual(s.T, "warnings", log.count("falling behind"), 1)
		wantEqual(s.T, "warnings that name the worst three", log.count(`holders="[z y x]"`), 1)

		began := time.Now()
		must(s.T, s.tree.Set(s.within(time.Millisecond), "pacing never refuses", nil))
		must(s.T, s.tree.Set(s.Context(), "large", noise(0, 64*kib)))
		wantEqual(s.T, "the two writes", time.Since(began), 25*time.Millisecond+time.Millisecond/2)

		// Those that are not heard from stop counting, though they still hold the log.
		write(4 * time.Minute)
		s.want(s.tree, lattice.Healthy, lattice.CauseNone)
		cursorOf(s.T, s.tree, "z")
		s.pass(time.Second)
		s.want(s.tree, lattice.Throttled, lattice.CauseMaterialiserDrainLag)
		s.pass(6 * time.Minute)
		s.want(s.tree, lattice.Healthy, lattice.CauseNone)
		batches, err := readFeed(s.T, cursors[0])
		must(s.T, err)
		must(s.T, cursors[0].Commit(s.Context(), batches[0]))
		s.pass(time.Second)
		s.want(s.tree, lattice.Throttled, lattice.CauseMaterialiserDrainLag)
		must(s.T, cursors[0].Commit(s.Context(), batches[len(batches)-1]))
		s.pass(time.Second)
		s.want(s.tree, lattice.Healthy, lattice.CauseNone)
	})
}

func TestStalledReadersDoNotHoldUpIngestion(t *testing.T) {
	onStage(t, func(o *lattice.Options) { o.FeedRetention = mib }, func(s *stage) {
		c := cursorOf(s.T, s.tree, "stalled")
		set(s.T, s.tree, "a", "1")
		set(s.T, s.tree, "b", "2")
		scanStep := stallScan(s.T, s.tree)
		next, stop := iter.Pull2(c.Follow(s.Context()))
		defer stop()
		_, err, _ := next()
		must(s.T, err)

		fillLog(s.T, s.tree, 8*mib)
		synctest.Wait()
		must(s.T, scanStep())
		_, err, _ = next()
		wantError(s.T, "the feed", err, lattice.ErrCursorGap)
	})
}

func TestReaderIsNotToldOfAGapWhenItsCursorHasMovedOrGone(t *testing.T) {
	onStage(t, nil, func(s *stage) {
		c := cursorOf(s.T, s.tree, "shared")
		overtake := func(move func() error) (lattice.Batch, error) {
			set(s.T, s.tree, "a", "1")
			set(s.T, s.tree, "b", "2")
			next, stop := iter.Pull2(c.Follow(s.Context()))
			defer stop()
			_, err, _ := next()
			must(s.T, err)
			fillLog(s.T, s.tree, mib)
			must(s.T, move())
			set(s.T, s.tree, "c", "3")
			s.pass(time.Second)
			b, err, _ := next()
			return b, err
		}
		b, err := overtake(func() error { return c.Reset(s.Context()) })
		must(s.T, err)
		wantEqual(s.T, "the batch after a reset", describe(b), "set c 3")
		_, err = overtake(func() error { return s.tree.DropCursor(s.Context(), "shared") })
		wantError(s.T, "after a drop", err, lattice.ErrNotFound)
		wantError(s.T, "a reset after a drop", c.Reset(s.Context()), lattice.ErrNotFound)
	})
}

func TestTreeHasOnlySoManyCursors(t *testing.T) {
	t.Parallel()
	tree := treeOf(t, open(t, small(newDisk())), "a")
	for i := range lattice.MaxCursors {
		cursorOf(t, tree, fmt.Sprint(i))
	}
	wantTooLarge(t, "one more", errOf(tree.Cursor(t.Context(), "more")), lattice.MaxCursors)
}
