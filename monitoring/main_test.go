package monitoring

import (
	"encoding/json"
	"os"
	"os/exec"
	"testing"

	"go.yaml.in/yaml/v3"
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// program returns the path of one of Prometheus's, or skips the test.
func program(t *testing.T, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		t.Skipf("this needs %s, which comes with Prometheus: %v", name, err)
	}
	return path
}

func promtool(t *testing.T, args ...string) {
	t.Helper()
	if out, err := exec.CommandContext(t.Context(), program(t, "promtool"), args...).CombinedOutput(); err != nil {
		t.Errorf("promtool %q: %v\n%s", args, err, out)
	}
}

type alert struct {
	Alert, For  string
	Labels      struct{ Severity string }
	Annotations struct{ Runbook string }
}

func alerts() (all []alert) {
	var file struct{ Groups []struct{ Rules []alert } }
	check(yaml.Unmarshal(must(os.ReadFile("alerts.yml")), &file))
	for _, group := range file.Groups {
		all = append(all, group.Rules...)
	}
	return all
}

type dashboard struct {
	Templating struct {
		List []struct{ Type, Query string }
	}
	Panels []struct {
		Targets []struct{ Expr, LegendFormat string }
	}
}

func readDashboard() (d dashboard) {
	check(json.Unmarshal(must(os.ReadFile("dashboard.json")), &d))
	return d
}
