//go:build server

package main

import (
	"os/exec"
	"testing"
)

func TestEveryServerRowGetsItsFigures(t *testing.T) {
	engines := "lattice,etcd"
	if _, err := exec.LookPath("valkey-server"); err == nil {
		engines += ",valkey"
	}
	cfg, err := parseFlags([]string{"-work", "server", "-quick", "-engines", engines})
	must(t, err)
	var results probeResults
	for _, c := range plan(cfg) {
		c[0].Dir = t.TempDir()
		must(t, spawn(t.Context(), c[0], results.add))
	}
	for _, r := range cfg.serverRows {
		if v, ok := results.median(r.subject); !ok || v <= 0 && r.subject.metric == remoteRate {
			t.Errorf("%s has no figure", r.name)
		}
	}
}
