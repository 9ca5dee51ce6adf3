package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// chooseTransfers keeps of some rows what this machine and this build can run.
func (cfg *config) chooseTransfers(rows []probeRow) {
	cfg.transferRows = rows
	usesSQLite := slices.ContainsFunc(probesOf(*cfg, rows), func(p probe) bool { return p.engine == sqliteName })
	if _, err := exec.LookPath(sqliteName); err != nil && usesSQLite {
		cfg.engines = slices.DeleteFunc(slices.Clone(cfg.engines), func(name string) bool { return name == sqliteName })
		cfg.skipped = append(cfg.skipped, "there is no sqlite3 on the PATH, so the import rows have nothing to compare with")
	}
	isPage := func(r probeRow) bool { return r.subject.task == taskStatusPage }
	if tasks[taskStatusPage] == nil && slices.ContainsFunc(rows, isPage) {
		cfg.transferRows = slices.DeleteFunc(rows, isPage)
		cfg.skipped = append(cfg.skipped, "the page rows are left out, since they need go run -tags server")
	}
}

// planTransfers gives each dataset one case in a round, so that its rows share its file and stores.
func planTransfers(cfg config) (cases []benchCase) {
	wanted := probesOf(cfg, cfg.transferRows)
	for range cfg.scale.Rounds {
		for _, d := range datasets {
			var c benchCase
			for _, p := range d.steps(wanted) {
				c = append(c, p.job(cfg))
			}
			if len(c) > 0 {
				cases = append(cases, c)
			}
		}
		for _, p := range wanted {
			if p.task == taskStatusPage {
				cases = append(cases, benchCase{p.job(cfg)})
			}
		}
	}
	return cases
}

// steps returns, in order, the wanted probes of a dataset and all those that they build on.
func (d dataset) steps(wanted []probe) (steps []probe) {
	own := func(t task) probe { return probe{t, latticeName, d.name} }
	badger := func(t task) probe { return probe{t, badgerName, d.name} }
	sqlite := func(table setup) probe { return probe{taskImport, sqliteName, d.name + ", " + table} }
	all := []struct{ step, needs probe }{
		{step: own(taskWriteCSV)},
		{sqlite(clustered), own(taskWriteCSV)},
		{sqlite(byRowID), own(taskWriteCSV)},
		{own(taskImport), own(taskWriteCSV)},
		{own(taskSettle), own(taskImport)},
		{badger(taskCopy), own(taskSettle)},
		{own(taskExport), own(taskSettle)},
		{badger(taskBackup), badger(taskCopy)},
		{own(taskBackup), own(taskSettle)},
		{badger(taskRestore), badger(taskBackup)},
		{own(taskRestore), own(taskBackup)},
		{own(taskLiveBackup), own(taskSettle)}, // last, since it writes to the store
	}
	needed := slices.Clone(wanted)
	for _, s := range slices.Backward(all) {
		if slices.Contains(needed, s.step) {
			steps, needed = append(steps, s.step), append(needed, s.needs)
		}
	}
	slices.Reverse(steps)
	return steps
}

// supplyProgram builds the lattice program, if some job runs it, and tells those jobs where it is.
func supplyProgram(ctx context.Context, cases []benchCase) (remove func(), err error) {
	var users []*job
	for _, c := range cases {
		for i := range c {
			if c[i].Engine == latticeName && (c[i].Task == taskImport || c[i].Task == taskExport) {
				users = append(users, &c[i])
			}
		}
	}
	if len(users) == 0 {
		return func() {}, nil
	}
	dir, err := os.MkdirTemp("", "lattice-program-")
	if err != nil {
		return nil, err
	}
	remove = func() { _ = os.RemoveAll(dir) } // It is only a temporary file.
	for _, j := range users {
		j.Program = filepath.Join(dir, "lattice")
	}
	// It is built in its own module, which has requirements that this one lacks.
	out, err := exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}", "github.com/lattice-kv/lattice").CombinedOutput()
	if err == nil {
		out, err = exec.CommandContext(ctx, "go", "-C", strings.TrimSpace(string(out)), "build", "-o", dir, "./cmd/lattice").CombinedOutput()
	}
	if err != nil {
		remove()
		return nil, fmt.Errorf("building the lattice program, which must be done from the benchmark's directory: %w: %s", err, out)
	}
	return remove, nil
}
