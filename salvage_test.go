package lattice_test

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"path"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/lattice-kv/lattice"
)

// spoil flips a bit of the only place in the log that has some text, and returns the segment.
func spoil(t *testing.T, m *machine, text string) string {
	t.Helper()
	files := readFiles(t, m, storeDir+"/log")
	for _, name := range filesMatching(t, files, "*.log") {
		if offset := bytes.Index(files[name], []byte(text)); offset >= 0 {
			flip(t, m, name, offset, 0)
			return name
		}
	}
	t.Fatalf("the log does not have %q", text)
	return ""
}

func salvaged(t *testing.T, m *machine) lattice.Loss {
	t.Helper()
	loss, err := lattice.Salvage(t.Context(), storeDir, small(m))
	must(t, err)
	wantDamage(t, m)
	return loss
}

func wantSame[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %+v\nwant %+v", what, got, want)
	}
}

func wantGap(t *testing.T, c *lattice.Cursor) {
	t.Helper()
	wantError(t, "cursor "+c.Name(), errOf(readFeed(t, c)), lattice.ErrCursorGap)
}

// A casualty is a closed store with a damaged write, which others precede and follow.
type casualty struct {
	*machine
	segment string
	kept    contents
	// From after the damage:
	version lattice.Version
	batch   lattice.Batch
}

func newCasualty(t *testing.T) casualty {
	t.Helper()
	ctx, c := t.Context(), casualty{machine: newMachine(), kept: make(contents)}
	db := open(t, small(c))
	orders := treeOf(t, db, "orders")
	must(t, orders.SetLimit(ctx, lattice.DimensionKeys, 5))
	c.kept.write(t, db, setOne("orders", "in tables", []byte("1")), setOne("old", "key", []byte("1")))
	must(t, db.Compact(ctx))
	c.kept.write(t, db, setOne("orders", "in the log", []byte("2")))
	reader := cursorOf(t, orders, "reader")

	set(t, orders, "damaged", "the damaged value")
	set(t, orders, "later", "3")
	must(t, orders.Delete(ctx, "in tables"))
	set(t, treeOf(t, db, "new"), "key", "4")
	must(t, db.DropTree(ctx, "old"))
	must(t, orders.SetLimit(ctx, lattice.DimensionKeys, 100))
	cursorOf(t, orders, "latecomer")
	batches, err := readFeed(t, reader)
	must(t, err)
	c.batch, c.version = batches[len(batches)-1], batches[1].Version
	must(t, reader.Commit(ctx, c.batch))
	c.machine = c.cutPower(0, 0) // Close would put them in tables.
	must(t, db.Close())
	c.segment = spoil(t, c.machine, "the damaged value")
	return c
}

func TestSalvageSaysWhatIsLostBeforeAndAfter(t *testing.T) {
	t.Parallel()
	c := newCasualty(t)
	_, err := lattice.Open(storeDir, small(c))
	if !namesDamage(err, c.segment) || !strings.Contains(err.Error(), "lattice salvage") {
		t.Errorf("Open: %v", err)
	}

	var plan lattice.Loss
	var lost []string
	unchangedBy(t, c.machine, func() {
		plan, err = lattice.PlanSalvage(t.Context(), storeDir, small(c), func(w lattice.LostWrite) error {
			lost = append(lost, w.Tree+": "+describe(lattice.Batch{Mutations: []lattice.Mutation{w.Mutation}}))
			return nil
		})
		must(t, err)
	})
	wantSame(t, "the lost writes", lost, []string{"orders: set later 3", "orders: delete in tables", "new: set key 4", "old: delete range"})
	if len(plan.Damage) != 1 || plan.Damage[0].File != c.segment || plan.KeptUntil.IsZero() || plan.KeptUntil.UnixNano() >= int64(c.version.Clock) {
		t.Errorf("the plan is %+v", plan)
	}
	wantSame(t, "the plan", plan, lattice.Loss{
		Damage: plan.Damage, KeptUntil: plan.KeptUntil, LosesWrites: true, NewOrigin: true, Settings: 1, Aside: "damaged-log-1",
		Trees: []lattice.TreeLoss{
			{Tree: "new", Sets: 1, Created: true}, {Tree: "old", RangeDeletes: 1, Dropped: true}, {Tree: "orders", Sets: 1, Deletes: 1},
		},
		Cursors: []lattice.CursorID{{Tree: "orders", Name: "latecomer"}, {Tree: "orders", Name: "reader"}},
	})

	damaged := readFiles(t, c, c.segment)[c.segment]
	wantSame(t, "the loss", salvaged(t, c.machine), plan)
	aside := path.Join(storeDir, plan.Aside, path.Base(c.segment))
	wantEqual(t, "the damaged bytes are kept", bytes.Equal(readFiles(t, c, aside)[aside], damaged), true)
	unchangedBy(t, c.machine, func() { wantSame(t, "a second salvage", salvaged(t, c.machine), lattice.Loss{}) })
}

