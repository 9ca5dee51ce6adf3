package main

import (
	"bytes"
	"os"
	"path/filepath"

	"github.com/rogpeppe/go-internal/testscript"
)

// scriptSpoil is "spoil GLOB TEXT", which flips a bit where the text first is, in each file that has it.
func scriptSpoil(ts *testscript.TestScript, _ bool, args []string) {
	paths, err := filepath.Glob(ts.MkAbs(args[0]))
	ts.Check(err)
	spoilt := false
	for _, path := range paths {
		data := []byte(ts.ReadFile(path))
		if i := bytes.Index(data, []byte(args[1])); i >= 0 {
			data[i] ^= 1
			ts.Check(os.WriteFile(path, data, 0o600))
			spoilt = true
		}
	}
	if !spoilt {
		ts.Fatalf("no file in %s has %q", args[0], args[1])
	}
}
