package lattice_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lattice-kv/lattice"
	"github.com/lattice-kv/lattice/crdt"
	"github.com/lattice-kv/lattice/latticetest"
)

// streamOf yields entries from one buffer, which it reuses. It calls the hooks before each.
func streamOf(entries []lattice.Entry, hooks ...func(i int) error) iter.Seq2[lattice.Entry, error] {
	return func(yield func(lattice.Entry, error) bool) {
		var buffer []byte
		for i, e := range entries {
			var err error
			for _, hook := range hooks {
				err = errors.Join(err, hook(i))
			}
			buffer = append(buffer[:0], e.Value...)
			if e.Value = buffer; !yield(e, err) {
				return
			}
		}
	}
}

// onceLoaded is a hook that acts when n entries have been yielded and the load is at rest.
func onceLoaded(n int, act func()) func(int) error {
	return func(i int) error {
		if i == n {
			synctest.Wait()
			act()
		}
		return nil
	}
}

// wantPartial requires that a load stopped part of the way for a cause, and returns how
// many entries are in doubt.
func wantPartial(t *testing.T, loaded int64, err, cause error) (unknown int64) {
	t.Helper()
	p, ok := errors.AsType[*lattice.PartialError](err)
	if !ok || p.Done != loaded || !errors.Is(err, cause) || lattice.IsRefusal(err) || p.Unknown > 0 != errors.Is(err, lattice.ErrOutcomeUnknown) {
		t.Fatalf("loaded %d: %#v (%v), want a partial error for %v", loaded, err, err, cause)
	}
	return p.Unknown
}

// wantLoaded requires that the keys that begin with k are just these.
func wantLoaded(t *testing.T, tree *lattice.Tree, want []lattice.Entry) {
	t.Helper()
	got, err := collect(tree.Scan(t.Context(), lattice.Range{Prefix: "k"}))
	must(t, err)
	must(t, diffEntries(got, want))
}

func TestBulkLoadKeepsOrderAndSharesSyncs(t *testing.T) {
	onStage(t, func(o *lattice.Options) { o.MemoryBudget = 64 * mib }, func(s *stage) {
		c, rng := cursorOf(s.T, s.tree, "check"), rand.New(rand.NewPCG(1, 2))
		entries, want := numbered("k", 20_000, 200, 1), numbered("k", 1000, 0, 0)
		for i := range entries {
			k := i
			if i >= len(want) {
				k = rng.IntN(len(want))
			}
			entries[i].Key, want[k].Value = want[k].Key, entries[i].Value
		}
		s.disk.SetSyncDelay(time.Millisecond)
		loaded, err := s.tree.BulkLoad(s.Context(), streamOf(entries))
		must(s.T, err)
		wantEqual(s.T, "loaded", loaded, int64(len(entries)))
		wantLoaded(s.T, s.tree, want)

		batches, err := readFeed(s.T, c)
		must(s.T, err)
		var fed []lattice.Entry
		for _, b := range batches {
			for _, m := range b.Mutations {
				fed = append(fed, lattice.Entry{Key: m.Key, Value: m.Value})
			}
		}
		must(s.T, diffEntries(fed, entries))
		if len(batches) < 4 || len(batches) > len(entries)/100 {
			s.Errorf("it took %d chunks", len(batches))
		}
	})
}

func TestBulkLoadWritesWhileItsIteratorWaits(t *testing.T) {
	onStage(t, nil, func(s *stage) {
		entries := numbered("k", 10, 10, 1)
		entries[9].TTL = time.Minute
		must(s.T, errOf(s.tree.BulkLoad(s.Context(), streamOf(entries, onceLoaded(5, func() { wantLoaded(s.T, s.tree, entries[:5]) })))))
		wantTimeLeft(s.T, s.tree, entries[9].Key, time.Minute)
	})
}