// wantRecovered checks a store that has been salvaged.
func (c *casualty) wantRecovered(t *testing.T, m *machine) {
	t.Helper()
	ctx, db := t.Context(), open(t, small(m))
	wantContents(t, db, c.kept)
	orders := treeOf(t, db, "orders")

	// The log grows past where it was, so that the old position is in range.
	set(t, orders, "later", "again")
	for range 20 {
		set(t, treeOf(t, db, "new"), "key", "again")
	}
	e, err := orders.GetEntry(ctx, "later")
	must(t, err)
	if e.Version.Origin == c.version.Origin || e.Version.Clock <= c.batch.Version.Clock {
		t.Errorf("%v follows %v", e.Version, c.batch.Version)
	}
	reader := cursorOf(t, orders, "reader")
	wantError(t, "a lost batch", reader.Commit(ctx, c.batch), lattice.ErrInvalid)
	wantGap(t, reader)
	wantGap(t, cursorOf(t, orders, "latecomer"))
	must(t, reader.Reset(ctx))

	set(t, orders, "fourth", "4")
	set(t, orders, "fifth", "5")
	wantError(t, "a sixth key", orders.Set(ctx, "sixth", nil), lattice.ErrQuotaExceeded)
	wantFeed(t, reader, "set fourth 4; set fifth 5")
	must(t, errors.Join(db.Compact(ctx), db.Close()))
	wantDamage(t, m)
}

func TestSalvageMayBeCutShortAtAnyStep(t *testing.T) {
	t.Parallel()
	c := newCasualty(t)
	damaged := readFiles(t, c, c.segment)[c.segment]
	whole := c.cutPower(0, 0)
	want := salvaged(t, whole)
	c.wantRecovered(t, whole)

	for step, finished := 0, false; !finished; step++ {
		m, steps := c.cutPower(0, 0), 0
		m.before(func(call) error {
			if steps++; steps > step {
				return errDisk
			}
			return nil
		})
		_, err := lattice.Salvage(t.Context(), storeDir, small(m))
		m.before(func(call) error { return nil })
		finished = err == nil
		for _, after := range []*machine{m.cutPower(step%2*50, uint64(step)), m} {
			db, err := lattice.Open(storeDir, small(after))
			if err == nil {
				must(t, db.Close())
			} else {
				wantError(t, "Open", err, lattice.ErrCorrupt)
				wantSame(t, fmt.Sprint("after step ", step), salvaged(t, after), want)
			}
			aside := path.Join(storeDir, want.Aside, path.Base(c.segment))
			wantEqual(t, "the damaged bytes are kept", bytes.Equal(readFiles(t, after, aside)[aside], damaged), true)
			c.wantRecovered(t, after)
		}
	}
}

func TestSalvageLeavesTheStoreAsItWasAtSomeMoment(t *testing.T) {
	t.Parallel()
	rng, m, now := rand.New(rand.NewPCG(7, 0)), newMachine(), make(contents)
	db := open(t, small(m))
	must(t, treeOf(t, db, "a").SetLimit(t.Context(), lattice.DimensionKeys, 1e6))
	now.write(t, db, setOne("a", "first", nil))
	moments := []contents{{}, {"a": {}}, now.clone()}
	for i := range uint64(60) {
		tree := []string{"a", "b"}[rng.IntN(2)]
		now.write(t, db, []mutation{
			setMany(tree, numbered(fmt.Sprint(i%5), 3, 40, i)),
			setMany(tree, numbered(fmt.Sprint(i%5), 50, kib, i)), // in several parts
			setOne(tree, "one", noise(i, 10)),
			deleteOne("a", "first"),
		}[rng.IntN(4)])
		if moments = append(moments, now.clone()); i%10 != 9 {
			continue
		}
		stopped := m.cutPower(0, 0)
		files := readFiles(t, stopped, storeDir+"/log")
		names := filesMatching(t, files, segments)
		for range effort(5, 2) {
			hurt, name := stopped.cutPower(0, 0), names[rng.IntN(len(names))]
			offset := rng.IntN(len(bytes.TrimRight(files[name], "\x00")))
			switch rng.IntN(4) {
			case 0:
				must(t, hurt.Remove(name))
			case 1:
				writeAt(t, hurt, name, offset, make([]byte, 4*kib))
			default:
				flip(t, hurt, name, offset, rng.IntN(8))
			}
			salvaged(t, hurt)
			wantSomeMoment(t, hurt, moments)
		}
	}
}

