package main

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
)

// rule says how a metric is judged against its target.
type rule int

const (
	noTarget    rule = iota
	timesFaster      // Lattice over the highest peer is at least the target
	timesLower       // the lowest peer over Lattice is at least the target
	atLeast          // Lattice's own figure is at least the target
	under            // Lattice's own figure is below the target
)

// metric is something measured, with the target that Lattice is held to.
type metric struct {
	Name, Unit string
	Rule       rule
	Target     float64
}

func (m metric) isMetBy(score float64) bool {
	if m.Rule == under {
		return score < m.Target
	}
	return score >= m.Target
}

func (m metric) isRatio() bool { return m.Rule == timesFaster || m.Rule == timesLower }

// score is a ratio to the best of the others, or the figure itself.
func (m metric) score(own float64, others []float64) (score float64, ok bool) {
	switch {
	case !m.isRatio():
		return own, m.Rule != noTarget
	case len(others) == 0:
		return 0, false
	case m.Rule == timesLower:
		return slices.Min(others) / own, true
	default:
		return own / slices.Max(others), true
	}
}

// ratio is rounded down, so that a near miss never prints as the target.
func (m metric) ratio(score float64, ok bool) string {
	if !ok || !m.isRatio() {
		return ""
	}
	const slack = 1e-9 // for products such as 1.15 * 100, which fall just short
	return fmt.Sprintf("%.2fx", math.Floor(score*100+slack)/100)
}

func (m metric) verdict(score float64, ok bool) string {
	switch {
	case !ok || m.Target == 0:
		return ""
	case m.isMetBy(score):
		return "met"
	default:
		return "**missed**"
	}
}

func (m metric) target() string {
	if m.Target == 0 { // a ratio that is only shown
		return ""
	}
	switch m.Rule {
	case timesFaster, timesLower:
		return fmt.Sprintf("%gx", m.Target)
	case atLeast:
		return fmt.Sprintf("≥ %g", m.Target)
	case under:
		return fmt.Sprintf("< %g", m.Target)
	default:
		return ""
	}
}

// The targets.
var (
	peakRSSMetric     = metric{"Peak RSS, highest of all cases", "MiB", under, 2*256 + 64}
	idleRSSMetric     = metric{"Idle RSS", "MiB", under, 30}
	openCleanMetric   = metric{"Open after Close", "ms", under, 50}
	openCrashedMetric = metric{"Open after a crash", "ms", under, 2000}
)

func setMetric(writers int) metric {
	if writers == 1 {
		return metric{"Set, 1 writer", "ops/s", timesFaster, 1.4}
	}
	return metric{fmt.Sprintf("Set, %d writers", writers), "ops/s", timesFaster, 2}
}

func loadMetric(name string) metric        { return metric{name, "keys/s", timesFaster, 2} }
func loadLatencyMetric(name string) metric { return metric{name + ", p99", "ms", timesLower, 1} }
func readMetric(name, unit string) metric  { return metric{name, unit, timesFaster, 1} }
func mixedMetric(name string) metric       { return metric{name, "ops/s", timesFaster, 1.5} }

func recentGetMetric(prefix string) metric {
	return metric{prefix + "Get, recent keys", "ops/s", timesFaster, 2}
}

// trendMetric is "not slowing as it goes", with a tenth allowed for noise.
func trendMetric(name string) metric {
	return metric{name + ", trend", "last/first third", atLeast, 0.9}
}

func informational(name, unit string) metric { return metric{Name: name, Unit: unit} }

// figure is one engine's measurement of a metric.
type figure struct {
	Metric metric
	Value  float64
	Notes  []string
}

func (f figure) String() string {
	text := fmt.Sprintf("%s: %s %s", f.Metric.Name, formatValue(f.Value), f.Metric.Unit)
	return strings.Join(append([]string{text}, f.Notes...), "; ")
}

func formatValue(v float64) string {
	if v >= 100 {
		return humanize.Comma(int64(math.Round(v)))
	}
	return strconv.FormatFloat(v, 'f', 2, 64)
}
