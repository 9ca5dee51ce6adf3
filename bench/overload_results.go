package main

import (
	"fmt"
	"slices"
)

// overloadResults gathers the figures of the overload cases into rows.
type overloadResults struct{ rows []*overloadRow }

// setting is what tells one overloadRow from another.
type setting struct {
	engine string
	disk   diskModel
	load   float64 // zero for the cases that run once on each disk, which share a row
}

type overloadRow struct {
	setting
	values map[metric]float64
	notes  []string
}

func (o *overloadResults) find(s setting) *overloadRow {
	if i := slices.IndexFunc(o.rows, func(r *overloadRow) bool { return r.setting == s }); i >= 0 {
		return o.rows[i]
	}
	return nil
}

func (o *overloadResults) add(j job, f figure) {
	s := setting{engine: j.Engine, disk: j.Disk}
	if j.Task == taskFlood {
		s.load = j.Load
	}
	r := o.find(s)
	if r == nil {
		r = &overloadRow{setting: s, values: map[metric]float64{}}
		o.rows = append(o.rows, r)
	}
	if f.Metric == peakRSSMetric {
		f.Metric, f.Value = overloadRSSMetric, max(f.Value, r.values[overloadRSSMetric])
	}
	r.values[f.Metric] = f.Value
	r.notes = append(r.notes, f.Notes...)
	o.rateBlocking(j.Disk)
}

// rateBlocking holds a disk's capacity against the best goodput that Lattice
// reached on it: the blocking producers set the capacity, so against that they
// could not fail.
func (o *overloadResults) rateBlocking(disk diskModel) {
	if _, ok := o.capacity(disk); !ok {
		return
	}
	best := 100.0
	for _, r := range o.rows {
		if r.engine == latticeName && r.disk == disk {
			best = max(best, r.values[goodputMetric], r.values[backPressureGoodputMetric], r.values[floodsGoodputMetric])
		}
	}
	o.find(setting{engine: latticeName, disk: disk}).values[blockingGoodputMetric] = 100 * 100 / best
}

func (o *overloadResults) capacity(disk diskModel) (perSecond float64, ok bool) {
	if r := o.find(setting{engine: latticeName, disk: disk}); r != nil {
		perSecond = r.values[capacityMetric]
	}
	return perSecond, perSecond > 0
}

// supply gives the jobs of c the capacity that an earlier case measured, if
// they need it.
func (o *overloadResults) supply(c benchCase) error {
	for i, j := range c {
		if !j.isOverload() || j.Task == taskCapacity {
			continue
		}
		var ok bool
		if c[i].Capacity, ok = o.capacity(j.Disk); !ok {
			return fmt.Errorf("%s: skipped, because the disk's capacity was not measured", j)
		}
	}
	return nil
}
