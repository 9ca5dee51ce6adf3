package main

import (
	"strings"
	"testing"
)

func TestRatioAndVerdict(t *testing.T) {
	type values = map[string]float64
	const met, missed = "met", "**missed**"
	for _, tc := range []struct {
		name           string
		metric         metric
		values         values
		ratio, verdict string
	}{
		{"rate against the fastest peer", setMetric(64), values{latticeName: 300, pebbleTunedName: 100, badgerName: 200}, "1.50x", missed},
		{"exactly the target", setMetric(1), values{latticeName: 140, boltName: 100}, "1.40x", met},
		{"near miss", setMetric(64), values{latticeName: 1999, boltName: 1000}, "1.99x", missed},
		{"bare loop is not a peer", setMetric(1), values{latticeName: 200, boltName: 100, bareSyncName: 400}, "2.00x", met},
		{"latency against the lowest peer", loadLatencyMetric(""), values{latticeName: 10, pebbleTunedName: 5, boltName: 50}, "0.50x", missed},
		{"lower latency", loadLatencyMetric(""), values{latticeName: 2, pebbleTunedName: 5}, "2.50x", met},
		{"no peer", setMetric(1), values{latticeName: 200}, "", ""},
		{"no Lattice", setMetric(1), values{boltName: 200}, "", ""},
		{"below a limit", idleRSSMetric, values{latticeName: 29}, "", met},
		{"at a limit", idleRSSMetric, values{latticeName: 30}, "", missed},
		{"steady", trendMetric(""), values{latticeName: 0.95, pebbleTunedName: 2}, "", met},
		{"slowing", trendMetric(""), values{latticeName: 0.5, pebbleTunedName: 0.1}, "", missed},
		{"no target", informational("", ""), values{latticeName: 1, boltName: 2}, "", ""},
	} {
		r := row{metric: tc.metric, values: tc.values}
		if r.ratio() != tc.ratio || r.verdict() != tc.verdict {
			t.Errorf("%s: got %q, %q; want %q, %q", tc.name, r.ratio(), r.verdict(), tc.ratio, tc.verdict)
		}
	}
}

func TestMarkdown(t *testing.T) {
	var results table
	add := func(engine string, s shape, m metric, value float64, notes ...string) {
		results.add(job{Task: taskSet, Engine: engine, Shape: s}, figure{m, value, notes})
	}
	text := shape{Keys: textKeys, ValueBytes: kib}
	add(bareSyncName, smallEntries, setMetric(1), 10000)
	add(latticeName, smallEntries, setMetric(1), 8000, "3 refusals")
	add(pebbleTunedName, smallEntries, setMetric(1), 4000)
	add(latticeName, smallEntries, setMetric(64), 90000)
	for _, round := range []float64{9000, 1000, 7000} {
		add(latticeName, text, setMetric(1), round)
	}
	add(latticeName, text, peakRSSMetric, 600)
	add(latticeName, smallEntries, peakRSSMetric, 100)
	add(badgerName, smallEntries, peakRSSMetric, 900)

	want := strings.TrimPrefix(`
| Work | Keys | Values | lattice | pebble-default | pebble-tuned | badger | bbolt | Ratio | Target | Verdict | Notes |
|---|---|--:|--:|--:|--:|--:|--:|--:|--:|---|---|
| Set, 1 writer (ops/s) | random | 100 B | 8,000 |  | 4,000 |  |  | 2.00x | 1.4x | met | lattice: 3 refusals; 80% of bare write+fdatasync (10,000) |
| Set, 1 writer (ops/s) | text | 1 KiB | 7,000 |  |  |  |  |  | 1.4x |  |  |
| Set, 64 writers (ops/s) | random | 100 B | 90,000 |  |  |  |  |  | 2x |  |  |
| Peak RSS, highest of all cases (MiB) | text | 1 KiB | 600 |  |  |  |  |  | < 576 | **missed** | in set |
`, "\n")
	if got := results.markdown(); got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}
