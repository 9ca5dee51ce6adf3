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
				is(t, a.Set(ctx, strconv.Itoa(i), []byte{byte(j)}), nil)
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
	is(t, a.Create(ctx), nil)
	hang := s.hang(t)
	staying := []<-chan error{later(func() error { return a.Set(ctx, "first", nil) })}
	<-hang.Hit()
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
