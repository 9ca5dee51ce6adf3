package monitoring

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/lattice-kv/lattice"
	"github.com/lattice-kv/lattice/internal/saturation"
)

func TestAlertsPassTheirCases(t *testing.T) {
	t.Parallel()
	cases := string(must(os.ReadFile("alerts_test.yml")))
	for _, a := range alerts() {
		if !strings.Contains(cases, "name: "+a.Alert+"\n") {
			t.Errorf("%s has no case", a.Alert)
		}
	}
	promtool(t, "check", "rules", "--lint-fatal", "alerts.yml")
	promtool(t, "test", "rules", "alerts_test.yml")
}

func TestEachKindOfTroubleHasAnAlertAndARunbookEntry(t *testing.T) {
	runbook := string(must(os.ReadFile("../docs/runbook.md")))
	var linked []string
	for _, a := range alerts() {
		kind, ok := strings.CutPrefix(a.Annotations.Runbook, "docs/runbook.md#")
		if linked = append(linked, kind); !ok || !strings.Contains(runbook, "\n## "+kind+"\n") {
			t.Errorf("%s links to %q, which is no entry", a.Alert, a.Annotations.Runbook)
		}
	}
	kinds := []string{"limit_reached", "rate_limited", "tenant_paused", "cursor_gap", "signal_off", "server_down"}
	for cause := lattice.CauseNone + 1; cause < saturation.Causes; cause++ {
		kinds = append(kinds, cause.String())
	}
	for _, kind := range kinds {
		if !slices.Contains(linked, kind) {
			t.Errorf("no alert links to %s", kind)
		}
	}
}
