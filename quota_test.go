package lattice_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lattice-kv/lattice"
)

// wantUsage requires that a tree's usage is that of some entries.
func wantUsage(t *testing.T, tree *lattice.Tree, entries []lattice.Entry) {
	t.Helper()
	var bytes int64
	for _, e := range entries {
		bytes += int64(len(e.Key) + len(e.Value))
	}
	u, err := tree.Usage(t.Context())
	if must(t, err); u.Keys != int64(len(entries)) || u.Bytes != bytes {
		t.Fatalf("%s uses %d keys and %d bytes, and a recount finds %d and %d", brief(tree.Name()), u.Keys, u.Bytes, len(entries), bytes)
	}
}

// recount checks a tree's usage against a scan, and returns how many keys it has.
func recount(t *testing.T, tree *lattice.Tree) int {
	t.Helper()
	entries, err := collect(tree.Scan(t.Context(), lattice.Range{}))
	must(t, err)
	wantUsage(t, tree, entries)
	return len(entries)
}

func wantBreach(t *testing.T, err error, want lattice.QuotaExceededError) {
	t.Helper()
	got, ok := errors.AsType[*lattice.QuotaExceededError](err)
	if _, waitingHelps := lattice.RetryAfter(err); !ok || *got != want || waitingHelps || !lattice.IsRefusal(err) {
		t.Fatalf("got %v, want %v", err, &want)
	}
}

func TestACapBelowUsageRefusesOnlyGrowth(t *testing.T) {
	t.Parallel()
	ctx, db := t.Context(), open(t, small(newDisk()))
	tree := treeOf(t, db, "a")
	must(t, tree.SetMany(ctx, numbered("k", 10, 94, 0))) // of 100 bytes each
	must(t, tree.SetLimit(ctx, lattice.DimensionKeys, 5))
	must(t, tree.SetLimit(ctx, lattice.DimensionBytes, 500))

	wantBreach(t, tree.Set(ctx, "new", nil), lattice.QuotaExceededError{Tree: "a", Dimension: lattice.DimensionKeys, Current: 10, Requested: 1, Limit: 5})
	wantBreach(t, tree.Set(ctx, "k00000", noise(0, 95)), lattice.QuotaExceededError{Tree: "a", Dimension: lattice.DimensionBytes, Current: 1000, Requested: 1, Limit: 500})
	must(t, tree.Set(ctx, "k00000", noise(1, 94)))
	must(t, tree.Set(ctx, "k00000", nil))
	must(t, tree.SetMany(ctx, []lattice.Entry{{Key: "k00000", Value: noise(0, 94)}, {Key: "k00001"}}))
	must(t, tree.Delete(ctx, "k00001"))
	must(t, tree.DeleteRange(ctx, lattice.Range{From: "k00005"}))
	set(t, tree, "fits", "")
	wantError(t, "a sixth key", tree.Set(ctx, "sixth", nil), lattice.ErrQuotaExceeded)
	must(t, tree.SetLimit(ctx, lattice.DimensionKeys, 6))
	set(t, tree, "sixth", "")
	if n := recount(t, tree); n != 6 {
		t.Errorf("it has %d keys, want 6", n)
	}
	must(t, tree.SetLimit(ctx, lattice.DimensionKeys, 0))
	must(t, db.DropTree(ctx, "a"))
	set(t, tree, "afresh", "")
}

// cappedTrees returns trees that share a cap on keys: one with its own, or a tenant's three.
func cappedTrees(t *testing.T, db *lattice.DB, ofTenant bool, keys int64) (trees []*lattice.Tree) {
	t.Helper()
	if !ofTenant {
		tree := treeOf(t, db, "a")
		must(t, tree.SetLimit(t.Context(), lattice.DimensionKeys, keys))
		return append(trees, tree)
	}
	tenant, err := db.Tenant("x")
	must(t, err)
	must(t, tenant.SetLimit(t.Context(), lattice.DimensionKeys, keys))
	for _, name := range []string{"a", "b", "c"} {
		tree, err := tenant.Tree(name)
		must(t, err)
		trees = append(trees, tree)
	}
	return trees
}

