package main

import (
	"fmt"
	"runtime"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/lattice-kv/lattice"
)

// scope is the rows in which a column is held to its metric's target.
type scope struct {
	label    string
	includes func(setting) bool
}

var (
	nowhere    = scope{includes: func(setting) bool { return false }}
	everywhere = scope{includes: func(setting) bool { return true }}
	whenLight  = scope{fmt.Sprintf(" at %gx", lightLoad), func(s setting) bool { return s.load == lightLoad }}
	whenHeavy  = scope{includes: func(s setting) bool { return s.load == heavyLoad }}
	whenQuiet  = scope{includes: func(s setting) bool { return s.load == heavyLoad && s.disk != disk4MB }}
)

type column struct {
	metric metric
	judged scope
}

// overloadTable is one view of the results, with a column for each figure.
type overloadTable struct {
	title   string
	engine  string
	byLoad  bool // a row for each disk and load, rather than for each disk
	columns []column
}

var overloadTables = []overloadTable{
	{"Lattice: the flood", latticeName, true, []column{
		{offeredMetric, nowhere}, {sendLagMetric, nowhere}, {goodputMetric, whenHeavy}, {overdueMetric, whenHeavy},
		{refusalLatencyMetric, whenHeavy}, {refusedMetric, whenLight}, {pacedMetric, whenLight},
		{overloadRSSMetric, whenHeavy}, {rssGrowthMetric, whenHeavy},
	}},
	{"Lattice: the quiet tree and the signal", latticeName, true, []column{
		{quietRefusedMetric, whenQuiet}, {quietStateMetric, whenQuiet}, {quietLatencyMetric, whenQuiet},
		{stateChangesMetric, whenHeavy}, {drainMetric, nowhere}, {recoveryMetric, whenHeavy}, {relapsesMetric, whenHeavy},
	}},
	{"Lattice: producers that wait, and ten equal floods", latticeName, false, []column{
		{capacityMetric, nowhere}, {blockingGoodputMetric, everywhere}, {blockingRefusedMetric, everywhere},
		{backPressureGoodputMetric, everywhere}, {backPressureRefusedMetric, everywhere},
		{floodsGoodputMetric, everywhere}, {floodsSpreadMetric, everywhere}, {overloadRSSMetric, everywhere},
	}},
	{"Tuned Pebble under the same loads", pebbleTunedName, true, []column{
		{offeredMetric, nowhere}, {goodputMetric, nowhere}, {overdueMetric, nowhere}, {quietLatencyMetric, nowhere},
		{overloadRSSMetric, nowhere}, {rssGrowthMetric, nowhere},
	}},
}

func (c column) heading() string {
	if unit := c.metric.Unit; unit != countUnit && unit != stateUnit {
		return fmt.Sprintf("%s (%s)", c.metric.Name, unit)
	}
	return c.metric.Name
}

func (c column) format(v float64) string {
	switch c.metric.Unit {
	case countUnit:
		return humanize.Comma(int64(v))
	case stateUnit:
		return lattice.State(v).String()
	default:
		return formatValue(v)
	}
}

// target is empty if none of the rows is held to it.
func (c column) target(rows []*overloadRow) string {
	switch {
	case !slices.ContainsFunc(rows, func(r *overloadRow) bool { return c.judged.includes(r.setting) }):
		return ""
	case c.metric.Unit == countUnit || c.metric.Unit == stateUnit:
		return c.format(0) + c.judged.label
	default:
		return c.metric.target() + c.judged.label
	}
}

func (c column) cell(r *overloadRow) string {
	v, ok := r.values[c.metric]
	switch {
	case !ok:
		return ""
	case c.judged.includes(r.setting) && !c.metric.isMetBy(v):
		return "**" + c.format(v) + " missed**"
	default:
		return c.format(v)
	}
}

// markdown renders the table's share of rows, or nothing if it has none.
func (t overloadTable) markdown(rows []*overloadRow) string {
	rows = slices.DeleteFunc(slices.Clone(rows), func(r *overloadRow) bool {
		return r.engine != t.engine || (r.load > 0) != t.byLoad
	})
	if len(rows) == 0 {
		return ""
	}
	hasNotes := slices.ContainsFunc(rows, func(r *overloadRow) bool { return len(r.notes) > 0 })
	line := func(disk, load string, cell func(column) string, notes string) string {
		cells := []string{disk}
		if t.byLoad {
			cells = append(cells, load)
		}
		for _, c := range t.columns {
			cells = append(cells, cell(c))
		}
		if hasNotes {
			cells = append(cells, notes)
		}
		return markdownRow(cells)
	}

	var out strings.Builder
	fmt.Fprintf(&out, "\n**%s**\n\n", t.title)
	out.WriteString(line("Disk", "Load", column.heading, "Notes"))
	out.WriteString(line("---", "--:", func(column) string { return "--:" }, "---"))
	if slices.ContainsFunc(t.columns, func(c column) bool { return c.target(rows) != "" }) {
		out.WriteString(line("*Target*", "", func(c column) string { return c.target(rows) }, ""))
	}
	for _, r := range rows {
		cell := func(c column) string { return c.cell(r) }
		out.WriteString(line(r.disk.Label, fmt.Sprintf("%gx", r.load), cell, strings.Join(r.notes, "; ")))
	}
	return out.String()
}

func (o *overloadResults) markdown() string {
	var out strings.Builder
	for _, t := range overloadTables {
		out.WriteString(t.markdown(o.rows))
	}
	return out.String()
}

func overloadLegend(s scale) string {
	return fmt.Sprintf(`
- %s, %d cores shared by the store and the load, every write synced, Lattice on default options. Each case ran for %v. A disk's bandwidth is shared by all its files.
- A call is a SetMany of %d random keys with %s values. Capacity is Lattice's rate on that disk with %d blocking producers. Loads are multiples of it, for Pebble too.
- Calls start on schedule whatever became of earlier ones, with a deadline of %v. Every time is counted from when the call was due. Offered is the load that really reached the store; send lag is how late, and is part of every latency.
- Goodput is the calls that succeeded within their deadline, as a share of capacity. By deadline is the share of calls that timed out, succeeded too late or were still stuck at the end.
- Targets apply at %dx, and the quiet tree's not at %s. Refused and Paced count the writes to both trees, and must be 0 at %gx.
- The quiet tree gets %d Sets a second; in Pebble it is a key prefix. A stuck Set counts at its age.
- RSS growth is the peak of the last third of the load over that of the middle third. RSS includes the callers' goroutines and batches.
- State changes are the flooded tree's under load, after it first leaves Healthy. Drain runs from the end of the load until nothing is queued and no backlog is reported, and Then Healthy from there. Relapses are departures from Healthy between the end of the load and %v after that.
- Blocking is the capacity run, against the best goodput that Lattice reached on that disk in any case. ApplyBackPressure is the same producers calling it before each write. Ten floods share %dx over ten trees; spread is the largest share over the smallest.
- Pebble's writes take no deadline, so its calls pile up. A run is stopped once its RSS passes %d GiB, and rated over the time it ran.
`,
		runtime.Version(), runtime.GOMAXPROCS(0), s.Overload,
		batchKeys, smallEntries.valueSize(), producers,
		callDeadline,
		heavyLoad, disk4MB.Label, lightLoad,
		quietPerSecond,
		s.Relapse,
		heavyLoad,
		pebbleRSSLimitMiB/kib)
}
