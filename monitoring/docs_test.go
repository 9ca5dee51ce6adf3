package monitoring

import (
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	metricRow = regexp.MustCompile("(?m)^\\| `(lattice_\\w+)` \\| (\\w+) \\|([^|]*)\\|")
	word      = regexp.MustCompile(`\w+`)
	typeLine  = regexp.MustCompile(`(?m)^# TYPE (lattice_\w+) (\w+)$`)
	label     = regexp.MustCompile(`(\w+)="`)
)

func manual() string { return string(must(os.ReadFile("../docs/monitoring.md"))) }

// exposed returns the kind and the labels of each of Lattice's metrics in some scrapes.
func exposed(scrape string) map[string]string {
	metrics := map[string]string{}
	for _, m := range typeLine.FindAllStringSubmatch(scrape, -1) {
		if metrics[m[1]] != "" {
			continue
		}
		var labels []string
		for _, series := range regexp.MustCompile(`(?m)^`+m[1]+`(_count)?{.*`).FindAllString(scrape, -1) {
			for _, l := range label.FindAllStringSubmatch(series, -1) {
				labels = append(labels, l[1])
			}
		}
		metrics[m[1]] = describe(m[2], labels)
	}
	return metrics
}

func describe(kind string, labels []string) string {
	return fmt.Sprint(strings.ToLower(kind), slices.Compact(slices.Sorted(slices.Values(labels))))
}

// wantListed compares the docs' tables of metrics with what some servers exposed between them.
func wantListed(t *testing.T, recordings []recording) {
	t.Helper()
	var scrapes strings.Builder
	for _, r := range recordings {
		scrapes.WriteString(r.last)
	}
	unlisted := exposed(scrapes.String())
	for _, row := range metricRow.FindAllStringSubmatch(manual(), -1) {
		if listed := describe(row[2], word.FindAllString(row[3], -1)); listed != unlisted[row[1]] {
			t.Errorf("%s is listed as %q, and exposed as %q", row[1], listed, unlisted[row[1]])
		}
		delete(unlisted, row[1])
	}
	if len(unlisted) > 0 {
		t.Errorf("not listed: %v", slices.Sorted(maps.Keys(unlisted)))
	}
}

func TestTheDocsListEachAlert(t *testing.T) {
	text, all := manual(), alerts()
	for _, a := range all {
		if row := fmt.Sprintf("| [`%s`](%s) | %s | %s |", a.Alert, strings.TrimPrefix(a.Annotations.Runbook, "docs/"), a.Labels.Severity, a.For); !strings.Contains(text, row) {
			t.Errorf("no row begins %s", row)
		}
	}
	if rows := strings.Count(text, "| [`Lattice"); rows != len(all) {
		t.Errorf("%d rows for %d alerts", rows, len(all))
	}
}
