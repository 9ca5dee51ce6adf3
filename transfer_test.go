package lattice_test

import (
	"context"
	"encoding/binary"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lattice-kv/lattice"
)

var transferSeeds = flag.Uint64("transfer.seeds", effort[uint64](4, 2), "how many runs of transfers to make")

var bankTrees = []string{"a", "b", "c"}

// A holding is some rows of each tree, which all begin with its balance there. Its
// balances sum to zero, unless it is the subject of batches for one tree.
type holding struct {
	name           string
	rows, rowBytes int
	between        []string // the names that it is moved between
}

func (h holding) row(i int) string { return fmt.Sprintf("%s/%02d", h.name, i) }

func balanceIn(value []byte) int64 {
	if value == nil {
		return 0
	}
	return int64(binary.LittleEndian.Uint64(value))
}

// move makes one batch, on condition that the balances are as it read them.
func (h holding) move(ctx context.Context, db *lattice.DB, rng *rand.Rand) error {
	var ops []lattice.Op
	amount := 1 + rng.Int64N(100)
	for _, i := range rng.Perm(len(h.between))[:min(2, len(h.between))] {
		tree, err := db.Tree(h.between[i])
		if err != nil {
			return err
		}
		e, err := tree.GetEntry(ctx, h.row(0))
		if absentIsFine(err) != nil {
			return err
		}
		value := make([]byte, h.rowBytes)
		binary.LittleEndian.PutUint64(value, uint64(balanceIn(e.Value)+amount))
		if amount = -amount; len(h.between) == 1 {
			entries := make([]lattice.Entry, h.rows)
			for row := range entries {
				entries[row] = lattice.Entry{Key: h.row(row), Value: value}
			}
			return tree.SetMany(ctx, entries)
		}
		ops = append(ops, lattice.CheckOp(h.row(0), e.Version).In(h.between[i]))
		for row := range h.rows {
			ops = append(ops, lattice.SetOp(h.row(row), value).In(h.between[i]))
		}
	}
	return errOf(db.SetManyAtomic(ctx, ops))
}

func (h holding) audit(c contents) error {
	var sum int64
	for _, tree := range bankTrees {
		first := c[tree][h.row(0)]
		for row := range h.rows {
			if e := c[tree][h.row(row)]; e.Version != first.Version || balanceIn(e.Value) != balanceIn(first.Value) {
				return fmt.Errorf("in %s, rows 0 and %d of %s are from different batches", tree, row, h.name)
			}
		}
		sum += balanceIn(first.Value)
	}
	if sum != 0 && len(h.between) > 1 {
		return fmt.Errorf("the balances of %s sum to %d", h.name, sum)
	}
	return nil
}

type bank struct {
	*testing.T
	db       *lattice.DB
	holdings []holding
}

func (b *bank) audit(what string, c contents) {
	for _, h := range b.holdings {
		if err := h.audit(c); err != nil {
			b.Fatalf("%s: %v", what, err)
		}
	}
}

func (b *bank) auditSnapshot(what string, db *lattice.DB) contents {
	snapshot, c := snapshotOf(b.T, db), contents{}
	defer snapshot.Close()
	for _, name := range bankTrees {
		c[name] = map[string]lattice.Entry{}
		for e, err := range treeAt(b.T, snapshot, name).Scan(b.Context(), lattice.Range{}) {
			must(b.T, err)
			c[name][e.Key] = e
		}
	}
	b.audit(what, c)
	return c
}

func (b *bank) auditAtRest(what string, db *lattice.DB, withFeeds bool) {
	want := b.auditSnapshot(what, db)
	type share struct {
		tree string
		lattice.Batch
	}
	var shares []share
	replayed := contents{}
	for _, name := range bankTrees {
		tree := treeOf(b.T, db, name)
		if recount(b.T, tree); withFeeds {
			batches, err := readFeed(b.T, cursorOf(b.T, tree, "audit"))
			must(b.T, err)
			replayed[name] = map[string]lattice.Entry{}
			for i, batch := range batches {
				if shares = append(shares, share{name, batch}); i > 0 && batch.Version.Compare(batches[i-1].Version) <= 0 {
					b.Fatalf("%s: the feed of %s has %v after %v", what, name, batch.Version, batches[i-1].Version)
				}
			}
		}
	}
	slices.SortFunc(shares, func(x, y share) int { return x.Version.Compare(y.Version) })
	for i, s := range shares {
		if replay(replayed, s.tree, s.Batch); i+1 == len(shares) || shares[i+1].Version != s.Version {
			b.audit(fmt.Sprint(what, ", in the feeds at ", s.Version), replayed)
		}
	}
	if withFeeds {
		must(b.T, want.diff(replayed))
	}
}

