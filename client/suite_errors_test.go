package client_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/lattice-kv/lattice"
)

// refused checks that an error is a refusal, and whether waiting can help.
func refused(t *testing.T, err, want error, waitingHelps bool) {
	t.Helper()
	is(t, err, want)
	pause, ok := lattice.RetryAfter(err)
	equal(t, []bool{lattice.IsRefusal(err), ok, pause > 0}, []bool{true, waitingHelps, waitingHelps})
}

func TestBadArguments(t *testing.T) {
	both(t, func(s *site, db store, a tree) {
		t := s.t
		ctx, long := t.Context(), strings.Repeat("x", lattice.MaxKeySize+1)
		refused(t, a.Set(ctx, long, nil), lattice.ErrTooLarge, false)
		refused(t, a.Set(ctx, "k", make([]byte, lattice.MaxValueSize+1)), lattice.ErrTooLarge, false)
		refused(t, failure(collect(a.Scan(ctx, lattice.Range{From: long}))), lattice.ErrTooLarge, false)
		for _, err := range []error{
			a.Set(ctx, "k", nil, lattice.TTL(-1)), a.SetLimit(ctx, lattice.DimensionTrees, 1), a.DropCursor(ctx, "\xff"),
			act(db, "Tree", ""), act(db, "Tree", "t/x/y"), act(db, "Tenant", "a/b"), db.SetAlias(ctx, "x", "\xff"), db.DropTenant(ctx, ""),
			failure(a.SetManyAtomic(ctx, []lattice.Op{{Kind: 9}})), failure(a.Page(ctx, all, -1)),
		} {
			is(t, err, lattice.ErrInvalid)
		}
		cancelled, cancel := context.WithCancel(ctx)
		cancel()
		equal(t, a.Set(cancelled, "k", nil), context.Canceled)
		equal(t, failure(collect(a.Scan(cancelled, all))), context.Canceled)

		is(t, db.Close(), nil)
		for _, err := range []error{a.Set(ctx, "k", nil), failure(a.Get(ctx, "k")), failure(a.BulkLoad(ctx, numbered(1, never))), act(db, "Tree", "a"), db.Close()} {
			refused(t, err, lattice.ErrClosed, false)
		}
	})
}

func TestLimits(t *testing.T) {
	both(t, func(s *site, db store, _ tree) {
		t := s.t
		ctx, keys := t.Context(), lattice.DimensionKeys
		is(t, must(via[limited](db, "TenantDefaults")).SetLimit(ctx, keys, 2), nil)
		acme := must(via[tenant](db, "Tenant", "acme"))
		x := treeOf(acme, "x")
		is(t, x.SetLimit(ctx, keys, 1), nil)
		is(t, x.SetAdvisoryLimit(ctx, keys, 0), nil)
		equal(t, []int{len(x.Dimensions()), len(acme.Dimensions())}, []int{2, 6})
		equal(t, []int64{must(via[int64](x, "Limit", keys)), must(via[int64](acme, "Limit", keys))}, []int64{1, 2})
		is(t, x.Set(ctx, "a", []byte("bc")), nil)

		err := x.Set(ctx, "b", nil)
		refused(t, err, lattice.ErrQuotaExceeded, false)
		equal(t, *as[*lattice.QuotaExceededError](t, err), lattice.QuotaExceededError{Tree: "t/acme/x", Dimension: keys, Current: 1, Requested: 1, Limit: 1})
		usage := must(x.Usage(ctx))
		equal(t, usage.Quotas[keys], lattice.Quota{Dimension: keys, Used: 1, Limit: 1, Refused: 1, WouldRefuse: 1})
		equal(t, []int64{usage.Keys, usage.Bytes, must(acme.Usage(ctx)).Trees}, []int64{1, 3, 1})
		is(t, errors.Join(x.ClearLimit(ctx, keys), x.ClearAdvisoryLimit(ctx, keys)), nil)
		equal(t, *as[*lattice.QuotaExceededError](t, x.SetMany(ctx, entries("b", "c"))),
			lattice.QuotaExceededError{Tree: "t/acme/x", Tenant: "acme", Dimension: keys, Current: 1, Requested: 2, Limit: 2})

		is(t, acme.Pause(ctx), nil)
		equal(t, must(via[bool](acme, "Paused")), true)
		refused(t, x.Delete(ctx, "a"), lattice.ErrPaused, false)
		is(t, acme.Resume(ctx), nil)

		is(t, acme.SetLimit(ctx, lattice.DimensionOpsPerSecond, 1), nil)
		for err = nil; err == nil; {
			err = x.Set(ctx, "a", nil, lattice.NoWait())
		}
		refused(t, err, lattice.ErrQuotaExceeded, true)
		equal(t, as[*lattice.QuotaExceededError](t, err).Dimension, lattice.DimensionOpsPerSecond)
	})
}