func TestBulkLoadStopsJustBeforeTheEntryAtFault(t *testing.T) {
	errSource := errors.New("the source failed")
	for name, c := range map[string]struct {
		cause error
		entry lattice.Entry
	}{
		"iterator": {cause: errSource},
		"cap":      {lattice.ErrQuotaExceeded, lattice.Entry{Key: "k", Value: make([]byte, 2*mib)}},
		"size":     {lattice.ErrTooLarge, lattice.Entry{Key: string(make([]byte, mib))}},
		"TTL":      {lattice.ErrInvalid, lattice.Entry{Key: "k", TTL: -1}},
		"state":    {lattice.ErrInvalid, lattice.Entry{Key: "k", Type: crdt.Set, Value: []byte("junk")}},
	} {
		for _, at := range []int{0, 1, 777} {
			t.Run(fmt.Sprint(name, "/", at), func(t *testing.T) {
				onStage(t, nil, func(s *stage) {
					must(s.T, s.tree.SetLimit(s.Context(), lattice.DimensionBytes, mib))
					entries := numbered("k", 1000, 10, 1)
					entries[at] = c.entry
					loaded, err := s.tree.BulkLoad(s.Context(), streamOf(entries, func(i int) error {
						if i == at && c.entry.Key == "" {
							return errSource
						}
						return nil
					}))
					if wantEqual(s.T, "loaded", loaded, int64(at)); at > 0 {
						wantPartial(s.T, loaded, err, c.cause)
					} else if _, partial := errors.AsType[*lattice.PartialError](err); partial || !errors.Is(err, c.cause) {
						s.Errorf("got %v, want plain %v", err, c.cause)
					}
					s.pass(time.Second)
					wantLoaded(s.T, s.tree, entries[:at])
				})
			})
		}
	}
}

func TestBulkLoadWaitsForATenantOnceUnderWay(t *testing.T) {
	for d, limit := range map[lattice.Dimension]int64{
		lattice.DimensionOpsPerSecond: 100, lattice.DimensionBytesPerSecond: 10_600, lattice.DimensionMemory: 10_600,
	} {
		t.Run(d.String(), func(t *testing.T) {
			onStage(t, nil, func(s *stage) {
				_, tree := s.limited(d, limit)
				entries := numbered("k", 1000, 100, 1)
				for err := error(nil); err == nil; {
					err = tree.SetMany(s.Context(), entries[:1])
				}
				loaded, err := tree.BulkLoad(s.Context(), streamOf(entries))
				if _, waitingHelps := lattice.RetryAfter(err); loaded != 0 || !waitingHelps {
					s.Fatalf("at the limit it loaded %d: %v", loaded, err)
				}
				s.pass(5 * time.Second)
				must(s.T, errOf(tree.BulkLoad(s.Context(), streamOf(entries))))
				s.pass(5 * time.Second) // A scan is charged too.
				wantLoaded(s.T, tree, entries)
			})
		})
	}
}

func TestBulkLoadWaitsForAFullQueue(t *testing.T) {
	onStage(t, func(o *lattice.Options) { o.Admission.MaxPendingBatches = 1 }, func(s *stage) {
		entries := numbered("k", 100, 10, 1)
		must(s.T, errOf(s.tree.BulkLoad(s.Context(), streamOf(entries, onceLoaded(50, func() {
			time.AfterFunc(500*time.Millisecond, hangLog(s.T, s.disk).Heal)
			s.start("in flight")
			s.start("queued")
			wantError(s.T, "another load", errOf(s.tree.BulkLoad(s.Context(), streamOf(entries))), lattice.ErrSaturated)
		})))))
		wantLoaded(s.T, s.tree, entries)
	})
}

func TestBulkLoadSaysHowFarItGot(t *testing.T) {
	type scene struct {
		*stage
		tenant *lattice.Tenant
		cancel func()
	}
	for name, c := range map[string]struct {
		cause   error
		inDoubt bool
		strike  func(scene) *latticetest.Fault
	}{
		"pause":  {lattice.ErrPaused, false, func(s scene) *latticetest.Fault { must(s.T, s.tenant.Pause(s.Context())); return nil }},
		"cancel": {context.Canceled, false, func(s scene) *latticetest.Fault { s.cancel(); return nil }},
		"gate":   {lattice.ErrSaturated, false, func(s scene) *latticetest.Fault { return s.breakLog() }},
		"failed sync": {errDisk, true, func(s scene) *latticetest.Fault {
			return s.disk.Fail(errDisk, latticetest.OpSync, "log/*")
		}},
		"cancel in a hung sync": {context.Canceled, true, func(s scene) *latticetest.Fault {
			time.AfterFunc(time.Millisecond, s.cancel)
			return hangLog(s.T, s.disk)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			onStage(t, nil, func(s *stage) {
				ctx, cancel := context.WithCancel(s.Context())
				defer cancel()
				tenant, entries := tenantNamed(s.T, s.db, "acme"), numbered("k", 1000, 10, 1)
				tree := treeIn(s.T, tenant, "a")
				var fault *latticetest.Fault
				loaded, err := tree.BulkLoad(ctx, streamOf(entries, onceLoaded(500, func() { fault = c.strike(scene{s, tenant, cancel}) })))
				if fault != nil {
					fault.Heal()
				}
				unknown := wantPartial(s.T, loaded, err, c.cause)
				if loaded != 500 || unknown > 0 != c.inDoubt {
					s.Errorf("%d were loaded, and %d are in doubt", loaded, unknown)
				}
				s.pass(time.Minute) // The log takes a chunk in doubt once it works.
				wantLoaded(s.T, tree, entries[:loaded+unknown])
			})
		})
	}
}

