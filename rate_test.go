package lattice_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/lattice-kv/lattice"
)

func usageOf(t *testing.T, tenant *lattice.Tenant) lattice.Usage {
	t.Helper()
	u, err := tenant.Usage(t.Context())
	must(t, err)
	return u
}

// limited gives the tenant acme a limit, and returns it with its tree a.
func (s *stage) limited(d lattice.Dimension, n int64) (*lattice.Tenant, *lattice.Tree) {
	s.Helper()
	acme := tenantNamed(s.T, s.db, "acme")
	must(s.T, acme.SetLimit(s.Context(), d, n))
	return acme, treeIn(s.T, acme, "a")
}

// wantWait requires a refusal by a limit of acme's that passes after some time, and returns
// the hint. That is jittered, but never too soon.
func wantWait(t *testing.T, err error, d lattice.Dimension, current, requested, limit int64, wait time.Duration) time.Duration {
	t.Helper()
	hint, retry := lattice.RetryAfter(err)
	want := lattice.QuotaExceededError{Tree: "t/acme/a", Tenant: "acme", Dimension: d, Current: current, Requested: requested, Limit: limit, RetryAfter: hint}
	got, ok := errors.AsType[*lattice.QuotaExceededError](err)
	if !ok || *got != want || !retry || !lattice.IsRefusal(err) || !errors.Is(err, lattice.ErrQuotaExceeded) || errors.Is(err, lattice.ErrSaturated) {
		t.Fatalf("got %v, want %v", err, &want)
	}
	if hint < wait || hint > wait+wait/4+2*time.Millisecond {
		t.Fatalf("the hint is %v, for a wait of %v", hint, wait)
	}
	return hint
}

const (
	opsRate   = lattice.DimensionOpsPerSecond
	bytesRate = lattice.DimensionBytesPerSecond
)

func TestRateAdmitsASecondsBurstAndThenItsPace(t *testing.T) {
	onStage(t, nil, func(s *stage) {
		acme, tree := s.limited(opsRate, 10)
		s.pass(time.Minute) // which earns nothing
		must(s.T, treeIn(s.T, acme, "b").SetMany(s.Context(), numbered("k", 7, 1, 0)))
		wantWait(s.T, tree.SetMany(s.Context(), numbered("k", 5, 1, 0)), opsRate, 7, 5, 10, 200*time.Millisecond)
		set(s.T, tree, "key", "value")
		must(s.T, tree.Delete(s.Context(), "key"))
		must(s.T, tree.DeleteRange(s.Context(), lattice.Range{}))
		wantWait(s.T, tree.Delete(s.Context(), "key"), opsRate, 10, 1, 10, 100*time.Millisecond)
		set(s.T, treeIn(s.T, tenantNamed(s.T, s.db, "other"), "a"), "key", "value")
		wantEqual(s.T, "usage", usageOf(s.T, acme).Quotas[opsRate], lattice.Quota{Dimension: opsRate, Used: 10, Limit: 10, Advisory: lattice.Unlimited, Refused: 2})

		// Hammering neither gains nor loses anything.
		accepted := 0
		for range 300 {
			if s.pass(10 * time.Millisecond); tree.Set(s.Context(), "key", nil) == nil {
				accepted++
			}
		}
		wantEqual(s.T, "writes in three seconds", accepted, 30)
	})
}

func TestWaitingForTheHintIsEnough(t *testing.T) {
	for d, limit := range map[lattice.Dimension]int64{opsRate: 7, bytesRate: 1000, lattice.DimensionMemory: 2000} {
		t.Run(d.String(), func(t *testing.T) {
			onStage(t, nil, func(s *stage) {
				_, tree := s.limited(d, limit)
				refusals := 0
				for i := range 60 {
					entries := numbered("k", 1+i*7%12, 130, 0)
					if hint, retry := lattice.RetryAfter(tree.SetMany(s.Context(), entries)); retry {
						s.pass(hint)
						must(s.T, tree.SetMany(s.Context(), entries))
						refusals++
					}
				}
				if refusals < 20 {
					s.Errorf("only %d writes were told to wait", refusals)
				}
			})
		})
	}
}

