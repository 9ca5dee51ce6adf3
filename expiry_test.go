package lattice_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/lattice-kv/lattice"
	"github.com/lattice-kv/lattice/latticetest"
)

func setFor(t *testing.T, tree *lattice.Tree, key string, ttl time.Duration) {
	t.Helper()
	must(t, tree.Set(t.Context(), key, []byte("value"), lattice.TTL(ttl)))
}

// wantVisible checks that each kind of read finds just the wanted ones of some keys.
// Both are in order, with spaces between.
func wantVisible(t *testing.T, tree *lattice.Tree, keys, want string) {
	t.Helper()
	ctx, all, found := t.Context(), strings.Fields(keys), map[string][]string{}
	for _, key := range all {
		for read, err := range map[string]error{"Get": errOf(tree.Get(ctx, key)), "GetEntry": errOf(tree.GetEntry(ctx, key))} {
			if err == nil {
				found[read] = append(found[read], key)
			} else {
				wantError(t, read, err, lattice.ErrNotFound)
			}
		}
	}
	values, err := tree.GetMany(ctx, all)
	must(t, err)
	found["GetMany"] = slices.Sorted(maps.Keys(values))
	for read, r := range map[string]lattice.Range{"Scan": {}, "Scan in reverse": {Reverse: true}} {
		entries, err := collect(tree.Scan(ctx, r))
		must(t, err)
		for _, e := range entries {
			if slices.Contains(all, e.Key) {
				found[read] = append(found[read], e.Key)
			}
		}
	}
	slices.Reverse(found["Scan in reverse"])
	for _, read := range []string{"Get", "GetEntry", "GetMany", "Scan", "Scan in reverse"} {
		wantEqual(t, read, strings.Join(found[read], " "), want)
	}
}

func wantTimeLeft(t *testing.T, tree *lattice.Tree, key string, want time.Duration) {
	t.Helper()
	e, err := tree.GetEntry(t.Context(), key)
	must(t, err)
	wantEqual(t, "the TTL of "+key, e.TTL, want)
}

// spill moves what is in memory to the tables, and takes no virtual time.
func (s *stage) spill() {
	s.Helper()
	must(s.T, treeOf(s.T, s.db, "filler").Set(s.Context(), "filler", make([]byte, lattice.MinMemoryBudget/4)))
	synctest.Wait()
	if names, _ := tableFiles(s.T, s.disk); len(names) == 0 {
		s.Fatal("there are no tables")
	}
}

func TestAnEntryVanishesAtItsDeadlineAndUncoversNothing(t *testing.T) {
	t.Parallel()
	for spills, name := range []string{"both in memory", "the older in tables", "both in tables"} {
		t.Run(name, func(t *testing.T) {
			onStage(t, nil, func(s *stage) {
				set(s.T, s.tree, "b", "older")
				if spills > 0 {
					s.spill()
				}
				set(s.T, s.tree, "a", "lasting")
				setFor(s.T, s.tree, "b", 3*time.Second)
				setFor(s.T, s.tree, "c", time.Hour)
				if spills > 1 {
					s.spill()
				}
				s.pass(3*time.Second - 1)
				wantVisible(s.T, s.tree, "a b c", "a b c")
				wantTimeLeft(s.T, s.tree, "a", 0)
				wantTimeLeft(s.T, s.tree, "b", 1)
				s.pass(1)
				wantVisible(s.T, s.tree, "a b c", "a c")

				s.spill()
				s.pass(restTime)
				wantVisible(s.T, s.tree, "a b c", "a c")
				wantVisible(s.T, treeOf(s.T, reopen(s.T, s.db, small(s.disk)), "events"), "a b c", "a c")
			})
		})
	}
}

func TestASweepSparesWhatHasBeenWrittenSince(t *testing.T) {
	t.Parallel()
	// A sweep deletes a long run of expired keys as a range, and others one by one.
	for name, lasting := range map[string]func(int) bool{"ranges": noKey, "keys": everyEighth} {
		t.Run(name, func(t *testing.T) {
			withHoard(t, 384, func(h *hoard) {
				h.fill(lasting, 0, hoardTTL)
				// One of these reaches the tables before the sweep. The others are in memory
				// during it: written before the deadline, after it, and while tables are written.
				renewed := []int{1001, 2001, 3001, 4001}
				renew := func(i int) {
					h.entries[i].Value = []byte("renewed")
					set(h.T, h.tree, h.entries[i].Key, "renewed")
				}
				renew(renewed[0])
				h.spill()
				h.pass(hoardTTL - time.Second)
				renew(renewed[1])
				hang := h.disk.Hang(latticetest.OpWrite, "scratch/*")
				h.Cleanup(hang.Heal)
				h.pass(time.Second)
				renew(renewed[2])
				await(h.T, "a sweep", hang.Hit())
				renew(renewed[3])
				hang.Heal()

				kept := func(i int) bool { return lasting(i) || slices.Contains(renewed, i) }
				h.pass(restTime)
				h.wantOnly(kept)
				h.restart(0)
				h.spill()
				h.wantOnly(kept)
			})
		})
	}
}

