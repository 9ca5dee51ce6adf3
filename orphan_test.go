package lattice_test

import (
	"bytes"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lattice-kv/lattice"
	"github.com/lattice-kv/lattice/crdt"
	"github.com/lattice-kv/lattice/latticetest"
)

const (
	// orphanTime is long enough for the seal of a single delete, and what follows it.
	orphanTime = 10*time.Minute + restTime
	fieldBytes = 384
	// mapsBytes is what the fields of a test's maps come to.
	mapsBytes = 768 * kib
)

// mapOf returns an entry that is a map, whose fields depend on the seed.
func mapOf(key string, fields int, seed uint64) lattice.Entry {
	dot := crdt.Dot{Replica: 1, Clock: 1}
	state := crdt.State{Type: crdt.Map, Seen: crdt.Seen{dot}}
	for i := range fields {
		value := crdt.Value{Dot: dot, Data: noise(seed<<32+uint64(i), fieldBytes)}
		state.Fields = append(state.Fields, crdt.Field{Name: fmt.Sprintf("%05d", i), Values: []crdt.Value{value}})
	}
	return lattice.Entry{Key: key, Type: crdt.Map, Value: state.Encode()}
}

// wantMaps checks that a tree has all the fields of some maps. It may have more.
func wantMaps(t *testing.T, tree *lattice.Tree, maps ...lattice.Entry) {
	t.Helper()
	for _, e := range maps {
		want, err := crdt.Decode(e.Value)
		must(t, err)
		e, err = tree.GetEntry(t.Context(), e.Key)
		must(t, err)
		got, err := crdt.Decode(e.Value)
		must(t, err)
		for name, value := range want.All() {
			if !bytes.Equal(got.Field(name).Latest(), value) {
				t.Fatalf("map %s has lost field %s", e.Key, name)
			}
		}
	}
}

// An atlas is maps that are doomed, whose fields lie among those of some that are kept.
type atlas struct {
	hoard
	doomed, kept []lattice.Entry
}

func (a *atlas) fill(fields int, ttl time.Duration) {
	for i := range mapsBytes / fieldBytes / fields {
		e := mapOf(fmt.Sprintf("doomed/%04d", i), fields, uint64(i))
		if i%16 == 0 {
			a.kept = append(a.kept, mapOf(fmt.Sprintf("kept/%04d", i), 2, uint64(i)))
			must(a.T, a.tree.SetMany(a.Context(), a.kept[len(a.kept)-1:]))
		}
		e.TTL, a.doomed = ttl, append(a.doomed, e)
		must(a.T, a.tree.SetMany(a.Context(), []lattice.Entry{e}))
	}
	a.pass(25 * time.Second)
	if _, size := tableFiles(a.T, a.disk); size < mapsBytes*3/4 {
		a.Fatalf("only %d KiB has reached the tables", size/kib)
	}
}

func (a *atlas) eachDoomed(do func(key string) error) {
	for _, e := range a.doomed {
		must(a.T, do(e.Key))
	}
}

func (a *atlas) deleteDoomed() {
	must(a.T, a.tree.DeleteRange(a.Context(), lattice.Range{Prefix: "doomed/"}))
}

func (a *atlas) wantSwept() {
	a.Helper()
	if _, size := tableFiles(a.T, a.disk); size > mapsBytes/4 {
		a.Errorf("the tables take %d KiB, want at most %d", size/kib, mapsBytes/4/kib)
	}
	wantMaps(a.T, a.tree, a.kept...)
}

func withAtlas(t *testing.T, play func(*atlas)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		a := &atlas{hoard: hoard{stage: stage{T: t, disk: newDisk()}}}
		a.opts = small(a.disk)
		a.open()
		play(a)
	})
}

