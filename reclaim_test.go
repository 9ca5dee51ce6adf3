package lattice_test

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lattice-kv/lattice"
	"github.com/lattice-kv/lattice/latticetest"
)

// A hoard is a tree of many arenas' worth, in virtual time.
type hoard struct {
	stage
	opts    *lattice.Options
	entries []lattice.Entry // as written
}

const (
	hoardBytes = 3 * mib
	hoardTTL   = 40 * time.Second
	// restTime is long enough for a seal, a sweep and the compactions that follow.
	restTime = 45 * time.Second
)

func withHoard(t *testing.T, valueBytes int, play func(*hoard)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		h := &hoard{stage: stage{T: t, disk: newDisk()}, entries: make([]lattice.Entry, hoardBytes/valueBytes)}
		for i := range h.entries {
			h.entries[i] = lattice.Entry{Key: fmt.Sprintf("%05d", i), Value: noise(uint64(i), valueBytes)}
		}
		h.opts = small(h.disk)
		h.open()
		play(h)
	})
}

func (h *hoard) open() {
	h.db = open(h.T, h.opts)
	tenant, err := h.db.Tenant("acme")
	must(h.T, err)
	h.tree, err = tenant.Tree("hoard")
	must(h.T, err)
}

// restart leaves the store closed for some time.
func (h *hoard) restart(closed time.Duration) {
	must(h.T, h.db.Close())
	time.Sleep(closed)
	h.open()
}

// fill writes the entries, with one TTL for those that are to be kept and another for the rest.
func (h *hoard) fill(kept func(i int) bool, keptTTL, otherTTL time.Duration) {
	entries := slices.Clone(h.entries)
	for i := range entries {
		if entries[i].TTL = otherTTL; kept(i) {
			entries[i].TTL = keptTTL
		}
	}
	for batch := range slices.Chunk(entries, len(entries)/48) {
		must(h.T, h.tree.SetMany(h.Context(), batch))
	}
}

// settle writes the entries to last, and lets them all reach the tables.
func (h *hoard) settle() {
	h.fill(noKey, 0, 0)
	h.pass(25 * time.Second)
}

func (h *hoard) deleteAllBut(kept func(i int) bool) {
	w := h.tree.NewWriter()
	for i, e := range h.entries {
		if !kept(i) {
			must(h.T, errOf(w.Delete(h.Context(), e.Key)))
		}
	}
	must(h.T, w.Close(h.Context()))
}

func (h *hoard) deleteAllButTheStart() {
	must(h.T, h.tree.DeleteRange(h.Context(), lattice.Range{From: h.entries[len(h.entries)/8].Key}))
}

// tableFiles returns the names of the files of tables and large values, and their size.
func tableFiles(t *testing.T, disk *latticetest.Disk) (names []string, bytes int64) {
	t.Helper()
	names, err := disk.List(storeDir + "/tables")
	must(t, err)
	names = slices.DeleteFunc(names, func(name string) bool { return name[0] < '0' || name[0] > '9' })
	for _, name := range names {
		if info, err := disk.Stat(storeDir + "/tables/" + name); !errors.Is(err, fs.ErrNotExist) {
			must(t, err)
			bytes += info.Size()
		}
	}
	return names, bytes
}

// wantOnly checks that some entries are left, in not much more space than they need.
// What a scan must step over is in those files too.
func (h *hoard) wantOnly(kept func(i int) bool) {
	h.Helper()
	var want []lattice.Entry
	for i, e := range h.entries {
		if kept(i) {
			want = append(want, e)
		}
	}
	most := int64(hoardBytes*len(want)/len(h.entries))*3/2 + 64*kib
	if _, size := tableFiles(h.T, h.disk); size > most {
		h.Errorf("the tables take %d KiB, want at most %d", size/kib, most/kib)
	}
	got, err := collect(h.tree.Scan(h.Context(), lattice.Range{}))
	must(h.T, err)
	must(h.T, diffEntries(got, want))
}

// wantNoIO checks that the store leaves its files alone.
func (h *hoard) wantNoIO() {
	h.Helper()
	fault := h.disk.Fail(errDisk, latticetest.OpRead|latticetest.OpMutate)
	defer fault.Heal()
	h.pass(restTime)
	select {
	case <-fault.Hit():
		h.Error("an idle store used its disk")
	default:
	}
}

func noKey(int) bool                { return false }
func everyEighth(i int) bool        { return i%8 == 0 }
func (h *hoard) atStart(i int) bool { return i < len(h.entries)/8 }