func forTreeAndTenant(t *testing.T, test func(t *testing.T, ofTenant bool)) {
	t.Helper()
	for name, ofTenant := range map[string]bool{"tree": false, "tenant": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, ofTenant)
		})
	}
}

// patient returns options under which no slow machine has a write refused for pressure.
func patient(opts *lattice.Options) *lattice.Options {
	opts.Saturation.SampleInterval, opts.Admission.CallBudget = lattice.Off, patience
	return opts
}

func TestRacingWritersFillACapExactly(t *testing.T) {
	t.Parallel()
	forTreeAndTenant(t, func(t *testing.T, ofTenant bool) {
		t.Helper()
		const writers = 32
		limit := effort(30_000, 5_000)
		trees := cappedTrees(t, open(t, patient(small(newDisk()))), ofTenant, int64(limit))
		var accepted atomic.Int64
		var running sync.WaitGroup
		for w := range writers {
			running.Go(func() {
				tree := trees[w%len(trees)]
				// Each batch is written twice, so that the bound runs far ahead of the truth.
				for i, size := 0, 1+7*w; size > 0; i++ {
					batch := numbered(fmt.Sprintf("%d/%d/", w, i), size, 8, 0)
					if err := tree.SetMany(t.Context(), batch); errors.Is(err, lattice.ErrQuotaExceeded) {
						size /= 2
					} else if err := errors.Join(err, tree.SetMany(t.Context(), batch)); err != nil {
						t.Errorf("a batch, or the same again: %v", err)
						return
					} else {
						accepted.Add(int64(size))
					}
				}
			})
		}
		running.Wait()
		found := 0
		for _, tree := range trees {
			found += recount(t, tree)
		}
		if found != limit || accepted.Load() != int64(limit) {
			t.Errorf("%d keys were accepted and %d found, under a cap of %d", accepted.Load(), found, limit)
		}
	})
}

func TestRoomThatIsMadeAtACapCanBeUsedAtOnce(t *testing.T) {
	t.Parallel()
	forTreeAndTenant(t, func(t *testing.T, ofTenant bool) {
		t.Helper()
		const writers, each = 16, 100
		ctx := t.Context()
		trees := cappedTrees(t, open(t, patient(small(newDisk()))), ofTenant, writers*each)
		key := func(w, i int) string { return fmt.Sprintf("%02d/%05d", w, i) }
		var running sync.WaitGroup
		for w := range writers {
			running.Go(func() {
				tree, value := trees[w%len(trees)], noise(0, kib)
				for i := range each + effort(300, 60) {
					var err error
					if i >= each && i%4 == 0 {
						err = tree.DeleteRange(ctx, lattice.Range{From: key(w, 0), To: key(w, i-each+1)})
					} else if i >= each {
						err = tree.Delete(ctx, key(w, i-each))
					}
					if err = errors.Join(err, tree.Set(ctx, key(w, i), value)); err != nil {
						t.Errorf("a write that fits: %v", err)
						return
					}
				}
			})
		}
		running.Wait()
		for _, tree := range trees {
			recount(t, tree)
		}
		wantError(t, "one key more", trees[0].Set(ctx, "more", nil), lattice.ErrQuotaExceeded)
	})
}

func TestUsageSurvivesACrowdOfEveryKindOfWrite(t *testing.T) {
	t.Parallel()
	for _, limit := range []int{300, 6000, 1 << 30} {
		t.Run(fmt.Sprint(limit), func(t *testing.T) {
			t.Parallel()
			m := newMachine()
			db := open(t, patient(small(m)))
			tree := cappedTrees(t, db, false, int64(limit))[0]
			var running sync.WaitGroup
			for w := range 12 {
				running.Go(func() {
					rng := rand.New(rand.NewPCG(uint64(w), 0))
					for range effort(250, 40) {
						err := anyWrite(t.Context(), tree, rng)
						if err != nil && !lattice.IsRefusal(err) && !errors.Is(err, context.DeadlineExceeded) {
							t.Error(err)
						}
						if rng.IntN(50) > 0 {
							continue
						}
						if entries, err := collect(tree.Scan(t.Context(), lattice.Range{})); err != nil || len(entries) > limit {
							t.Errorf("a scan found %d keys: %v", len(entries), err)
						}
					}
				})
			}
			running.Wait()
			must(t, tree.Delete(t.Context(), "")) // It follows any write whose caller left.
			time.Sleep(briefTTL)
			recount(t, tree)
			recount(t, treeOf(t, open(t, small(m.cutPower(50, 0))), "a"))
		})
	}
}