func wantSomeMoment(t *testing.T, m *machine, moments []contents) {
	t.Helper()
	db := open(t, small(m))
	got, err := dump(t.Context(), db)
	must(t, err)
	if !slices.ContainsFunc(moments, func(c contents) bool { return c.diff(got) == nil }) {
		t.Errorf("the store is as it never was: %v", moments[len(moments)-1].diff(got))
	}
	usage, err := treeOf(t, db, "a").Usage(t.Context())
	must(t, err)
	wantEqual(t, "the usage", usage.Keys, int64(len(got["a"])))
	must(t, db.Close())
}

// storeWithHistory returns a closed store, and a segment that only its cursor "behind" needs.
func storeWithHistory(t *testing.T) (_ *machine, segment string) {
	t.Helper()
	m := newMachine()
	db := open(t, small(m))
	tree := treeOf(t, db, "a")
	cursorOf(t, tree, "behind")
	must(t, tree.SetMany(t.Context(), numbered("key", 200, kib, 0)))
	must(t, db.Compact(t.Context()))
	cursorOf(t, tree, "ahead")
	set(t, tree, "last", "write")
	must(t, db.Close())
	return m, filesMatching(t, readFiles(t, m, storeDir+"/log"), "*.log")[0]
}

func TestDamageThatTheTablesMakeGoodCostsOnlyTheCursorsThatNeedIt(t *testing.T) {
	t.Parallel()
	m, segment := storeWithHistory(t)
	format := readFiles(t, m, storeDir)[storeDir+"/FORMAT"]
	flip(t, m, segment, 1000, 0)
	loss := salvaged(t, m)
	wantSame(t, "the loss", loss, lattice.Loss{Damage: loss.Damage, Aside: "damaged-log-1", Cursors: []lattice.CursorID{{Tree: "a", Name: "behind"}}})
	wantSame(t, "FORMAT", readFiles(t, m, storeDir)[storeDir+"/FORMAT"], format)

	tree := treeOf(t, open(t, small(m)), "a")
	wantGap(t, cursorOf(t, tree, "behind"))
	wantFeed(t, cursorOf(t, tree, "ahead"), "set last write")
}

func TestADamagedMarkerOrFormatFileCostsNoWrite(t *testing.T) {
	t.Parallel()
	m, want := settledStore(t)
	db := open(t, small(m)) // Its segment begins with a marker.
	want.write(t, db, setOne("a", "after", []byte("the marker")))
	must(t, db.Close())
	flip(t, m, slices.Max(filesMatching(t, readFiles(t, m, storeDir+"/log"), "*.log")), 3, 0)
	loss := salvaged(t, m)
	wantSame(t, "the loss", loss, lattice.Loss{Damage: loss.Damage, Aside: "damaged-log-1"})
	must(t, readBack(t.Context(), m, want))

	flip(t, m, storeDir+"/FORMAT", 30, 0)
	loss = salvaged(t, m)
	wantSame(t, "the loss", loss, lattice.Loss{Damage: loss.Damage, NewOrigin: true})
	must(t, readBack(t.Context(), m, want))

	must(t, m.Remove(storeDir+"/FORMAT"))
	wantEqual(t, "NewOrigin", salvaged(t, m).NewOrigin, true)
	must(t, readBack(t.Context(), m, want))

	must(t, m.RemoveAll(storeDir+"/log"))
	loss = salvaged(t, m)
	wantEqual(t, "the second log put aside", loss.Aside, "damaged-log-2")
	wantEqual(t, "LosesWrites", loss.LosesWrites, true)
	must(t, errOf(treeOf(t, open(t, small(m)), "a").Get(t.Context(), "small00005")))
}

// Were it to take the older pin at its word, it would give up a sound log, and the next Open the newer tables.
func TestSalvageDoesNotBlameTheLogForADamagedManifest(t *testing.T) {
	t.Parallel()
	m := newMachine()
	db := open(t, small(m))
	must(t, treeOf(t, db, "a").SetMany(t.Context(), numbered("key", 200, kib, 0)))
	must(t, db.Close())
	manifest := currentManifest(t, m)
	flip(t, m, manifest, len(readFiles(t, m, manifest)[manifest])-5, 0)
	for range 2 {
		wantDamage(t, m, manifest)
		unchangedBy(t, m, func() {
			if _, err := lattice.Salvage(t.Context(), storeDir, small(m)); !namesDamage(err, manifest) {
				t.Errorf("Salvage: %v", err)
			}
		})
		wantError(t, "Open", errOf(lattice.Open(storeDir, small(m))), lattice.ErrCorrupt)
	}
}
