package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lattice-kv/lattice"
)

const (
	producers      = 512 // enough to saturate the store in a closed loop, with slow syncs too
	equalFloods    = 10
	quietPerSecond = 50

	// The loads that have targets, as multiples of capacity.
	lightLoad = 0.5
	heavyLoad = 10

	// pebbleRSSLimitMiB ends a Pebble run, whose calls pile up without bound.
	pebbleRSSLimitMiB = 2048
)

// onSlowDisk runs measure with Lattice open on the job's disk.
func onSlowDisk(measure func(*child, *latticeEngine) error) func(*child) error {
	return func(c *child) error {
		fs, release := c.Disk.mount()
		store, err := openLattice(c.storeDir(), &lattice.Options{FS: fs})
		if err != nil {
			return err
		}
		err = measure(c, store)
		release()
		return errors.Join(err, store.Close())
	}
}

// measureCapacity finds the rate that the other cases' loads are multiples of.
func measureCapacity(c *child, store *latticeEngine) error {
	rate, err := c.produce(store, func(context.Context) error { return nil })
	if err != nil {
		return err
	}
	return c.reportAll(figure{capacityMetric, rate, nil}, count(blockingRefusedMetric, store.refusals.Load()))
}

func measureBackPressure(c *child, store *latticeEngine) error {
	signal, tree := store.db.Signal(), store.tree.Name()
	rate, err := c.produce(store, func(ctx context.Context) error { return signal.ApplyBackPressure(ctx, tree) })
	if err != nil {
		return err
	}
	return c.reportAll(c.share(backPressureGoodputMetric, rate), count(backPressureRefusedMetric, store.refusals.Load()))
}

// produce floods in a closed loop, without deadlines, and returns the calls
// made per second. Each producer calls before ahead of each write.
func (c *child) produce(store *latticeEngine, before func(context.Context) error) (float64, error) {
	f, ctx := newFlood(), context.Background()
	got, err := c.drive(c.overloadPhase(), workload{c.Callers, c.Scale.Overload, func(*caller) (int, error) {
		if err := before(ctx); err != nil {
			return 0, err
		}
		return 1, store.retry(func() error { return f.write(ctx, store.tree) })
	}})
	return got.rate(), err
}

func measureEqualFloods(c *child, store *latticeEngine) (err error) {
	trees := make([]*lattice.Tree, equalFloods)
	for i := range trees {
		if trees[i], err = store.db.Tree("flood-" + strconv.Itoa(i)); err != nil {
			return err
		}
	}
	f := newFlood()
	loop := newOpenLoop(c.Load*c.Capacity, len(trees), func(ctx context.Context, i int64) error {
		return f.write(ctx, trees[laneOf(i, len(trees))])
	})
	if _, err := c.offer(math.Inf(1), loop); err != nil {
		return err
	}
	got, err := loop.finish()
	if err != nil {
		return err
	}
	return c.reportAll(c.share(floodsGoodputMetric, got.goodput()), figure{floodsSpreadMetric, got.spread(), nil})
}

func measureFlood(c *child) error {
	if c.Engine == latticeName {
		return onSlowDisk(floodLattice)(c)
	}
	return floodPebble(c)
}

// floodPebble leaves the store open: Close would wait for the stuck calls.
func floodPebble(c *child) error {
	opts := tunedPebbleOptions()
	opts.FS, _ = c.Disk.mount()
	store, err := openPebble(c.storeDir(), opts)
	if err != nil {
		return err
	}
	w := pebbleWriter{store}
	flooded, quiet := c.floodLoop(w), newOpenLoop(quietPerSecond, 1, func(ctx context.Context, i int64) error {
		return writeQuietly(ctx, w, i)
	})
	memory, err := c.offer(pebbleRSSLimitMiB, flooded, quiet)
	if err != nil {
		return err
	}
	return c.reportFlood(flooded, quiet, memory)
}

