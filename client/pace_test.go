package client

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lattice-kv/lattice"
)

var errGate = &lattice.SaturatedError{Source: lattice.SourceGate, RetryAfter: 100 * time.Millisecond}

func TestWindow(t *testing.T) {
	now, p := time.Now(), pace{inFlight: 200}
	for i, step := range []struct {
		after  time.Duration
		state  lattice.State
		window int
	}{
		{0, lattice.Healthy, 0}, {0, lattice.Throttled, 100}, {0, lattice.Throttled, 100},
		{cutInterval, lattice.Saturated, 50}, {0, lattice.Healthy, 51},
	} {
		now = now.Add(step.after)
		if p.accepted(step.state, now); p.window != step.window {
			t.Fatalf("step %d: the window is %d, want %d", i, p.window, step.window)
		}
	}
	for range maxWindow {
		p.accepted(lattice.Healthy, now)
	}
	if p.window != 0 {
		t.Errorf("a tree that has recovered has a window of %d", p.window)
	}
}

func TestWriteWithADeadlineDoesNotJoinALongQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var p pacer
		p.init(nil)
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		enter := func() error { return p.enter(ctx, "a", time.Now(), time.Now().Add(time.Hour)) }
		for range (1 + queuedWindows) * maxWindow {
			go enter() //nolint:errcheck // They end with the context.
		}
		synctest.Wait()
		if e, ok := errors.AsType[*lattice.SaturatedError](enter()); !ok || e.Waited != 0 {
			t.Errorf("it got %v", e)
		}
	})
}

func TestFloodIsPaced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var (
			p    pacer
			sent atomic.Int64
		)
		p.init(nil)
		ctx, stop := context.WithCancel(t.Context())
		for range 1000 {
			go func() {
				for p.enter(ctx, "hot", time.Now(), time.Now().Add(time.Hour)) == nil && ctx.Err() == nil {
					sent.Add(1)
					time.Sleep(time.Millisecond)
					p.leave("hot", 0, errGate)
				}
			}()
		}
		time.Sleep(2 * time.Second)
		before := sent.Load()
		if time.Sleep(time.Second); sent.Load()-before > 10*minWindow || sent.Load() == before {
			t.Errorf("%d writes were sent in a second", sent.Load()-before)
		}
		if err := p.enter(ctx, "hot", time.Now(), time.Now()); !lattice.IsRefusal(err) || p.state("hot") != lattice.Saturated {
			t.Errorf("a write that cannot wait got %v", err)
		}
		if err := p.enter(ctx, "cold", time.Now(), time.Now()); err != nil || p.state("cold") != lattice.Healthy {
			t.Errorf("another tree's write got %v", err)
		}
		stop()
		if time.Sleep(2 * staleAfter); p.worst() != lattice.Healthy || !p.lanes["hot"].idle() {
			t.Errorf("the pressure has not worn off: %+v", p.lanes["hot"].pace)
		}
	})
}

func TestRetries(t *testing.T) {
	now, lost := time.Now(), unknown(ErrUnreachable)
	for name, c := range map[string]struct {
		retries
		err   error
		again bool
	}{
		"a refusal":         {retries{}, errGate, true},
		"NoWait":            {retries{noWait: true}, errGate, false},
		"a long hint":       {retries{}, &lattice.QuotaExceededError{RetryAfter: time.Minute}, false},
		"a cap":             {retries{}, &lattice.QuotaExceededError{}, false},
		"no server":         {retries{}, ErrUnreachable, true},
		"a lost answer":     {retries{repeatable: true, noWait: true}, lost, true},
		"one with no id":    {retries{}, lost, false},
		"a partial outcome": {retries{repeatable: true}, &lattice.PartialError{Err: lost}, false},
	} {
		c.until = now.Add(time.Second)
		if _, again := c.after(c.err, now); again != c.again {
			t.Errorf("%s: again is %v", name, again)
		}
		if _, again := c.after(c.err, c.until); again {
			t.Errorf("%s is retried past the budget", name)
		}
	}

	r := retries{doubt: lost}
	for _, last := range []error{errGate, lattice.ErrPaused, lattice.ErrInvalid, context.Canceled, &lattice.MismatchError{}} {
		if err := r.verdict(last); !errors.Is(err, lattice.ErrOutcomeUnknown) || lattice.IsRefusal(err) || errors.Is(err, lattice.ErrSaturated) {
			t.Errorf("after a lost answer, %v became %v", last, err)
		}
	}
	if err := r.verdict(&lattice.MismatchError{}); errors.Is(err, lattice.ErrVersionMismatch) {
		t.Errorf("a mismatch after a lost answer is told as one: %v", err)
	}
}

func TestIDsRise(t *testing.T) {
	now, ids, last := time.Now(), newIDSource(), ""
	for i := range 10000 {
		id := ids.next(now.Add(time.Duration(i) * time.Millisecond))
		if id <= last {
			t.Fatalf("%q follows %q", id, last)
		}
		last = id
	}
}
