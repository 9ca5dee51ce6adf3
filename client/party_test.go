package client_test

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lattice-kv/lattice"
	"github.com/lattice-kv/lattice/client"
	"github.com/lattice-kv/lattice/latticetest"
)

func TestSetsThatGoTogetherAreJudgedApart(t *testing.T) {
	const callers, each, limit = 40, 5, 123
	ctx, s := t.Context(), serve(t)
	a := must(dial(t, s.GRPCAddr(), nil).Tree("a"))
	is(t, a.SetLimit(ctx, lattice.DimensionKeys, limit), nil)
	var (
		setting  sync.WaitGroup
		accepted atomic.Int64
	)
	for i := range callers {
		setting.Go(func() {
			for j := range each {
				key := fmt.Sprint(i, "/", j)
				err := a.Set(ctx, key, []byte(key))
				value, found := a.Get(ctx, key)
				if err == nil && string(value) == key {
					accepted.Add(1)
				} else if !errors.Is(err, lattice.ErrQuotaExceeded) || !errors.Is(found, lattice.ErrNotFound) {
					t.Errorf("Set(%q): %v, and then Get: %q, %v", key, err, value, found)
				}
			}
		})
	}
	setting.Wait()
	equal(t, accepted.Load(), limit)
}

// A retry that was not recognised would put an old value over a newer one, or twice in the feed.
func TestSetsThatGoTogetherLandOnce(t *testing.T) {
	const callers, each = 16, 60
	ctx, s := t.Context(), serve(t)
	p := s.proxy(t)
	a, local := must(dial(t, p.addr, &client.Options{RetryBudget: time.Minute}).Tree("a")), must(s.DB().Tree("a"))
	feed := must(local.Cursor(ctx, "feed"))
	var (
		setting sync.WaitGroup
		done    atomic.Int64
	)
	for i := range callers {
		setting.Go(func() {
			for j := range each {
				if err := a.Set(ctx, strconv.Itoa(i), []byte{byte(j)}); err != nil {
					t.Error(err)
				}
				done.Add(1)
			}
		})
	}
	for i := range int64(4) {
		eventually(func() bool { return done.Load() > i*200 })
		p.cut()
	}
	setting.Wait()
	is(t, local.Set(ctx, "end", nil), nil)
	next := map[string]byte{}
	for b, err := range feed.Follow(ctx) {
		if is(t, err, nil); b.Mutations[0].Key == "end" {
			break
		}
		for _, m := range b.Mutations {
			equal(t, m.Value[0], next[m.Key])
			next[m.Key]++
		}
	}
	equal(t, len(next), callers)
}

func TestOneWhoLeavesEndsNobodyElsesSet(t *testing.T) {
	ctx, s := t.Context(), serve(t)
	a := must(dial(t, s.GRPCAddr(), nil).Tree("a"))
	hang, staying := gather(ctx, t, s, a, 0)
	fickle, leave := context.WithCancel(ctx)
	leaving := later(func() error { return a.Set(fickle, "fickle", nil) })
	for i := range 8 {
		staying = append(staying, later(func() error { return a.Set(ctx, strconv.Itoa(i), nil) }))
	}
	eventually(func() bool { return must(s.DB().Tree("a")).Status().QueuedWrites > 0 })
	leave()
	left := <-leaving
	is(t, left, context.Canceled)
	hang.Heal()
	for _, done := range staying {
		is(t, <-done, nil)
	}
	if !errors.Is(left, lattice.ErrOutcomeUnknown) {
		is(t, failure(a.Get(ctx, "fickle")), lattice.ErrNotFound)
	}
}

// gather makes Sets while the first is stuck in the log, so that they go together.
func gather(ctx context.Context, t *testing.T, s *site, a *client.Tree, n int) (hang *latticetest.Fault, all []<-chan error) {
	t.Helper()
	is(t, a.Create(ctx), nil)
	hang = s.hang(t)
	all = append(all, later(func() error { return a.Set(ctx, "first", nil) }))
	<-hang.Hit()
	for i := range n {
		all = append(all, later(func() error { return a.Set(ctx, strconv.Itoa(i), nil) }))
	}
	return hang, all
}

func TestConcurrentSetsShareBatches(t *testing.T) {
	ctx, s := t.Context(), serve(t)
	for round, shared := 0, false; !shared; round++ { // A starved machine may keep them apart for a round.
		a := must(dial(t, s.GRPCAddr(), nil).Tree(fmt.Sprint("a", round)))
		hang, all := gather(ctx, t, s, a, 50)
		hang.Heal()
		for _, done := range all {
			is(t, <-done, nil)
		}
		if shared = must(a.Status(ctx)).Accepted < 50; round == 100 {
			t.Fatal("each Set was a batch")
		}
	}
}

func TestSetsDoNotPassARateOnCreditByGoingTogether(t *testing.T) {
	const rate = 5
	ctx, s := t.Context(), serve(t)
	is(t, must(s.DB().Tenant("acme")).SetLimit(ctx, lattice.DimensionOpsPerSecond, rate), nil)
	a, began := must(dial(t, s.GRPCAddr(), noRetries).TreeByID("t/acme/a")), time.Now()
	hang, all := gather(ctx, t, s, a, 200)
	hang.Heal()
	accepted := 0
	for _, done := range all {
		if err := <-done; err == nil {
			accepted++
		} else if _, passes := lattice.RetryAfter(err); !passes {
			t.Error(err)
		}
	}
	if allowed := rate * (time.Since(began).Seconds() + 2); float64(accepted) > allowed {
		t.Errorf("%d were accepted, where the rate allows %.0f", accepted, allowed)
	}
}

func TestOneWhoHasLeftIsNotWrittenByARetry(t *testing.T) {
	ctx, s := t.Context(), serve(t)
	p := s.proxy(t)
	a, local := must(dial(t, p.addr, &client.Options{RetryBudget: time.Minute}).Tree("a")), must(s.DB().Tree("a"))
	hang, staying := gather(ctx, t, s, a, 0)
	fickle, leave := context.WithCancel(ctx)
	leaving := later(func() error { return a.Set(fickle, "k", []byte("old")) })
	staying = append(staying, later(func() error { return a.Set(ctx, "other", nil) }))
	eventually(func() bool { return local.Status().QueuedWrites > 0 })
	p.down()
	eventually(func() bool { return local.Status().QueuedWrites == 0 })
	leave()
	is(t, <-leaving, context.Canceled)
	hang.Heal()
	is(t, local.Set(ctx, "k", []byte("new")), nil)
	p.restart(t, s)
	for _, done := range staying {
		if err := <-done; err != nil {
			is(t, err, lattice.ErrOutcomeUnknown)
		}
	}
	equal(t, string(must(a.Get(ctx, "k"))), "new")
}