func TestTheSpaceOfAMapThatIsGoneComesBackUnaided(t *testing.T) {
	t.Parallel()
	ways := map[string]struct {
		ttl, takes time.Duration
		do         func(*atlas)
	}{
		"deleted": {0, orphanTime, func(a *atlas) {
			a.eachDoomed(func(key string) error { return a.tree.Delete(a.Context(), key) })
		}},
		"overwritten": {0, orphanTime, func(a *atlas) {
			a.eachDoomed(func(key string) error { return a.tree.Set(a.Context(), key, nil) })
		}},
		"replaced by another map": {0, orphanTime, func(a *atlas) {
			a.eachDoomed(func(key string) error {
				a.kept = append(a.kept, mapOf(key, 1, 0))
				return a.tree.SetMany(a.Context(), a.kept[len(a.kept)-1:])
			})
		}},
		"in a deleted range": {0, restTime, (*atlas).deleteDoomed},
		"deleted, then a restart": {0, restTime, func(a *atlas) {
			a.deleteDoomed()
			a.restart(0)
		}},
		"in a dropped tree": {0, restTime, func(a *atlas) {
			tenant, err := a.db.Tenant("acme")
			must(a.T, err)
			must(a.T, tenant.DropTree(a.Context(), "hoard"))
			a.kept = nil
		}},
		"expired":              {2 * time.Minute, 2*time.Minute + restTime, func(*atlas) {}},
		"expired while closed": {time.Hour, restTime, func(a *atlas) { a.restart(2 * time.Hour) }},
	}
	for name, way := range ways {
		for _, fields := range []int{8, mapsBytes / fieldBytes} {
			t.Run(fmt.Sprintf("%s/%d", name, fields), func(t *testing.T) {
				withAtlas(t, func(a *atlas) {
					a.fill(fields, way.ttl)
					way.do(a)
					a.pass(way.takes)
					a.wantSwept()
					a.wantNoIO()
					a.restart(0)
					a.pass(restTime)
					a.wantSwept()
				})
			})
		}
	}
}

func TestAMapOutlivesItsDeadlineWhileALaterOneIsInFlight(t *testing.T) {
	t.Parallel()
	const ttl = time.Minute
	for name, tc := range map[string]struct {
		valueBytes int
		syncDelay  time.Duration
	}{
		"in a slow group": {1, 3 * time.Second},
		"in many parts":   {2 * mib, 100 * time.Millisecond},
	} {
		t.Run(name, func(t *testing.T) {
			withAtlas(t, func(a *atlas) {
				deadline := time.Now().Add(ttl)
				a.fill(mapsBytes/fieldBytes, ttl)
				a.pass(time.Until(deadline) - time.Millisecond)
				a.disk.SetSyncDelay(tc.syncDelay)
				put := crdt.Put("more", make([]byte, tc.valueBytes))
				must(a.T, a.tree.ApplyDelta(a.Context(), a.doomed[0].Key, put, lattice.TTL(time.Hour)))
				a.disk.SetSyncDelay(0)
				a.pass(restTime)
				wantMaps(a.T, a.tree, a.doomed...)
			})
		})
	}
}

func TestASweepOfMapsThatFailsIsTriedAgain(t *testing.T) {
	t.Parallel()
	withAtlas(t, func(a *atlas) {
		a.fill(128, time.Minute)
		fault := a.disk.Fail(errDisk, latticetest.OpWrite, "scratch/*")
		a.Cleanup(fault.Heal)
		a.pass(time.Minute)
		await(a.T, "a sweep", fault.Hit())
		fault.Heal()
		a.pass(restTime)
		a.wantSwept()
	})
}

func TestAPowerCutDuringASweepHarmsNoMapAndLeavesNoneBehind(t *testing.T) {
	t.Parallel()
	withAtlas(t, func(a *atlas) {
		m := newMachine()
		boot := func(m *machine) {
			must(a.T, a.db.Close())
			a.disk = latticetest.NewDisk(m)
			a.opts = small(a.disk)
			a.open()
		}
		boot(m)
		a.fill(128, 0)
		a.deleteDoomed()

		var (
			mu   sync.Mutex
			cuts []*machine
		)
		m.before(func(c call) error {
			mu.Lock()
			defer mu.Unlock()
			if c.verb == "sync" {
				cuts = append(cuts, m.cutPower(50, uint64(len(cuts))))
			}
			return nil
		})
		a.pass(restTime)
		m.before(func(call) error { return nil })
		if len(cuts) < 4 {
			a.Fatalf("there were only %d syncs", len(cuts))
		}
		for _, cut := range cuts {
			boot(cut)
			wantMaps(a.T, a.tree, a.kept...)
			a.pass(restTime)
			a.wantSwept()
		}
	})
}
