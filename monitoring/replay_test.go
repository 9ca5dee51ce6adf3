package monitoring

import (
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"go.yaml.in/yaml/v3"
)

// minutes is how many scrapes are taken of each scene. They are replayed a minute apart, which
// outlasts every alert's wait.
const minutes = 34

// A recording is what a server exposed.
type recording struct {
	series map[string][]string // the values of each, by its name and labels
	last   string              // the last scrape
}

// record plays a scene, and labels its series as Prometheus would.
func record(t *testing.T, sc scene) recording {
	t.Helper()
	s, series, last := serve(t, sc.configure), map[string][]string{}, ""
	step, target := sc.begin(s), fmt.Sprintf(`job="lattice",instance=%q`, sc.name)
	for minute := range minutes {
		if step != nil {
			step()
		}
		status, text := s.call(http.MethodGet, "/metrics")
		if last, text = text, text+"up 1\n"; status != http.StatusOK {
			text = "up 0\n"
		}
		for line := range strings.Lines(text) {
			if strings.HasPrefix(line, "#") {
				continue
			}
			space := strings.LastIndexByte(line, ' ')
			name, labels, _ := strings.Cut(strings.TrimSuffix(line[:space], "}"), "{")
			name = fmt.Sprintf("%s{%s,%s}", name, target, emptyLabel.ReplaceAllString(labels, ""))
			if series[name] == nil {
				series[name] = slices.Repeat([]string{"stale"}, minutes)
			}
			series[name][minute] = strings.TrimSpace(line[space:])
		}
	}
	return recording{series, last}
}

var (
	emptyLabel  = regexp.MustCompile(`\w+="",?`)
	legendLabel = regexp.MustCompile(`{{(\w+)}}`)
	labelValues = regexp.MustCompile(`^label_values\((.*), (\w+)\)$`)
)

// These are the parts of a file for promtool test rules.
type (
	replay struct {
		Rules []string `yaml:"rule_files"`
		Tests []trial
	}
	trial struct {
		Interval string
		Inputs   []input       `yaml:"input_series"`
		Wants    []expectation `yaml:"promql_expr_test"`
	}
	input       struct{ Series, Values string }
	expectation struct {
		Expr    string
		At      string   `yaml:"eval_time"`
		Samples []sample `yaml:"exp_samples"`
	}
	sample struct{ Value int }
)

func (tr *trial) wantNone(query string) {
	tr.Wants = append(tr.Wants, expectation{Expr: query, At: fmt.Sprint(minutes-1, "m")})
}

func (tr *trial) wantSome(query string) { tr.wantNone("absent(" + query + ")") }

// wantLabel wants a query to have a series with some label.
func (tr *trial) wantLabel(query, label string) {
	tr.wantSome(fmt.Sprintf("(%s) unless on (%s) vector(0)", query, label))
}

func (tr *trial) wantAlerts(t *testing.T) {
	t.Helper()
	var fired []string
	for _, sc := range scenes {
		for _, name := range sc.fires {
			tr.wantSome(fmt.Sprintf(`ALERTS{alertstate="firing",alertname=%q,instance=%q}`, name, sc.name))
		}
		if fired = append(fired, sc.fires...); sc.fires == nil {
			tr.wantNone(fmt.Sprintf(`max_over_time(ALERTS{alertstate="firing",instance=%q}[1h])`, sc.name))
		}
	}
	for _, a := range alerts() {
		if !slices.Contains(fired, a.Alert) {
			t.Errorf("no scene fires %s", a.Alert)
		}
	}
}

// wantDashboard wants each query to give a number in some scene, with the labels that its legend shows.
func (tr *trial) wantDashboard() {
	d := readDashboard()
	for _, variable := range d.Templating.List {
		if variable.Type == "query" {
			m := labelValues.FindStringSubmatch(variable.Query)
			tr.wantLabel(m[1], m[2])
		}
	}
	for _, panel := range d.Panels {
		for _, target := range panel.Targets {
			var each []string
			for _, sc := range scenes {
				query := strings.NewReplacer("$instance", sc.name, "$__rate_interval", "30m").Replace(target.Expr)
				each = append(each, "("+query+") >= 0") // NaN is not.
			}
			query := strings.Join(each, " or ")
			tr.wantSome(query)
			for _, m := range legendLabel.FindAllStringSubmatch(target.LegendFormat, -1) {
				tr.wantLabel(query, m[1])
			}
		}
	}
}

func TestServersInTrouble(t *testing.T) {
	t.Parallel()
	var (
		recordings = make([]recording, len(scenes))
		playing    sync.WaitGroup
	)
	for i, sc := range scenes {
		playing.Go(func() { t.Run(sc.name, func(t *testing.T) { recordings[i] = record(t, sc) }) })
	}
	playing.Wait()
	t.Run("expose what the docs list", func(t *testing.T) { wantListed(t, recordings) })
	t.Run("fire the alerts and fill the panels", func(t *testing.T) { wantSeen(t, recordings) })
}

func wantSeen(t *testing.T, recordings []recording) {
	t.Helper()
	tr := trial{Interval: "1m"}
	for _, r := range recordings {
		for _, name := range slices.Sorted(maps.Keys(r.series)) {
			tr.Inputs = append(tr.Inputs, input{name, strings.Join(r.series[name], " ")})
		}
	}
	tr.wantAlerts(t)
	tr.wantDashboard()
	file := filepath.Join(t.TempDir(), "replay.yml")
	check(os.WriteFile(file, must(yaml.Marshal(replay{[]string{must(filepath.Abs("alerts.yml"))}, []trial{tr}})), 0o600))
	promtool(t, "test", "rules", file)
}