func TestBulkLoadLeavesNothingRunningAfterAPanic(t *testing.T) {
	onStage(t, nil, func(s *stage) {
		_, tree := s.limited(lattice.DimensionOpsPerSecond, 100)
		func() {
			defer func() { wantEqual(s.T, "the panic", fmt.Sprint(recover()), "oops") }()
			_, _ = tree.BulkLoad(s.Context(), streamOf(numbered("k", 1000, 10, 1), onceLoaded(999, func() { panic("oops") })))
		}()
		before, err := tree.Usage(s.Context())
		must(s.T, err)
		s.pass(time.Minute)
		wantLoaded(s.T, tree, numbered("k", 1000, 10, 1)[:before.Keys])
	})
}

func TestBulkLoadLeavesAPrefixAfterAPowerCut(t *testing.T) {
	t.Parallel()
	m, entries := newMachine(), numbered("k", 2500, kib, 1)
	tree := treeOf(t, open(t, unhurried(m)), "a")
	var (
		mu      sync.Mutex
		syncs   uint64
		outages []*machine
	)
	m.before(func(c call) error {
		mu.Lock()
		defer mu.Unlock()
		if c.verb == "sync" {
			if syncs++; syncs%5 == 0 && len(outages) < effort(12, 3) {
				outages = append(outages, m.cutPower(50, syncs))
			}
		}
		return nil
	})
	must(t, errOf(tree.BulkLoad(t.Context(), streamOf(entries))))
	wantLoaded(t, treeOf(t, open(t, small(m.cutPower(0, 0))), "a"), entries)

	mu.Lock()
	cuts := slices.Clone(outages)
	mu.Unlock()
	if len(cuts) == 0 {
		t.Fatal("the power was never cut")
	}
	for _, restarted := range cuts {
		got, err := collect(treeOf(t, open(t, small(restarted)), "a").Scan(t.Context(), lattice.Range{}))
		must(t, err)
		must(t, diffEntries(got, entries[:len(got)]))
	}
}

func TestBulkLoadCopiesCRDTs(t *testing.T) {
	onStage(t, nil, func(s *stage) {
		ctx, copies := s.Context(), treeOf(s.T, s.db, "copies")
		for i := range 100 {
			must(s.T, errOf(s.tree.Counter(fmt.Sprint("k/count/", i)).Add(ctx, 5)))
			must(s.T, s.tree.ORSet(fmt.Sprint("k/set/", i)).Add(ctx, "member"))
		}
		must(s.T, errOf(copies.BulkLoad(ctx, s.tree.Scan(ctx, lattice.Range{}))))
		n, err := copies.Counter("k/count/99").Add(ctx, 1)
		must(s.T, err)
		wantEqual(s.T, "the counter", n, 6)
		e, err := copies.GetEntry(ctx, "k/set/99")
		must(s.T, err)
		set, err := crdt.Decode(e.Value)
		must(s.T, err)
		wantEqual(s.T, "the member's values", len(set.Field("member").Values), 1)
		wantValue(s.T, copies, "first", "value")
	})
}

func TestBulkLoadLearnsTheOutcomeOfASyncThatOutlastsItsContext(t *testing.T) {
	onStage(t, nil, func(s *stage) {
		s.disk.SetSyncDelay(100 * time.Millisecond)
		entries := numbered("k", 10, 10, 1)
		loaded, err := s.tree.BulkLoad(s.within(50*time.Millisecond), streamOf(entries))
		wantEqual(s.T, "entries in doubt", wantPartial(s.T, loaded, err, context.DeadlineExceeded), 0)
		s.pass(time.Second)
		wantLoaded(s.T, s.tree, entries[:loaded])
	})
}