func TestAnEntrysTTLBeatsTheCallsWhichBeatsTheTrees(t *testing.T) {
	t.Parallel()
	onStage(t, nil, func(s *stage) {
		ctx := s.Context()
		must(s.T, s.tree.SetDefaultTTL(ctx, time.Minute))
		s.tree = treeOf(s.T, reopen(s.T, s.db, small(s.disk)), "events")
		wantEqual(s.T, "the default", s.tree.DefaultTTL(), time.Minute)

		set(s.T, s.tree, "default", "value")
		setFor(s.T, s.tree, "forever", lattice.Forever)
		setFor(s.T, s.tree, "rewritten", time.Second)
		set(s.T, s.tree, "rewritten", "value")
		entries := func(prefix string) []lattice.Entry {
			return []lattice.Entry{{Key: prefix + "call"}, {Key: prefix + "entry", TTL: time.Second}, {Key: prefix + "forever", TTL: lattice.Forever}}
		}
		must(s.T, s.tree.SetMany(ctx, entries("batch/"), lattice.TTL(time.Hour)))
		w := s.tree.NewWriter()
		must(s.T, errOf(w.SetMany(ctx, entries("writer/"), lattice.TTL(time.Hour))))
		must(s.T, errOf(w.Set(ctx, "writer/default", nil)))
		must(s.T, w.Close(ctx))
		must(s.T, s.tree.SetDefaultTTL(ctx, 0))
		set(s.T, s.tree, "last", "value")

		for key, want := range map[string]time.Duration{
			"first": 0, "default": time.Minute, "forever": 0, "rewritten": time.Minute, "last": 0,
			"batch/call": time.Hour, "batch/entry": time.Second, "batch/forever": 0,
			"writer/call": time.Hour, "writer/entry": time.Second, "writer/forever": 0, "writer/default": time.Minute,
		} {
			wantTimeLeft(s.T, s.tree, key, want)
		}
	})
}

func TestANegativeTTLIsInvalidAndChangesNothing(t *testing.T) {
	t.Parallel()
	onStage(t, nil, func(s *stage) {
		ctx, bad, w := s.Context(), lattice.TTL(-1), s.tree.NewWriter()
		good, mixed := []lattice.Entry{{Key: "a"}}, []lattice.Entry{{Key: "a"}, {Key: "b", TTL: -time.Hour}}
		for i, err := range []error{
			s.tree.Set(ctx, "a", nil, bad), s.tree.SetMany(ctx, good, bad), s.tree.SetMany(ctx, mixed),
			errOf(w.Set(ctx, "a", nil, bad)), errOf(w.SetMany(ctx, good, bad)), errOf(w.SetMany(ctx, mixed)),
			s.tree.SetDefaultTTL(ctx, -1),
		} {
			wantError(s.T, fmt.Sprint("call ", i), err, lattice.ErrInvalid)
		}
		must(s.T, w.Close(ctx))
		wantVisible(s.T, s.tree, "a b", "")
		wantEqual(s.T, "the default", s.tree.DefaultTTL(), 0)
	})
}

func TestDeadlinesSurviveARestartAndTimePassesWhileClosed(t *testing.T) {
	t.Parallel()
	onStage(t, nil, func(s *stage) {
		setFor(s.T, s.tree, "a", time.Hour)
		setFor(s.T, s.tree, "b", 3*time.Hour)
		s.spill()
		setFor(s.T, s.tree, "c", time.Hour)
		setFor(s.T, s.tree, "d", 3*time.Hour)
		must(s.T, s.db.Close())
		time.Sleep(2 * time.Hour)

		tree := treeOf(s.T, open(s.T, small(s.disk)), "events")
		wantVisible(s.T, tree, "a b c d", "b d")
		wantTimeLeft(s.T, tree, "b", time.Hour)
		wantTimeLeft(s.T, tree, "d", time.Hour)
	})
}

const year = 365 * 24 * time.Hour

// liveAt opens a store with the wall clock some time past the start of 2000, which is
// where it stands in each new bubble, and closes it afterwards.
func liveAt(t *testing.T, disk vfs.FS, wall time.Duration, play func(*stage)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(wall)
		db := open(t, small(disk))
		play(&stage{T: t, db: db, tree: treeOf(t, db, "events")})
	})
}

func TestStepsOfTheWallClockPoisonNoTTLAndBringNothingBack(t *testing.T) {
	t.Parallel()
	disk := vfs.NewMem()
	liveAt(t, disk, 2*time.Hour, func(s *stage) {
		setFor(s.T, s.tree, "brief", time.Hour)
		setFor(s.T, s.tree, "long", 2*year)
	})
	// A step forward while the store is closed cannot be told from time passing.
	liveAt(t, disk, 2*time.Hour+year, func(s *stage) { wantVisible(s.T, s.tree, "brief long", "long") })

	left := year
	for _, wall := range []time.Duration{2 * time.Hour, time.Hour} { // a year back, then an hour
		liveAt(t, disk, wall, func(s *stage) {
			wantVisible(s.T, s.tree, "brief later long", "long")
			wantTimeLeft(s.T, s.tree, "long", left)
			setFor(s.T, s.tree, "later", time.Second)
			s.pass(time.Second - 1)
			wantVisible(s.T, s.tree, "later", "later")
			s.pass(1)
			wantVisible(s.T, s.tree, "later", "")
			left -= time.Second
		})
	}
	// Time counts again from where the wall clock was set to.
	liveAt(t, disk, time.Hour+time.Second+time.Minute, func(s *stage) { wantTimeLeft(s.T, s.tree, "long", left-time.Minute) })
}

func TestWhatWasSeenToExpireStaysGoneAfterACrashAndAStepBack(t *testing.T) {
	t.Parallel()
	disk := vfs.NewCrashableMem()
	var crashed *vfs.MemFS
	liveAt(t, disk, year, func(s *stage) {
		setFor(s.T, s.tree, "a", 5*time.Second)
		setFor(s.T, s.tree, "b", time.Hour)
		s.pass(5 * time.Second)
		wantVisible(s.T, s.tree, "a b", "b")
		s.pass(time.Second)
		crashed = disk.CrashClone(vfs.CrashCloneCfg{})
	})
	liveAt(t, crashed, 0, func(s *stage) { wantVisible(s.T, s.tree, "a b", "b") })
}
