package main

import (
	"fmt"
	"runtime"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
)

// table gathers the figures of one invocation into rows.
type table struct {
	rows []*row
	peak *row // Lattice's highest RSS so far
}

// row holds every engine's figure for one metric and shape.
type row struct {
	metric metric
	shape  shape
	values map[string]float64   // by engine: the median of its rounds
	rounds map[string][]float64 // by engine
	notes  []string
}

func (t *table) add(j job, f figure) {
	if f.Metric == peakRSSMetric {
		if j.Engine == latticeName && (t.peak == nil || f.Value > t.peak.values[latticeName]) {
			t.peak = &row{metric: f.Metric, shape: j.Shape, values: map[string]float64{latticeName: f.Value}, notes: []string{"in " + string(j.Task)}}
		}
		return
	}
	i := slices.IndexFunc(t.rows, func(r *row) bool { return r.metric == f.Metric && r.shape == j.Shape })
	if i < 0 {
		i = len(t.rows)
		t.rows = append(t.rows, &row{metric: f.Metric, shape: j.Shape, values: map[string]float64{}, rounds: map[string][]float64{}})
	}
	r := t.rows[i]
	r.rounds[j.Engine] = append(r.rounds[j.Engine], f.Value)
	r.values[j.Engine] = median(r.rounds[j.Engine])
	for _, note := range f.Notes {
		r.notes = append(r.notes, j.Engine+": "+note)
	}
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// score is the number that is held against the target: a ratio to the best
// peer, or Lattice's own figure. It is absent when a figure it needs is.
func (r *row) score() (float64, bool) {
	own, ok := r.values[latticeName]
	if !ok {
		return 0, false
	}
	var peers []float64
	for _, name := range peerNames {
		if v, ok := r.values[name]; ok {
			peers = append(peers, v)
		}
	}
	return r.metric.score(own, peers)
}

func (r *row) ratio() string   { return r.metric.ratio(r.score()) }
func (r *row) verdict() string { return r.metric.verdict(r.score()) }

func (r *row) cells() []string {
	cells := []string{fmt.Sprintf("%s (%s)", r.metric.Name, r.metric.Unit), r.shape.Keys, r.shape.valueSize()}
	for _, name := range engineNames {
		cell := ""
		if v, ok := r.values[name]; ok {
			cell = formatValue(v)
		}
		cells = append(cells, cell)
	}
	notes := slices.Clone(r.notes)
	if own, bare := r.values[latticeName], r.values[bareSyncName]; own > 0 && bare > 0 {
		notes = append(notes, fmt.Sprintf("%.0f%% of bare %s (%s)", 100*own/bare, bareSyncName, formatValue(bare)))
	}
	return append(cells, r.ratio(), r.metric.target(), r.verdict(), strings.Join(notes, "; "))
}

func markdownRow(cells []string) string { return "| " + strings.Join(cells, " | ") + " |\n" }

// markdown renders the table with the shapes of each metric together.
func (t *table) markdown() string {
	var out strings.Builder
	line := func(cells []string) { out.WriteString(markdownRow(cells)) }
	line(slices.Concat([]string{"Work", "Keys", "Values"}, engineNames, []string{"Ratio", "Target", "Verdict", "Notes"}))
	out.WriteString("|---|---|" + strings.Repeat("--:|", len(engineNames)+3) + "---|---|\n")

	firstSeen := func(r *row) int {
		return slices.IndexFunc(t.rows, func(other *row) bool { return other.metric == r.metric })
	}
	for _, r := range slices.SortedStableFunc(slices.Values(t.rows), func(a, b *row) int { return firstSeen(a) - firstSeen(b) }) {
		line(r.cells())
	}
	if t.peak != nil {
		line(t.peak.cells())
	}
	return out.String()
}

// legend says how to read the table, and where the comparison is uneven.
func legend(s scale) string {
	return fmt.Sprintf(`
- %s, %d cores, every write synced. A ratio is against the best peer in its row; above 1, Lattice is ahead.
- Set ran for %v, reads for %v with %d readers, mixed work for %v with %d callers on %s. Set and mixed figures are the medians of %d rounds, in which the engines take turns.
- SetMany is %d writers x %d keys for %v; Badger and bbolt ran for %v, and a shorter run flatters them. A refused write is retried after its hint, inside its latency.
- The reads after a timed load are over whatever each engine wrote, so a faster writer reads a larger store. The rows at %s and at %s keys are on equal data.
- Get returns a copy in every engine. Scans copy each entry in Lattice and lend it in Pebble; the caller reads a byte in every 64. A short scan is %d entries, or %d in mixed work.
- A DeleteRange round deletes %d keys, reads, and writes them back.
- RSS includes the benchmark's own data, the code of all the peers, and about 5 MiB for the chart library. Open is timed in a new process, with a warm page cache.
`,
		runtime.Version(), runtime.GOMAXPROCS(0),
		s.Set, s.Read, readers, s.Mixed, batchCallers, humanize.IBytes(uint64(s.PreloadBytes)), s.Rounds,
		batchCallers, batchKeys, s.Load, s.BriefLoad,
		humanize.IBytes(uint64(s.ReadBytes)), humanize.Comma(s.LargeKeys),
		shortScanEntries, mixedScanEntries,
		deletedKeys)
}