func TestBatchLargerThanTheBurstPassesOnCredit(t *testing.T) {
	for d, unit := range map[lattice.Dimension]int64{opsRate: 1, bytesRate: 100} {
		onStage(t, nil, func(s *stage) {
			_, tree := s.limited(d, 10*unit)
			one, large := numbered("k", 1, 94, 0), numbered("k", 50, 94, 0)
			must(s.T, tree.SetMany(s.Context(), one))
			s.pass(wantWait(s.T, tree.SetMany(s.Context(), large), d, unit, 50*unit, 10*unit, 100*time.Millisecond))
			must(s.T, tree.SetMany(s.Context(), large))
			s.pass(wantWait(s.T, tree.SetMany(s.Context(), one), d, 50*unit, unit, 10*unit, 4100*time.Millisecond))
			must(s.T, tree.SetMany(s.Context(), one))
		})
	}
}

func TestWhatCanNeverPassIsNotToldToRetry(t *testing.T) {
	for d, requested := range map[lattice.Dimension]int64{opsRate: 1, bytesRate: 8} {
		onStage(t, nil, func(s *stage) {
			// Limits that would pass by themselves are reached as well.
			s.limited(opsRate+bytesRate-d, 1)
			_, tree := s.limited(lattice.DimensionMemory, 10)
			set(s.T, tree, "key", "value")
			wantTooLarge(s.T, "a batch over the memory limit", tree.Set(s.Context(), "key", noise(0, 8)), 10)
			s.limited(d, 0)
			wantBreach(s.T, tree.Set(s.Context(), "key", []byte("value")), lattice.QuotaExceededError{Tree: "t/acme/a", Tenant: "acme", Dimension: d, Requested: requested})
		})
	}
}

func TestChangedRateAppliesAtOnce(t *testing.T) {
	onStage(t, nil, func(s *stage) {
		acme, tree := s.limited(bytesRate, 100_000)
		must(s.T, tree.SetMany(s.Context(), numbered("k", 1000, 94, 0)))

		// What was within the old rate is no debt under the new.
		s.limited(bytesRate, 100)
		s.pass(wantWait(s.T, tree.Set(s.Context(), "key", noise(0, 47)), bytesRate, 100, 50, 100, time.Second/2))
		must(s.T, tree.Set(s.Context(), "key", noise(0, 47)))
		s.limited(bytesRate, 1000)
		must(s.T, tree.Set(s.Context(), "key", noise(0, 897)))
		must(s.T, acme.ClearLimit(s.Context(), bytesRate))
		must(s.T, tree.Set(s.Context(), "key", noise(0, 5000)))
		s.limited(bytesRate, 10)
		set(s.T, tree, "key", "value")
	})
}

// The wall clock in a synctest bubble reads the year 2000, so a store that is taken
// in and out of one sees it step by decades. No test can step it under an open store.
func TestStepsOfTheWallClockMoveNoLimiter(t *testing.T) {
	disk := vfs.NewMem()
	spend := func(t *testing.T) *lattice.Tree {
		t.Helper()
		acme := tenantNamed(t, open(t, small(disk)), "acme")
		must(t, acme.SetLimit(t.Context(), opsRate, 1))
		tree := treeIn(t, acme, "a")
		must(t, tree.SetMany(t.Context(), numbered("k", 3600, 1, 0)))
		wantError(t, "a write within the hour", tree.Set(t.Context(), "key", nil), lattice.ErrQuotaExceeded)
		return tree
	}
	t.Run("now", func(t *testing.T) { spend(t) })
	synctest.Test(t, func(t *testing.T) {
		tree := spend(t)
		time.Sleep(time.Minute)
		wantWait(t, tree.Set(t.Context(), "key", nil), opsRate, 3540, 1, 1, 59*time.Minute)
	})
	t.Run("now again", func(t *testing.T) { spend(t) })
}

