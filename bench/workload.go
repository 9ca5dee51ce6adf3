package main

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"golang.org/x/sync/errgroup"
)

// workload is a closed loop: each caller repeats step until the time is up.
type workload struct {
	callers  int
	duration time.Duration
	step     step
}

// step does one operation and returns how many units (keys, entries or
// operations) it counts for. It returns errFinished to end its caller's loop.
type step func(*caller) (units int, err error)

var errFinished = errors.New("no more work")

// caller is the state of one goroutine of a workload.
type caller struct {
	generator
	id      int
	steps   int64 // completed so far
	random  *rand.Rand
	touched byte // a sum over scanned bytes, so that reading them is not optimised away
}

// throughput is what a workload got done.
type throughput struct {
	units   int64
	thirds  [3]int64      // units completed in each third of the duration
	elapsed time.Duration // until the last step ended
}

func (t throughput) rate() float64 { return float64(t.units) / t.elapsed.Seconds() }

// trend is the rate in the last third over the rate in the first.
func (t throughput) trend() float64 { return float64(t.thirds[2]) / float64(max(t.thirds[0], 1)) }

// run drives the workload. Steps under way when the time is up are completed
// and counted, along with the time they take.
func (w workload) run(s shape) (throughput, error) {
	valuePool() // built before the clock starts
	each := make([]throughput, w.callers)
	group, failed := errgroup.WithContext(context.Background())
	// A fresh seed keeps one phase from reading just what the last one cached.
	seed := rand.Uint64()
	start := time.Now()
	for id := range w.callers {
		group.Go(func() (err error) {
			c := &caller{generator: generator{shape: s}, id: id, random: rand.New(rand.NewPCG(seed, mix(uint64(id))))}
			each[id], err = w.loop(failed, c, start)
			return err
		})
	}
	err := group.Wait()
	total := throughput{elapsed: time.Since(start)}
	for _, t := range each {
		total.units += t.units
		for i, units := range t.thirds {
			total.thirds[i] += units
		}
	}
	return total, err
}

func (w workload) loop(ctx context.Context, c *caller, start time.Time) (throughput, error) {
	var done throughput
	for ; ctx.Err() == nil; c.steps++ {
		units, err := w.step(c)
		if errors.Is(err, errFinished) {
			break
		} else if err != nil {
			return done, err
		}
		done.units += int64(units)
		elapsed := time.Since(start)
		if elapsed >= w.duration {
			break
		}
		done.thirds[3*elapsed/w.duration] += int64(units)
	}
	return done, nil
}
