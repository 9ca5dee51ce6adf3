package main

import (
	"fmt"
	"slices"
	"strings"
)

// probeResults is what each probe has reported, over all the rounds.
type probeResults map[probe]*findings

type findings struct {
	rounds map[metric][]float64
	notes  map[metric][]string
	failed bool
}

func (q *probeResults) of(j job) *findings {
	if *q == nil {
		*q = probeResults{}
	}
	p := probe{j.Task, j.Engine, j.Setup}
	if (*q)[p] == nil {
		(*q)[p] = &findings{rounds: map[metric][]float64{}, notes: map[metric][]string{}}
	}
	return (*q)[p]
}

func (q *probeResults) add(j job, f figure) {
	found := q.of(j)
	found.rounds[f.Metric] = append(found.rounds[f.Metric], f.Value)
	found.notes[f.Metric] = append(found.notes[f.Metric], f.Notes...)
}

// fail keeps the rounds that went well from earning a verdict for a job that did not.
func (q *probeResults) fail(j job) {
	if j.isProbe() {
		q.of(j).failed = true
	}
}

func (q probeResults) median(s source) (float64, bool) {
	if found := q[s.probe]; found != nil && len(found.rounds[s.metric]) > 0 {
		return median(found.rounds[s.metric]), true
	}
	return 0, false
}

// label tells a baseline from the subject of its row.
func (s source) label(subject source) string {
	switch {
	case s.engine != subject.engine && s.setup != plain:
		return fmt.Sprintf("%s (%s)", s.engine, s.setup)
	case s.engine != subject.engine:
		return s.engine
	case s.setup != subject.setup:
		return string(s.setup)
	case s.task != subject.task:
		return string(s.task)
	default:
		return string(alone)
	}
}

func (q probeResults) cells(r probeRow) []string {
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

func (q probeResults) notes(r probeRow) (notes []string) {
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

// has reports whether anything was tried for some rows.
func (q probeResults) has(rows []probeRow) bool {
	return slices.ContainsFunc(rows, func(r probeRow) bool {
		return slices.ContainsFunc(r.sources(), func(s source) bool { return q[s.probe] != nil })
	})
}

func (q probeResults) markdown(rows []probeRow) string {
	var out strings.Builder
	out.WriteString("\n| Row | Work | Measured | Against | Ratio | Target | Verdict | Notes |\n|---|---|--:|--:|--:|--:|---|---|\n")
	for _, r := range rows {
		out.WriteString(markdownRow(q.cells(r)))
	}
	return out.String()
}