func floodLattice(c *child, store *latticeEngine) error {
	quietTree, err := store.db.Tree("quiet")
	if err != nil {
		return err
	}
	var announced history
	defer store.db.Signal().Subscribe(announced.record)()
	// Announcements may be coalesced, so each quiet write reads the state too.
	var polled [lattice.Saturated + 1]atomic.Bool
	flooded, quiet := c.floodLoop(store.tree), newOpenLoop(quietPerSecond, 1, func(ctx context.Context, i int64) error {
		polled[quietTree.State()].Store(true)
		return writeQuietly(ctx, quietTree, i)
	})
	memory, err := c.offer(math.Inf(1), flooded, quiet)
	if err != nil {
		return err
	}
	paced := store.tree.Status().Paced + quietTree.Status().Paced
	figures := awaitRecovery(store.db, store.tree)
	time.Sleep(c.Scale.Relapse)

	worst := announced.worst(quietTree.Name())
	for state := worst; state <= lattice.Saturated; state++ {
		if polled[state].Load() {
			worst = state
		}
	}
	changes, relapses := announced.flaps(store.tree.Name(), flooded.tally.stoppedAt())
	if err := c.reportFlood(flooded, quiet, memory); err != nil {
		return err
	}
	return c.reportAll(append(figures, count(pacedMetric, paced), count(quietStateMetric, int64(worst)),
		count(stateChangesMetric, int64(changes)), count(relapsesMetric, int64(relapses)))...)
}

func (c *child) floodLoop(w writer) *openLoop {
	f := newFlood()
	return newOpenLoop(c.Load*c.Capacity, 1, func(ctx context.Context, _ int64) error { return f.write(ctx, w) })
}

// offer runs the loops side by side until the time is up or the RSS passes a
// limit. Their last calls may still be under way when it returns.
func (c *child) offer(limitMiB float64, loops ...*openLoop) (memory rssTrace, err error) {
	err = c.profile(c.overloadPhase(), func() (err error) {
		ctx, stop := context.WithTimeout(context.Background(), c.Scale.Overload)
		var pacers sync.WaitGroup
		for _, l := range loops {
			pacers.Go(func() { l.send(ctx) })
		}
		memory, err = traceRSS(ctx, limitMiB)
		stop()
		pacers.Wait()
		return err
	})
	return memory, err
}

// reportFlood reports the figures that Lattice and Pebble have in common.
func (c *child) reportFlood(flooded, quiet *openLoop, memory rssTrace) error {
	got, floodErr := flooded.finish()
	beside, quietErr := quiet.finish()
	if err := errors.Join(floodErr, quietErr); err != nil {
		return err
	}
	offered := figure{offeredMetric, got.offeredRate() / c.Capacity, nil}
	if memory.passedLimit {
		offered.Notes = []string{fmt.Sprintf("stopped after %.1f s, at %d GiB", got.sending.Seconds(), pebbleRSSLimitMiB/kib)}
	}
	figures := []figure{
		offered,
		{sendLagMetric, milliseconds(got.lagP99), nil},
		c.share(goodputMetric, got.goodput()),
		{overdueMetric, got.overduePercent(), nil},
		count(refusedMetric, got.refused+beside.refused),
		count(quietRefusedMetric, beside.refused),
		{quietLatencyMetric, milliseconds(beside.latencyP99), nil},
		{rssGrowthMetric, memory.growth(), nil},
	}
	if got.refused > 0 {
		figures = append(figures, figure{refusalLatencyMetric, milliseconds(got.refusalP99), nil})
	}
	return c.reportAll(figures...)
}

func (c *child) overloadPhase() string { return fmt.Sprint(c.Task, " ", c.Disk.Name, " ", c.Load) }

// share is a rate of calls as a percentage of capacity.
func (c *child) share(m metric, perSecond float64) figure {
	return figure{m, 100 * perSecond / c.Capacity, nil}
}

func count(m metric, n int64) figure { return figure{m, float64(n), nil} }

func (c *child) reportAll(figures ...figure) error {
	for _, f := range figures {
		if err := c.report(f.Metric, f.Value, f.Notes...); err != nil {
			return err
		}
	}
	return nil
}
