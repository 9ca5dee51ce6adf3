package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/lattice-kv/lattice"
)

func floodJob(engine string, disk diskModel, load float64) job {
	return job{Task: taskFlood, Engine: engine, Disk: disk, Load: load}
}

func TestTargetsApplyOnlyInTheirRows(t *testing.T) {
	for _, tc := range []struct {
		job    job
		figure figure
		missed bool
	}{
		{floodJob(latticeName, disk4MB, heavyLoad), figure{goodputMetric, 89, nil}, true},
		{floodJob(latticeName, disk4MB, heavyLoad), figure{goodputMetric, 90, nil}, false},
		{floodJob(latticeName, disk4MB, 2), figure{goodputMetric, 89, nil}, false},
		{floodJob(pebbleTunedName, disk4MB, heavyLoad), figure{goodputMetric, 1, nil}, false},
		{floodJob(latticeName, disk4MB, heavyLoad), figure{quietLatencyMetric, 50, nil}, false},
		{floodJob(latticeName, disk10ms, heavyLoad), figure{quietLatencyMetric, 50, nil}, true},
		{floodJob(latticeName, diskReal, heavyLoad), count(quietStateMetric, int64(lattice.Throttled)), true},
		{floodJob(latticeName, diskReal, heavyLoad), figure{peakRSSMetric, 576, nil}, true},
		{floodJob(latticeName, diskReal, heavyLoad), count(pacedMetric, 1), false},
		{floodJob(latticeName, diskReal, lightLoad), count(pacedMetric, 1), true},
	} {
		var results overloadResults
		results.add(tc.job, tc.figure)
		if got := strings.Contains(results.markdown(), "missed"); got != tc.missed {
			t.Errorf("%s, %s: missed is %t, want %t", tc.job, tc.figure, got, tc.missed)
		}
	}
}

func TestCapacityReachesLaterCasesAndIsHeldAgainstTheBest(t *testing.T) {
	var results overloadResults
	later := benchCase{floodJob(latticeName, disk16MB, 2)}
	if results.supply(later) == nil {
		t.Error("a flood may run before its disk's capacity is known")
	}
	results.add(job{Task: taskCapacity, Engine: latticeName, Disk: disk16MB}, figure{capacityMetric, 500, nil})
	must(t, results.supply(later))
	if later[0].Capacity != 500 {
		t.Errorf("the flood was given a capacity of %g, want 500", later[0].Capacity)
	}

	results.add(later[0], figure{goodputMetric, 125, nil})
	results.add(floodJob(pebbleTunedName, disk16MB, 2), figure{goodputMetric, 200, nil})
	results.add(floodJob(latticeName, disk64MB, 2), figure{goodputMetric, 200, nil})
	if got, want := results.markdown(), "| 16 MB/s | 500 | **80.00 missed** |"; !strings.Contains(got, want) {
		t.Errorf("no %q in:\n%s", want, got)
	}
}

func TestFlaps(t *testing.T) {
	var h history
	previous := lattice.Healthy
	for i, state := range []lattice.State{lattice.Throttled, lattice.Healthy, lattice.Throttled, lattice.Healthy, lattice.Throttled, lattice.Healthy} {
		for _, tree := range []string{"flooded", "other"} {
			h.record(lattice.Change{Tree: tree, Previous: previous, New: state, ObservedAt: time.Unix(int64(i), 0)})
		}
		previous = state
	}
	if underLoad, relapses := h.flaps("flooded", time.Unix(3, 0)); underLoad != 2 || relapses != 1 {
		t.Errorf("%d changes under load and %d relapses, want 2 and 1", underLoad, relapses)
	}
}

func TestRSSGrowth(t *testing.T) {
	for want, samples := range map[float64][]float64{1: {7}, 2: {1, 2}, 1.5: {90, 90, 20, 10, 10, 30}} {
		if got := (rssTrace{mebibytes: samples}).growth(); got != want {
			t.Errorf("growth of %v = %g, want %g", samples, got, want)
		}
	}
}

func TestChartCopesWithFewFigures(t *testing.T) {
	var results overloadResults
	path := filepath.Join(t.TempDir(), "chart.svg")
	if results.writeChart(path, disk16MB) == nil {
		t.Error("drew a chart of nothing")
	}
	for _, m := range []metric{goodputMetric, quietLatencyMetric} {
		results.add(floodJob(latticeName, disk16MB, lightLoad), figure{m, 0, nil})
	}
	must(t, results.writeChart(path, disk16MB))
	svg, err := os.ReadFile(path)
	must(t, err)
	for _, want := range []string{">Lattice<", "sans-serif"} {
		if !strings.Contains(string(svg), want) {
			t.Errorf("the chart has no %q", want)
		}
	}
}