func TestOverrides(t *testing.T) {
	both(t, func(s *site, _ store, a tree) {
		t := s.t
		options := func() lattice.TreeOptions { return must(via[lattice.TreeOptions](a, "Options")) }
		before := options()
		edit := func(o *lattice.TreeOptions) { o.Admission.WaitBudget, o.Saturation.RecoveryWindow = lattice.Off, 0 }
		is(t, act(a, "Override", edit), nil)
		is(t, act(a, "Override", func(o *lattice.TreeOptions) { o.Saturation.ThrottledRatio = 2 }), lattice.ErrInvalid)
		want := before
		edit(&want)
		equal(t, options(), want)
		is(t, act(a, "ClearOverrides"), nil)
		equal(t, options(), before)
	})
}

func TestPressure(t *testing.T) {
	both(t, func(s *site, db store, a tree) {
		t := s.t
		ctx, sig, changes := t.Context(), must(via[signal](db, "Signal")), make(chan lattice.Change, 100)
		is(t, a.Create(ctx), nil)
		defer sig.Subscribe(func(c lattice.Change) { changes <- c })()
		fault := s.saturate(t)
		for c := <-changes; c.Tree != "a" || c.New != lattice.Saturated; {
			c = <-changes
		}
		err := a.Set(ctx, "k", nil, lattice.NoWait())
		refused(t, err, lattice.ErrSaturated, true)
		e := as[*lattice.SaturatedError](t, err)
		equal(t, []any{e.Tree, e.Source, e.Cause}, []any{"a", lattice.SourceGate, lattice.CauseProviderFailures})
		equal(t, []lattice.State{a.State(), sig.State("a"), sig.Aggregate(), must(via[lattice.TreeStatus](a, "Status")).State},
			[]lattice.State{lattice.Saturated, lattice.Saturated, lattice.Saturated, lattice.Saturated})
		equal(t, must(via[lattice.Status](db, "Status")).Conditions[0].Cause, lattice.CauseProviderFailures)
		equal(t, must(via[lattice.Stats](db, "Stats")).Snapshots, 0)

		brief, cancel := context.WithTimeout(ctx, 10*time.Millisecond)
		defer cancel()
		equal(t, sig.ApplyBackPressure(brief, "a"), context.DeadlineExceeded)
		for c, err := range sig.Watch(ctx, "a") {
			if is(t, err, nil); c.New == lattice.Healthy {
				break
			}
			fault.Heal()
		}
		is(t, errors.Join(sig.WaitHealthy(ctx, "a"), sig.ApplyBackPressureWithDelay(ctx, "a", 0), a.Set(ctx, "k", nil)), nil)
	})
}

func TestCancelledWriteOnItsWayIsUnknown(t *testing.T) {
	both(t, func(s *site, _ store, a tree) {
		t := s.t
		is(t, a.Create(t.Context()), nil)
		ctx, cancel := context.WithCancel(t.Context())
		hang := s.hang(t)
		done := later(func() error { return a.Set(ctx, "k", nil) })
		<-hang.Hit()
		cancel()
		err := <-done
		is(t, err, lattice.ErrOutcomeUnknown)
		is(t, err, context.Canceled)
		equal(t, lattice.IsRefusal(err), false)
	})
}
