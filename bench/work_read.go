package main

import (
	"fmt"
	"time"
)

const (
	readers          = 2
	recentBytes      = 4 * mib
	minRecentKeys    = 64
	shortScanEntries = 50
	longScanBytes    = 16 * mib
	minLongScan      = 1000 // entries
)

// measureReads reads a store that has just been loaded with keys entries, lets
// it settle, and reads it again. Prefix starts the name of each figure.
func (c *child) measureReads(prefix string, keys int64) error {
	entryBytes := c.Shape.entryBytes()
	recent := min(keys, max(recentBytes/entryBytes, minRecentKeys))
	longScan := int(max(longScanBytes/entryBytes, minLongScan))
	getAmongLast := func(n int64) step {
		return func(r *caller) (int, error) { return 1, r.get(c.store, keys-1-r.random.Int64N(n)) }
	}
	reads := []struct {
		name, unit string
		step       step
	}{
		{"Get", "ops/s", getAmongLast(keys)},
		{"Short scan", "ops/s", func(r *caller) (int, error) {
			_, err := r.scanFrom(c.store, r.random.Int64N(keys), shortScanEntries)
			return 1, err
		}},
		{"Long scan", "entries/s", func(r *caller) (int, error) {
			return r.scanFrom(c.store, r.random.Int64N(keys), longScan)
		}},
	}
	reading := func(s step) workload { return workload{readers, c.Scale.Read, s} }
	measureAll := func(when string) error {
		for _, read := range reads {
			if err := c.reportRate(readMetric(prefix+read.name+", "+when, read.unit), reading(read.step)); err != nil {
				return err
			}
		}
		return nil
	}

	if err := c.reportRate(recentGetMetric(prefix), reading(getAmongLast(recent))); err != nil {
		return err
	}
	if err := measureAll("after load"); err != nil {
		return err
	}
	start := time.Now()
	var notes []string
	if !c.settle(c.Scale.Quiet) {
		notes = append(notes, "still compacting")
	}
	if err := c.report(informational(prefix+"Wait to settle", "s"), time.Since(start).Seconds(), notes...); err != nil {
		return err
	}
	if _, err := reading(getAmongLast(keys)).run(c.Shape); err != nil {
		return fmt.Errorf("warming up: %w", err)
	}
	return measureAll("settled")
}

// settle waits until no compaction has run for quiet, and reports whether that
// happened within the job's limit.
func (c *child) settle(quiet time.Duration) bool {
	store := c.store.(fullEngine)
	start := time.Now()
	for lastBusy := start; ; time.Sleep(10 * time.Millisecond) {
		if store.Compacting() {
			lastBusy = time.Now()
		} else if time.Since(lastBusy) >= quiet {
			return true
		}
		if time.Since(start) >= c.Scale.Settle {
			return false
		}
	}
}