func TestReadsPayOpsAndMeetNoOtherLimit(t *testing.T) {
	onStage(t, nil, func(s *stage) {
		ctx := s.Context()
		acme, tree := s.limited(opsRate, lattice.Unlimited)
		must(s.T, tree.SetMany(ctx, numbered("k", 2*lattice.PageEntries+1, 1, 0)))
		for _, d := range acme.Dimensions() {
			s.limited(d, 0)
		}
		s.limited(opsRate, 10)
		spent := func(what string, err error, want int64) {
			s.Helper()
			must(s.T, err)
			wantEqual(s.T, "ops after "+what, usageOf(s.T, acme).Quotas[opsRate].Used, want)
		}
		spent("a Get", errOf(tree.Get(ctx, "k00000")), 1)
		wantAbsent(s.T, treeIn(s.T, acme, "absent"), "key")
		spent("a GetMany", errOf(tree.GetMany(ctx, []string{"k00000", "k00001", "absent"})), 5)
		spent("a full page", errOf(collect(tree.Scan(ctx, lattice.Range{To: "k01000"}))), 6)
		spent("three pages", errOf(collect(tree.Scan(ctx, lattice.Range{}))), 9)

		// A scan that has begun waits for its pages.
		began := time.Now()
		entries, err := collect(tree.Scan(ctx, lattice.Range{}))
		if must(s.T, err); len(entries) != 2*lattice.PageEntries+1 || time.Since(began).Round(time.Millisecond) != 200*time.Millisecond {
			s.Errorf("the scan gave %d entries in %v", len(entries), time.Since(began))
		}
		const next = 100*time.Millisecond - time.Microsecond
		wantWait(s.T, errOf(collect(tree.Scan(ctx, lattice.Range{}))), opsRate, 10, 1, 10, next)
		wantWait(s.T, errOf(tree.GetMany(ctx, []string{"key"})), opsRate, 10, 1, 10, next)
		s.pass(wantWait(s.T, errOf(tree.Get(ctx, "k00000")), opsRate, 10, 1, 10, next))
		must(s.T, errOf(tree.Get(ctx, "k00000")))
		wantEqual(s.T, "refusals", usageOf(s.T, acme).Quotas[opsRate].Refused, 3)
	})
}

func TestCallThatWritesNothingSpendsNothing(t *testing.T) {
	for name, fail := range map[string]func(*stage, *lattice.Tree) error{
		"the other rate": func(s *stage, tree *lattice.Tree) error { return tree.Set(s.Context(), "key", noise(0, 995)) },
		"a cap":          func(s *stage, tree *lattice.Tree) error { return tree.SetMany(s.Context(), numbered("k", 5, 1, 0)) },
		"a new tree's cap": func(s *stage, _ *lattice.Tree) error {
			return treeIn(s.T, tenantNamed(s.T, s.db, "acme"), "new").SetMany(s.Context(), numbered("k", 5, 1, 0))
		},
		"a shut gate": func(s *stage, tree *lattice.Tree) error {
			s.breakLog()
			return tree.Set(s.Context(), "key", nil, lattice.NoWait())
		},
		"a cancellation": func(s *stage, tree *lattice.Tree) error {
			occupyLog(s.T, s.disk, setter(s.Context(), s.tree, "key", "value"))
			ctx, cancel := context.WithCancel(s.Context())
			result := start(setter(ctx, tree, "key", "value"))
			synctest.Wait()
			cancel()
			return <-result
		},
	} {
		t.Run(name, func(t *testing.T) {
			onStage(t, nil, func(s *stage) {
				s.limited(lattice.DimensionKeys, 5)
				s.limited(opsRate, 10)
				acme, tree := s.limited(bytesRate, 1000)
				set(s.T, tree, "key", "value")
				if err := fail(s, tree); !lattice.IsRefusal(err) && !errors.Is(err, context.Canceled) {
					s.Fatalf("the write: %v", err)
				}
				u := usageOf(s.T, acme)
				wantEqual(s.T, "ops, bytes and memory", [3]int64{u.Quotas[opsRate].Used, u.Quotas[bytesRate].Used, u.Memory}, [3]int64{1, 8, 8})
			})
		})
	}
}

