package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lattice-kv/lattice"
)

// runOpenLoop makes 1,000 calls in ten seconds of virtual time.
func runOpenLoop(lanes int, write func(context.Context, int64) error) (outcome, error) {
	loop := newOpenLoop(100, lanes, write)
	ctx, stop := context.WithTimeout(context.Background(), 10*time.Second-time.Millisecond)
	defer stop()
	loop.send(ctx)
	return loop.finish()
}

func TestOpenLoopKeepsItsScheduleAndSortsTheEndings(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stuck := make(chan struct{})
		got, err := runOpenLoop(1, func(ctx context.Context, i int64) error {
			switch i % 10 {
			case 0:
				<-stuck
			case 1:
				time.Sleep(callDeadline + time.Millisecond)
			case 2:
				<-ctx.Done()
				return ctx.Err()
			case 3:
				return fmt.Errorf("%w: %w", lattice.ErrOutcomeUnknown, lattice.ErrSaturated)
			case 4, 5:
				return &lattice.SaturatedError{}
			}
			return nil
		})
		close(stuck)
		must(t, err)
		if got.sent != 1000 || got.good != 400 || got.refused != 200 || got.overduePercent() != 40 {
			t.Errorf("got %+v, want 400 good and 200 refused of 1,000", got)
		}
		if got.latencyP99 < 10*time.Second {
			t.Errorf("p99 = %v, want the age of the oldest stuck calls", got.latencyP99)
		}
	})
}

func TestOpenLoopReportsOtherErrors(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		if _, err := runOpenLoop(1, func(context.Context, int64) error { return io.ErrShortWrite }); !errors.Is(err, io.ErrShortWrite) {
			t.Errorf("got %v, want the write's error", err)
		}
	})
}

func TestLanesGetEqualLoads(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		got, err := runOpenLoop(equalFloods, func(context.Context, int64) error { return nil })
		must(t, err)
		if got.spread() != 1 {
			t.Errorf("calls by lane: %v", got.goodByLane)
		}
	})
}

// flakyWriter refuses every other batch, and keeps the keys of the rest.
type flakyWriter struct {
	writer
	calls int
	keys  [][hashedKeyBytes]byte
}

func (w *flakyWriter) SetMany(_ context.Context, entries []lattice.Entry, _ ...lattice.WriteOption) error {
	if w.calls++; w.calls%2 == 1 {
		return &lattice.SaturatedError{}
	}
	for _, e := range entries {
		w.keys = append(w.keys, [hashedKeyBytes]byte([]byte(e.Key)))
	}
	return nil
}

func TestFloodNeverWritesAKeyTwice(t *testing.T) {
	f, w := newFlood(), new(flakyWriter)
	for range 20 {
		_ = f.write(t.Context(), w)
	}
	slices.SortFunc(w.keys, func(a, b [hashedKeyBytes]byte) int { return slices.Compare(a[:], b[:]) })
	if distinct := len(slices.Compact(w.keys)); distinct != 10*batchKeys {
		t.Errorf("%d distinct keys, want %d", distinct, 10*batchKeys)
	}
}