const briefTTL = 20 * time.Millisecond

func anyWrite(ctx context.Context, tree *lattice.Tree, rng *rand.Rand) error {
	key := func() string { return fmt.Sprintf("%04d", rng.IntN(10_000)) }
	ttl := lattice.TTL([]time.Duration{0, 0, time.Hour, briefTTL / 4, briefTTL}[rng.IntN(5)])
	if rng.IntN(8) == 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Duration(rng.IntN(500))*time.Microsecond)
		defer cancel()
	}
	switch n := rng.IntN(100); {
	case n < 3:
		return tree.DeleteRange(ctx, lattice.Range{Prefix: key()[:1+rng.IntN(3)]})
	case n < 20:
		return tree.Delete(ctx, key())
	case n < 50:
		return tree.Set(ctx, key(), noise(0, rng.IntN(kib)), ttl)
	}
	entries := make([]lattice.Entry, 1+rng.IntN(100))
	for i := range entries {
		entries[i] = lattice.Entry{Key: key(), Value: make([]byte, rng.IntN(30))}
	}
	return tree.SetMany(ctx, entries, ttl)
}

func TestNoPartOfARefusedBatchIsWritten(t *testing.T) {
	t.Parallel()
	ctx, m := t.Context(), newMachine()
	db := open(t, small(m))
	tree := cappedTrees(t, db, false, 2)[0]
	must(t, tree.SetMany(ctx, numbered("k", 2, 10, 0)))
	cursor := cursorOf(t, tree, "c")
	wantError(t, "a batch with one new key", tree.SetMany(ctx, numbered("k", 3, 0, 0)), lattice.ErrQuotaExceeded)
	wantUsage(t, tree, numbered("k", 2, 10, 0))
	if batches, err := readFeed(t, cursor); err != nil || len(batches) > 0 {
		t.Errorf("the feed has %d batches: %v", len(batches), err)
	}
	wantValue(t, treeOf(t, reopen(t, db, small(m)), "a"), "k00000", string(numbered("k", 2, 10, 0)[0].Value))
}

func TestOnlyAFloodOfRefusalsBesideOtherWritersIsDrawnOut(t *testing.T) {
	onStage(t, nil, func(s *stage) {
		full := treeOf(s.T, s.db, "full")
		must(s.T, full.SetLimit(s.Context(), lattice.DimensionKeys, 0))
		refuse := func(n int, opts ...lattice.WriteOption) time.Duration {
			began := time.Now()
			for range n {
				wantError(s.T, "Set", full.Set(s.Context(), "key", nil, opts...), lattice.ErrQuotaExceeded)
			}
			return time.Since(began)
		}
		alone := refuse(1000)
		s.pass(time.Second)
		set(s.T, s.tree, "key", "value")
		if few, noWait, many := refuse(100), refuse(1000, lattice.NoWait()), refuse(100); alone != 0 || few != 0 || noWait != 0 || many == 0 {
			s.Errorf("refusals took %v alone; beside a writer, a few took %v, NoWait %v, and many %v", alone, few, noWait, many)
		}
	})
}

func TestCapCountsAPlannedWriteBeforeTheNextOfItsGroup(t *testing.T) {
	onStage(t, nil, func(s *stage) {
		must(s.T, s.tree.SetLimit(s.Context(), lattice.DimensionKeys, 2))
		recount(s.T, s.tree)
		s.pass(time.Minute)
		hang, other := occupyLog(s.T, s.disk, setter(s.Context(), treeOf(s.T, s.db, "other"), "key", ""))
		// Only the first needs a plan to be seen to fit.
		planned := enqueue(s.T, s.db, func() error { return s.tree.SetMany(s.Context(), []lattice.Entry{{Key: "first"}, {Key: "second"}}) })
		unplanned := s.start("third")
		hang.Heal()
		must(s.T, errors.Join(<-other, <-planned))
		wantError(s.T, "the third key", <-unplanned, lattice.ErrQuotaExceeded)
	})
}
