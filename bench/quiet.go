package main

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/lattice-kv/lattice"
)

// watchedPerSecond gives a p99 of a second or two enough writes to rest on.
const watchedPerSecond = 500

// watchQuiet writes steadily to a tree while disturb runs, and for at least some
// time. It reports the latencies of those writes, with the notes that disturb gives.
func (c *child) watchQuiet(tree *lattice.Tree, s spell, atLeast time.Duration, disturb func() (notes []string, err error)) error {
	var mu sync.Mutex
	calls := newHistogram() // without the wait for a timer, which can dwarf a write
	loop := newOpenLoop(watchedPerSecond, 1, func(_ context.Context, i int64) error {
		start := time.Now()
		err := writeQuietly(context.Background(), tree, i) // a deadline would cut a stall short
		took := time.Since(start)
		mu.Lock()
		defer mu.Unlock()
		calls.record(took)
		return err
	})
	var notes []string
	err := c.profile(fmt.Sprint(c.Task, " ", s), func() (err error) {
		ctx, stop := context.WithCancel(context.Background())
		var sender sync.WaitGroup
		sender.Go(func() { loop.send(ctx) })
		enough := time.After(atLeast)
		notes, err = disturb()
		<-enough
		stop()
		sender.Wait()
		loop.workers.Wait()
		return err
	})
	got, quietErr := loop.finish()
	if err := errors.Join(err, quietErr); err != nil {
		return fmt.Errorf("%s: %w", s, err)
	}
	if got.refused > 0 || got.sent == 0 {
		return fmt.Errorf("%s: the quiet tree was sent %d writes, and refused %d", s, got.sent, got.refused)
	}
	return c.reportAll(
		figure{s.callP99(), milliseconds(calls.p99()), notes},
		figure{s.p99(), milliseconds(got.latencyP99), []string{fmt.Sprintf("%d writes", got.sent)}},
		figure{s.worst(), milliseconds(got.latencyMax), notes})
}

func undisturbed() ([]string, error) { return nil, nil }