func TestAdvisoryLimitCountsWhatItWouldRefuseAndRefusesNothing(t *testing.T) {
	// Each write is of 100 bytes, to a tree of its own, and each limit has room for three.
	for d, limit := range map[lattice.Dimension]int64{
		lattice.DimensionKeys: 3, lattice.DimensionBytes: 300, lattice.DimensionMemory: 300, lattice.DimensionTrees: 3, opsRate: 3, bytesRate: 300,
	} {
		onStage(t, nil, func(s *stage) {
			acme := tenantNamed(s.T, s.db, "acme")
			must(s.T, acme.SetAdvisoryLimit(s.Context(), d, limit))
			for i := range 5 {
				must(s.T, treeIn(s.T, acme, fmt.Sprint(i)).SetMany(s.Context(), numbered("k", 1, 94, 0)))
			}
			must(s.T, acme.ClearAdvisoryLimit(s.Context(), d))
			must(s.T, treeIn(s.T, acme, "later").SetMany(s.Context(), numbered("k", 1, 94, 0)))
			for _, q := range usageOf(s.T, acme).Quotas {
				if q.Refused != 0 || q.Dimension == d && q.WouldRefuse != 2 || q.Dimension != d && q.WouldRefuse != 0 {
					s.Errorf("under an advisory limit on %v: %+v", d, q)
				}
			}
		})
	}
}

func TestMemoryLimitHoldsUntilTheWritesAreInTables(t *testing.T) {
	onStage(t, nil, func(s *stage) {
		acme, tree := s.limited(lattice.DimensionMemory, 1000)
		hang := hangBackground(s.T, s.disk)
		must(s.T, tree.SetMany(s.Context(), numbered("k", 10, 94, 0)))
		for range 3 {
			s.pass(wantWait(s.T, tree.Set(s.Context(), "key", nil), lattice.DimensionMemory, 1000, 3, 1000, 700*time.Millisecond))
		}
		set(s.T, s.tree, "another's", "write")
		must(s.T, tree.Delete(s.Context(), "k00000"))
		hang.Heal()
		s.pass(time.Second)
		if u := usageOf(s.T, acme); u.Memory > 6 || u.Bytes != 900 {
			s.Errorf("once the tables are written: %+v", u)
		}
		must(s.T, tree.SetMany(s.Context(), numbered("k", 9, 94, 0)))
	})
}

func TestMemoryLimitCountsWritesThatAreQueued(t *testing.T) {
	onStage(t, nil, func(s *stage) {
		_, tree := s.limited(lattice.DimensionMemory, 10)
		hang, _ := occupyLog(s.T, s.disk, setter(s.Context(), s.tree, "key", "value"))
		queued := start(setter(s.Context(), tree, "key", "value"))
		synctest.Wait()
		wantWait(s.T, tree.Set(s.Context(), "key", nil), lattice.DimensionMemory, 8, 3, 10, 700*time.Millisecond)
		hang.Heal()
		must(s.T, <-queued)
	})
}

func TestWriterWaitsForRatesAndMemory(t *testing.T) {
	for d, limit := range map[lattice.Dimension]int64{opsRate: 20, bytesRate: 2000, lattice.DimensionMemory: 2000} {
		onStage(t, nil, func(s *stage) {
			acme, tree := s.limited(d, limit)
			writer, entries, began := tree.NewWriter(), numbered("k", 200, 94, 0), time.Now()
			for _, e := range entries {
				must(s.T, errOf(writer.Set(s.Context(), e.Key, e.Value)))
			}
			must(s.T, writer.Close(s.Context()))
			if took := time.Since(began); took > 20*time.Second || d != lattice.DimensionMemory && took < 9*time.Second {
				s.Errorf("ten times the limit on %v took %v of virtual time", d, took)
			}
			wantUsage(s.T, tree, entries)
			if n := usageOf(s.T, acme).Quotas[d].Refused; n > 20 {
				s.Errorf("%d refusals for %v, which is more than it had to wait", n, d)
			}
		})
	}
}

