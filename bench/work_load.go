package main

import (
	"fmt"
	"sync/atomic"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"
	"github.com/dustin/go-humanize"

	"github.com/lattice-kv/lattice"
)

const batchKeys = 100

// loaded describes a finished load. Entries 0 to units-1 all exist.
type loaded struct {
	throughput
	p99 time.Duration // of one SetMany
}

// load writes entries in order of index, in batches from every caller, until
// there are maxKeys or the time is up.
func (c *child) load(phase string, maxKeys int64, duration time.Duration) (loaded, error) {
	batches := make([][batchKeys]lattice.Entry, c.Callers)
	latencies := make([]*hdrhistogram.Histogram, c.Callers)
	for i := range latencies {
		latencies[i] = hdrhistogram.New(1, hangAllowance.Microseconds(), 3)
	}
	var claimed atomic.Int64
	done, err := c.drive(phase, workload{c.Callers, duration, func(w *caller) (int, error) {
		first := claimed.Add(batchKeys) - batchKeys
		if first >= maxKeys {
			return 0, errFinished
		}
		batch := batches[w.id][:min(batchKeys, maxKeys-first)]
		start := time.Now()
		if err := w.setMany(c.store, first, batch); err != nil {
			return 0, err
		}
		return len(batch), latencies[w.id].RecordValue(time.Since(start).Microseconds())
	}})
	all := latencies[0]
	for _, h := range latencies[1:] {
		all.Merge(h)
	}
	return loaded{done, time.Duration(all.ValueAtQuantile(99)) * time.Microsecond}, err
}

// fill loads exactly keys entries, however long it takes.
func (c *child) fill(phase string, keys int64) (loaded, error) {
	return c.load(phase, keys, 2*hangAllowance)
}

// measureLoad runs the sustained load, then reads what it wrote.
func measureLoad(c *child) error {
	_, full := c.store.(fullEngine)
	duration := c.Scale.BriefLoad
	if full {
		duration = c.Scale.Load
	}
	maxKeys := c.Scale.MaxLoadBytes / c.Shape.entryBytes()
	got, err := c.load("SetMany", maxKeys, duration)
	if err != nil {
		return err
	}
	var notes []string
	if got.units == maxKeys {
		notes = append(notes, fmt.Sprintf("stopped at %s, after %.1f s",
			humanize.Bytes(uint64(c.Scale.MaxLoadBytes)), got.elapsed.Seconds()))
	}
	if err := c.reportLoad("SetMany", got, notes...); err != nil || !full {
		return err
	}
	if err := c.report(informational("Keys under the reads", "keys"), float64(got.units)); err != nil {
		return err
	}
	return c.measureReads("", got.units)
}

func measureEqualData(c *child) error {
	return c.fillAndRead(humanize.IBytes(uint64(c.Scale.ReadBytes))+": ", c.Scale.ReadBytes/c.Shape.entryBytes())
}

func measureLarge(c *child) error {
	return c.fillAndRead(humanize.Comma(c.Scale.LargeKeys)+" keys: ", c.Scale.LargeKeys)
}

// fillAndRead loads a fixed number of keys, so that the engines' reads are
// compared on equal data.
func (c *child) fillAndRead(prefix string, keys int64) error {
	got, err := c.fill(prefix+"SetMany", keys)
	if err != nil {
		return err
	}
	if err := c.reportLoad(prefix+"SetMany", got); err != nil {
		return err
	}
	return c.measureReads(prefix, got.units)
}

func (c *child) reportLoad(name string, got loaded, notes ...string) error {
	if err := c.report(loadMetric(name), got.rate(), notes...); err != nil {
		return err
	}
	if err := c.report(loadLatencyMetric(name), milliseconds(got.p99)); err != nil {
		return err
	}
	return c.reportMemory(informational(name+", peak RSS", "MiB"), peakRSS)
}

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }
