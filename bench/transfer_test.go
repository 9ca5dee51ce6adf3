package main

import (
	"slices"
	"testing"
)

func TestEveryTransferRowGetsItsFigures(t *testing.T) {
	cfg, err := parseFlags([]string{"-work", "transfer", "-quick"})
	must(t, err)
	for _, why := range cfg.skipped {
		t.Log(why)
	}
	cases := plan(cfg)
	remove, err := supplyProgram(t.Context(), cases)
	must(t, err)
	defer remove()
	var results probeResults
	for _, c := range cases {
		dir := t.TempDir()
		for _, j := range c {
			j.Dir = dir
			must(t, spawn(t.Context(), j, results.add))
		}
	}
	for _, r := range cfg.transferRows {
		for _, s := range r.sources() {
			if v, ok := results.median(s); slices.Contains(cfg.engines, s.engine) && (!ok || v <= 0 && s.task != taskStatusPage) {
				t.Errorf("%s has no figure from %v", r.name, s.probe)
			}
		}
	}
}

func TestATransferRowRunsOnlyWhatItNeeds(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	for row, want := range map[string][]task{
		"import-10m":     {taskWriteCSV, taskImport},
		"restore-1m-rss": {taskWriteCSV, taskImport, taskSettle, taskBackup, taskRestore},
	} {
		cfg, err := parseFlags([]string{"-work", "transfer", "-rows", row, "-rounds", "1"})
		must(t, err)
		var got []task
		for _, j := range slices.Concat(plan(cfg)...) {
			got = append(got, j.Task)
		}
		if told := len(cfg.skipped) > 0; !slices.Equal(got, want) || told != (row == "import-10m") {
			t.Errorf("%s without sqlite3 runs %q, and says %q", row, got, cfg.skipped)
		}
	}
}