func TestWriterInDebtNoticesARaisedRateOrAPause(t *testing.T) {
	for _, want := range []error{nil, lattice.ErrPaused} {
		onStage(t, nil, func(s *stage) {
			acme, tree := s.limited(opsRate, 1)
			must(s.T, tree.SetMany(s.Context(), numbered("k", 100, 1, 0)))
			writer := tree.NewWriter()
			must(s.T, errOf(writer.Set(s.Context(), "key", nil)))
			if synctest.Wait(); want == nil {
				s.limited(opsRate, 1000)
			} else {
				must(s.T, acme.Pause(s.Context()))
			}
			wantError(s.T, "Close", writer.Close(s.within(2*time.Second)), want)
		})
	}
}

func TestEveryWayToCreateATreeMeetsTheLimitOnTrees(t *testing.T) {
	onStage(t, nil, func(s *stage) {
		ctx := s.Context()
		acme, first := s.limited(lattice.DimensionTrees, 1)
		cursorOf(s.T, first, "reader")
		must(s.T, acme.SetAlias(ctx, "live", "a"))
		tree := treeIn(s.T, acme, "b")
		for _, err := range []error{
			tree.Set(ctx, "key", nil), tree.Create(ctx), tree.SetLimit(ctx, lattice.DimensionKeys, 1),
			tree.SetDefaultTTL(ctx, time.Hour), errOf(tree.Cursor(ctx, "reader")), acme.SetAlias(ctx, "live", "b"),
		} {
			wantBreach(s.T, err, lattice.QuotaExceededError{Tree: "t/acme/b", Tenant: "acme", Dimension: lattice.DimensionTrees, Current: 1, Requested: 1, Limit: 1})
		}
		must(s.T, tree.Delete(ctx, "key"))
		set(s.T, treeIn(s.T, acme, "live"), "key", "value")
		wantListed(s.T, acme.Trees, "[a]")
		must(s.T, acme.DropTree(ctx, "a"))
		set(s.T, tree, "key", "value")
		wantListed(s.T, acme.Trees, "[b]")
	})
}

func TestRacingFirstWritesFillTheLimitOnTreesExactly(t *testing.T) {
	t.Parallel()
	const limit, trees, callersEach = 5, 20, 3
	ctx, db := t.Context(), open(t, patient(small(newDisk())))
	must(t, db.TenantDefaults().SetLimit(ctx, lattice.DimensionTrees, limit))
	for round := range 30 {
		tenant := tenantNamed(t, db, fmt.Sprint(round))
		var (
			callers  sync.WaitGroup
			accepted atomic.Int64
		)
		for i := range trees * callersEach {
			tree := treeIn(t, tenant, fmt.Sprint(i/callersEach))
			create := []func() error{setter(ctx, tree, "key", ""), func() error { return tree.Create(ctx) }, func() error { return errOf(tree.Cursor(ctx, "c")) }}
			callers.Go(func() {
				if err := create[i*(round%2)%len(create)](); err == nil {
					accepted.Add(1)
				} else {
					wantError(t, "a first write", err, lattice.ErrQuotaExceeded)
				}
			})
		}
		callers.Wait()
		names, err := tenant.Trees(ctx)
		if must(t, err); len(names) != limit || usageOf(t, tenant).Trees != limit || accepted.Load() != limit*callersEach {
			t.Fatalf("%d calls passed, and made the trees %v", accepted.Load(), names)
		}
	}
}
