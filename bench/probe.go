package main

import "slices"

// A probe is one child process of the quota, model, server or transfer work.
type probe struct {
	task   task
	engine string
	setup  setup
}

// A source is one of the figures that a probe reports.
type source struct {
	probe
	metric metric
}

// probeRow holds one figure to a target, alone or against the best of some others.
type probeRow struct {
	name      string // for -rows
	judged    metric
	subject   source
	baselines []source
}

func (r probeRow) sources() []source { return append([]source{r.subject}, r.baselines...) }

func ofLattice(t task, s setup, m metric) source { return source{probe{t, latticeName, s}, m} }

// among returns the rows that are also in chosen.
func among(chosen, rows []probeRow) []probeRow {
	return slices.DeleteFunc(slices.Clone(chosen), func(c probeRow) bool {
		return !slices.ContainsFunc(rows, func(r probeRow) bool { return r.name == c.name })
	})
}
