package main

import (
	"os"
	"sync/atomic"
	"testing"
)

// TestMain lets the test binary serve as a child.
func TestMain(m *testing.M) {
	if _, ok := os.LookupEnv(jobVariable); ok {
		main()
		return
	}
	m.Run()
}

func TestEveryModelRowGetsItsFigures(t *testing.T) {
	cfg, err := parseFlags([]string{"-work", "model", "-quick"})
	must(t, err)
	var results probeResults
	for _, c := range plan(cfg) {
		c[0].Dir = t.TempDir()
		must(t, spawn(t.Context(), c[0], results.add))
	}
	for _, r := range cfg.modelRows {
		for _, s := range r.sources() {
			if v, _ := results.median(s); v <= 0 {
				t.Errorf("%s has no figure from %v", r.name, s.probe)
			}
		}
	}
}

func TestALostPostingFails(t *testing.T) {
	e, g := openForTest(t, pebbleDefaultName), generator{shape: smallEntries}
	must(t, g.set(e, 0))
	l, posted := newPebbleLedger(e.(pebbleEngine), 1), make([]atomic.Int64, 1)
	must(t, checkPosted(l, posted))
	if posted[0].Add(1); checkPosted(l, posted) == nil {
		t.Error("a posting that was never made passed")
	}
}
