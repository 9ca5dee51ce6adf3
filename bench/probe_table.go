package main

import (
	"fmt"
	"runtime"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
)

// quotaResults is what each probe has reported, over all the rounds.
type quotaResults map[probe]*findings

type findings struct {
	rounds map[metric][]float64
	notes  map[metric][]string
	failed bool
}

func (q *quotaResults) of(j job) *findings {
	if *q == nil {
		*q = quotaResults{}
	}
	p := probe{j.Task, j.Engine, j.Setup}
	if (*q)[p] == nil {
		(*q)[p] = &findings{rounds: map[metric][]float64{}, notes: map[metric][]string{}}
	}
	return (*q)[p]
}

func (q *quotaResults) add(j job, f figure) {
	found := q.of(j)
	found.rounds[f.Metric] = append(found.rounds[f.Metric], f.Value)
	found.notes[f.Metric] = append(found.notes[f.Metric], f.Notes...)
}

// fail keeps the rounds that went well from earning a verdict for a job that did not.
func (q *quotaResults) fail(j job) {
	if j.isQuota() {
		q.of(j).failed = true
	}
}

func (q quotaResults) median(s source) (float64, bool) {
	if found := q[s.probe]; found != nil && len(found.rounds[s.metric]) > 0 {
		return median(found.rounds[s.metric]), true
	}
	return 0, false
}

// label tells a baseline from the subject of its row.
func (s source) label(subject source) string {
	switch {
	case s.engine != subject.engine:
		return s.engine
	case s.setup != subject.setup:
		return string(s.setup)
	default:
		return string(alone)
	}
}

func (q quotaResults) cells(r quotaRow) []string {
	var others []float64
	var against []string
	for _, s := range r.baselines {
		if v, ok := q.median(s); ok {
			others, against = append(others, v), append(against, s.label(r.subject)+": "+formatValue(v))
		}
	}
	var measured, ratio, verdict string
	if own, ok := q.median(r.subject); ok {
		score, ok := r.judged.score(own, others)
		measured, ratio, verdict = formatValue(own), r.judged.ratio(score, ok), r.judged.verdict(score, ok)
	}
	if slices.ContainsFunc(r.sources(), func(s source) bool { return q[s.probe] != nil && q[s.probe].failed }) {
		verdict = "**failed**"
	}
	return []string{
		r.name, fmt.Sprintf("%s (%s)", r.judged.Name, r.judged.Unit), measured, strings.Join(against, ", "),
		ratio, r.judged.target(), verdict, strings.Join(q.notes(r), "; "),
	}
}

func (q quotaResults) notes(r quotaRow) (notes []string) {
	if took, ok := q.median(source{r.subject.probe, usageTime(r.subject.metric)}); ok {
		notes = append(notes, fmt.Sprintf("Usage then took %s ms", formatValue(took)))
	}
	for _, s := range r.sources() {
		if q[s.probe] == nil {
			continue
		}
		for _, note := range q[s.probe].notes[s.metric] {
			if s != r.subject {
				note = s.label(r.subject) + ": " + note
			}
			notes = append(notes, note)
		}
	}
	return notes
}

func (q quotaResults) markdown(rows []quotaRow) string {
	var out strings.Builder
	out.WriteString("\n| Row | Work | Measured | Against | Ratio | Target | Verdict | Notes |\n|---|---|--:|--:|--:|--:|---|---|\n")
	for _, r := range rows {
		out.WriteString(markdownRow(q.cells(r)))
	}
	return out.String()
}

func quotaLegend(s scale) string {
	return fmt.Sprintf(`
- %s, %d cores, every write synced, random keys with %s values. Figures are the medians of %d rounds in which the sides take turns; the SetLimit, DeleteRange and active tenants' rows run once. Above 1, a ratio favours the measured side.
- Set is %d writers and SetMany %d writers x %d keys, each for %v. Overwrites are of %s preloaded keys, at random. A far cap is %s keys and their bytes. The Usage call after a load is not in its rate, and must give the true count.
- The unlimited tree and tenant share a store with %d capped trees and %d capped tenants, which are idle. A TTL is %v, so nothing expires.
- Held at its cap, a pair is a Delete and then a Set of a new key, in the preloaded tree. Pebble reads before each write under a striped lock, and keeps its count in memory only. The better Pebble counts.
- Refusals are of new keys, from one caller, in the preloaded tree. One hammering caller never pauses; %d yield the processor between calls.
- The quiet writer makes %d Sets a second. Beside a hammering tenant it is timed from the start of each call. Beside the tree of %s keys it is timed from when each was due, until the calls on that tree end and for at least %v.
- %s tenants have a limit on every dimension, and are written to in turn for %v by Set and as long by SetMany.
- To pay nothing is taken as %gx, not to move a p99 as %gx, and not to stall as under %d ms.
`,
		runtime.Version(), runtime.GOMAXPROCS(0), smallEntries.valueSize(), s.Rounds,
		setCallers, batchCallers, batchKeys, s.Set, humanize.Comma(s.CappedKeys), humanize.Comma(farCap(s)),
		neighbours, neighbours, longTTL,
		setCallers,
		watchedPerSecond, humanize.Comma(s.CountedKeys), s.Read,
		humanize.Comma(s.Tenants), s.Crowd,
		sameRate, sameLatency, stallMillis)
}