func TestTheSpaceOfWhatIsGoneComesBackUnaided(t *testing.T) {
	t.Parallel()
	// Each way does away with most of a tree, and says what is left.
	ways := map[string]func(*hoard) (kept func(int) bool){
		"deleted keys": func(h *hoard) func(int) bool {
			h.settle()
			h.deleteAllBut(everyEighth)
			return everyEighth
		},
		"deleted keys, then a restart": func(h *hoard) func(int) bool {
			h.settle()
			h.deleteAllBut(everyEighth)
			h.restart(0)
			return everyEighth
		},
		"a range deleted at once": func(h *hoard) func(int) bool {
			h.fill(noKey, 0, 0)
			h.deleteAllButTheStart()
			return h.atStart
		},
		"a deleted range, then a restart": func(h *hoard) func(int) bool {
			h.settle()
			h.deleteAllButTheStart()
			h.restart(0)
			return h.atStart
		},
		"ranges smaller than a table": func(h *hoard) func(int) bool {
			h.settle()
			run := max(len(h.entries)/64, 8)
			for at := 0; at < len(h.entries); at += run {
				r := lattice.Range{From: fmt.Sprintf("%05d", at+run/8), To: fmt.Sprintf("%05d", at+run)}
				must(h.T, h.tree.DeleteRange(h.Context(), r))
			}
			return func(i int) bool { return i%run < run/8 }
		},
		"a dropped tree": func(h *hoard) func(int) bool {
			h.settle()
			tenant, err := h.db.Tenant("acme")
			must(h.T, err)
			must(h.T, tenant.DropTree(h.Context(), "hoard"))
			return noKey
		},
		"a dropped tenant": func(h *hoard) func(int) bool {
			h.settle()
			must(h.T, h.db.DropTenant(h.Context(), "acme"))
			return noKey
		},
		"TTLs among lasting keys": func(h *hoard) func(int) bool {
			h.fill(everyEighth, 0, hoardTTL)
			h.pass(hoardTTL)
			return everyEighth
		},
		"TTLs among far longer ones": func(h *hoard) func(int) bool {
			h.fill(everyEighth, 1000*hoardTTL, hoardTTL)
			h.pass(hoardTTL)
			return everyEighth
		},
		"a default TTL": func(h *hoard) func(int) bool {
			must(h.T, h.tree.SetDefaultTTL(h.Context(), hoardTTL))
			h.fill(h.atStart, lattice.Forever, 0)
			h.pass(hoardTTL)
			return h.atStart
		},
		"TTLs that run out while closed": func(h *hoard) func(int) bool {
			h.fill(everyEighth, 0, time.Hour)
			h.restart(2 * time.Hour)
			return everyEighth
		},
	}
	for name, way := range ways {
		for _, valueBytes := range []int{384, 64 * kib} {
			t.Run(fmt.Sprintf("%s/%d", name, valueBytes), func(t *testing.T) {
				withHoard(t, valueBytes, func(h *hoard) {
					kept := way(h)
					h.pass(restTime)
					h.wantOnly(kept)
				})
			})
		}
	}
}

func TestAFewDeletesCauseNoRewriteAndThenNoIO(t *testing.T) {
	t.Parallel()
	withHoard(t, 384, func(h *hoard) {
		h.fill(func(i int) bool { return i%50 != 0 }, 0, hoardTTL)
		h.pass(hoardTTL + restTime)
		before, _ := tableFiles(h.T, h.disk)
		h.wantNoIO()

		h.deleteAllBut(func(i int) bool { return i%100 != 1 })
		must(h.T, h.tree.DeleteRange(h.Context(), lattice.Range{From: "00100", To: "00110"}))
		h.pass(restTime)
		var kept int64
		for _, name := range before {
			if info, err := h.disk.Stat(storeDir + "/tables/" + name); err == nil {
				kept += info.Size()
			}
		}
		if kept < hoardBytes/2 {
			h.Errorf("only %d KiB was not rewritten", kept/kib)
		}
		h.wantNoIO()
	})
}

func TestATrickleOfDeletesGathersInMemory(t *testing.T) {
	t.Parallel()
	withHoard(t, 384, func(h *hoard) {
		h.settle()
		h.restart(0)
		h.pass(restTime)
		before, _ := tableFiles(h.T, h.disk)
		for i := range 4 {
			must(h.T, h.tree.Delete(h.Context(), h.entries[i*len(h.entries)/4].Key))
			h.pass(30 * time.Second)
		}
		after, _ := tableFiles(h.T, h.disk)
		wantEqual(h.T, "files", slices.Max(after), slices.Max(before))
	})
}

func TestTheLogKeepsNoSparesOnceABurstHasEnded(t *testing.T) {
	t.Parallel()
	onStage(t, nil, func(s *stage) {
		for range 3 {
			s.spill()
			set(s.T, s.tree, "last", "value")
			s.pass(time.Second)
		}
		s.pass(restTime)
		names, err := s.disk.List(storeDir + "/log")
		must(s.T, err)
		wantEqual(s.T, fmt.Sprint("the number of ", names), len(names), 1)
	})
}

func TestTheBallastShrinksWithTheStore(t *testing.T) {
	t.Parallel()
	withHoard(t, 64*kib, func(h *hoard) {
		h.disk.SetCapacity(1 << 30)
		h.opts.DiskReserve = 16 * mib
		h.restart(0)
		h.settle()
		full := h.disk.Used()
		// The files go some time after the tables have let go of them.
		hang := h.disk.Hang(latticetest.OpRemove, "tables/*")
		h.Cleanup(hang.Heal)
		must(h.T, h.db.DropTenant(h.Context(), "acme"))
		h.pass(restTime)
		hang.Heal()
		h.pass(restTime)
		if used := h.disk.Used(); full < 8*mib || used > mib {
			h.Errorf("the store went from %d KiB to %d", full/kib, used/kib)
		}
	})
}
