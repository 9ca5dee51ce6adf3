package overview

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/lattice-kv/lattice"
	pb "github.com/lattice-kv/lattice/api/lattice/v1"
	"github.com/lattice-kv/lattice/internal/saturation"
)

func TestEveryFindingHasWordsAStepAndARunbookEntry(t *testing.T) {
	runbook, err := os.ReadFile("../../docs/runbook.md")
	if err != nil {
		t.Fatal(err)
	}
	limited := func(d lattice.Dimension) lattice.Limited {
		return lattice.Limited{Quotas: []lattice.Quota{{Dimension: d, Limit: 1}}, Refusing: &lattice.Refusing{Dimension: d}}
	}
	survey := lattice.Survey{
		Status:  lattice.Status{SignalOff: true, Cursors: []lattice.CursorStatus{{Tree: "a", Name: "c", Gap: true}}},
		Trees:   []lattice.TreeSurvey{{Name: "a", Limited: limited(lattice.DimensionKeys)}},
		Tenants: []lattice.TenantSurvey{{Name: "acme", Paused: true, Limited: limited(lattice.DimensionMemory)}},
	}
	for cause := lattice.CauseNone + 1; cause < saturation.Causes; cause++ {
		survey.Conditions = append(survey.Conditions, lattice.Condition{Cause: cause, State: lattice.Throttled})
	}
	s := newScene(survey, time.Now(), &scene{})
	s.full = s.full.extended(s.at)
	findings := s.overview(&pb.OverviewRequest{}).Findings
	if len(findings) != len(survey.Conditions)+6 {
		t.Fatalf("got %v", findings)
	}
	for _, f := range findings {
		if len(f.What) < 20 || len(f.Steps) == 0 || !strings.Contains(string(runbook), "# "+f.Kind+"\n") {
			t.Errorf("%v lacks one", f)
		}
	}
}

func TestALaggingCursorIsNamedWithItsLever(t *testing.T) {
	s := &scene{at: time.Unix(1000, 0)}
	f := s.pressure(lattice.Condition{
		Cause: lattice.CauseMaterialiserDrainLag, State: lattice.Throttled, Age: time.Minute,
		Culprits: []lattice.Culprit{{Tree: "orders", Cursor: "-the $(bill)", Lag: 90 * time.Second}},
	})
	if f.Since.Seconds != 940 || f.Who[0] != `Cursor "-the $(bill)" of tree "orders" is 1m30s behind.` ||
		len(f.Steps) != 1 || f.Steps[0].Line != `lattice cursor drop -- orders '-the $(bill)'` {
		t.Errorf("got %v", f)
	}
}

func TestRatesFollowTreesThatComeAndGo(t *testing.T) {
	survey := func(accepted map[string]int64, names ...string) (s lattice.Survey) {
		for _, name := range names {
			s.Trees = append(s.Trees, lattice.TreeSurvey{Name: name, TreeStatus: lattice.TreeStatus{Accepted: accepted[name]}})
		}
		return s
	}
	before := newScene(survey(map[string]int64{"gone": 5, "kept": 10, "remade": 100}, "gone", "kept", "remade"), time.Unix(0, 0), &scene{})
	now := newScene(survey(map[string]int64{"fresh": 2, "kept": 30, "remade": 8}, "fresh", "kept", "remade"), time.Unix(2, 0), before)
	for name, want := range map[string]float64{"fresh": 1, "kept": 10, "remade": 4, "gone": 0} {
		if got := now.find(name).accepted; got != want {
			t.Errorf("%s has %v a second, not %v", name, got, want)
		}
	}
}