// work moves a holding a few times or, if it is relentless, until all the others have done so.
func (b *bank) work(h holding, relentless bool, rng *rand.Rand, unfinished *atomic.Int64) {
	enough, tooMany := effort(6, 3), 200
	for done := 0; (done < enough || relentless && unfinished.Load() > 0) && !b.Failed(); {
		ctx, cancel := fickle(b.Context(), rng)
		err := h.move(ctx, b.db, rng)
		switch hint, _ := lattice.RetryAfter(err); {
		case err == nil:
			if done++; done == enough {
				unfinished.Add(-1)
			} else if done == tooMany && h.rows > 1 {
				b.Errorf("%s has been moved %d times, and some other holding starves", h.name, done)
			}
		case errors.Is(err, lattice.ErrSaturated):
			time.Sleep(min(hint, 10*time.Millisecond))
		case !errors.Is(err, ctx.Err()) && !errors.Is(err, lattice.ErrVersionMismatch):
			b.Errorf("moving %s: %v", h.name, err)
		}
		cancel()
	}
}

func TestLargeTransfersKeepTheirSums(t *testing.T) {
	t.Parallel()
	for seed := range *transferSeeds {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			t.Parallel()
			synctest.Test(t, func(t *testing.T) { (&bank{T: t}).run(seed) })
		})
	}
}

func (b *bank) run(seed uint64) {
	t := b.T
	// A swap makes gaps in the feeds, so a run has one or the other.
	swaps, roomy := seed&1 != 0, seed&2 != 0
	m, rng := newMachine(), rand.New(rand.NewPCG(seed, 0))
	opts := small(m)
	if roomy { // The queue holds them all. Otherwise it holds one large batch, and refuses the largest.
		opts.MemoryBudget *= 6
	}
	b.db, b.holdings = open(t, opts), []holding{
		{"small", 1, 8, bankTrees},
		{"aliased", 1, 8, []string{"a", "alias"}},
		{"large", 20, 8 * kib, bankTrees},
		{"large and aliased", 20, 8 * kib, []string{"alias", "a"}},
		{"only a", 40, 8 * kib, []string{"a"}},
		{"only b", 40, 8 * kib, []string{"alias"}},
	}
	for _, name := range bankTrees {
		// It is near enough that writes are planned, and never reached.
		must(t, treeOf(t, b.db, name).SetLimit(t.Context(), lattice.DimensionKeys, 100))
		if !swaps {
			cursorOf(t, treeOf(t, b.db, name), "audit")
		}
	}
	must(t, b.db.SetAlias(t.Context(), "alias", "b"))

	var (
		mu      sync.Mutex
		outages []*machine
		next    = 1 + rng.IntN(100)
	)
	m.before(func(c call) error {
		if c.verb == "sync" && strings.Contains(c.path, "/log/") {
			time.Sleep(time.Millisecond)
		}
		mu.Lock()
		defer mu.Unlock()
		if next--; next == 0 && len(outages) < effort(5, 2) {
			outages, next = append(outages, m.cutPower(50*rng.IntN(3), rng.Uint64())), 1+rng.IntN(300)
		}
		return nil
	})

	var (
		running    sync.WaitGroup
		unfinished atomic.Int64
	)
	defer running.Wait() // They stop at a failure.
	unfinished.Store(int64(len(b.holdings)))
	for i, h := range b.holdings {
		running.Go(func() { b.work(h, roomy || h.rows == 1, rand.New(rand.NewPCG(seed, uint64(1+i))), &unfinished) })
	}
	for i, began := 0, time.Now(); unfinished.Load() > 0 && !t.Failed(); i++ {
		if time.Sleep(9 * time.Millisecond); time.Since(began) > patience {
			t.Fatal("the transfers are stuck")
		}
		if b.auditSnapshot("a snapshot", b.db); swaps && i%3 == 0 {
			must(t, b.db.SetAlias(t.Context(), "alias", bankTrees[1+i%2]))
		}
	}
	running.Wait()
	set(t, treeOf(t, b.db, "barrier"), "after those", "in doubt")
	b.auditAtRest("at the end", b.db, !swaps)
	must(t, b.db.Close())
	for i, restarted := range outages {
		db := open(t, small(restarted))
		b.auditAtRest(fmt.Sprint("after power cut ", i), db, !swaps)
		must(t, db.Close())
	}
}
