package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/lattice-kv/lattice"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"lattice": main})
}

func TestScripts(t *testing.T) {
	t.Parallel()
	runScripts(t, "testdata")
	t.Run("once", func(t *testing.T) { runScripts(t, "testdata/once") })
	t.Run("served", func(t *testing.T) { runScripts(t, servedScripts(t)) })
}

// servedScripts returns a directory of the scripts in testdata, with a server in place of each
// "--dir db". Those in testdata/once make sense only as they are.
func servedScripts(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	files, err := filepath.Glob("testdata/*.txtar")
	check(t, err)
	for _, file := range files {
		script, err := os.ReadFile(file)
		check(t, err)
		var served strings.Builder
		start := "serve --dir db\n"
		for line := range strings.Lines(string(script)) {
			switch {
			case line == "! exists db\n":
			case strings.HasPrefix(line, "stderr "):
				served.WriteString(strings.ReplaceAll(line, "--dir db", `--addr \S+`))
			case strings.Contains(line, "--dir db"):
				served.WriteString(start + strings.ReplaceAll(line, "--dir db", "--addr $ADDR"))
				start = ""
			default:
				served.WriteString(line)
			}
		}
		check(t, os.WriteFile(filepath.Join(dir, filepath.Base(file)), []byte(served.String()), 0o600))
	}
	return dir
}

func runScripts(t *testing.T, dir string) {
	t.Helper()
	testscript.Run(t, testscript.Params{
		Dir: dir,
		Setup: func(env *testscript.Env) error {
			env.Setenv("RLO", "\u202e") // right-to-left override
			// No script may come upon the default ports, which could be anybody's.
			env.Setenv("LATTICE_ADDR", "unset")
			env.Setenv("LATTICE_GRPC", "127.0.0.1:0")
			env.Setenv("LATTICE_HTTP", "127.0.0.1:0")
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"status":      scriptStatus,
			"expand":      scriptExpand,
			"hold":        scriptHold,
			"crdts":       scriptCRDTs,
			"serve":       scriptServe,
			"mute":        scriptMute,
			"certificate": scriptCertificate,
			"capture":     scriptCapture,
			"spoil":       scriptSpoil,
		},
	})
}

// scriptStatus is "status N PROGRAM ARG...", which wants exit status N.
func scriptStatus(ts *testscript.TestScript, _ bool, args []string) {
	status := 0
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		status = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(status) != args[0] {
		ts.Fatalf("exit status %d, want %s", status, args[0])
	}
}

// scriptExpand is "expand FILE...", which puts in what a script cannot hold:
// 2 MB for <2MB>, and the named byte for <CR>, <ESC> and <FF>.
func scriptExpand(ts *testscript.TestScript, _ bool, files []string) {
	r := strings.NewReplacer("<2MB>", strings.Repeat("0123456789", 200_000), "<CR>", "\r", "<ESC>", "\x1b", "<FF>", "\xff")
	for _, file := range files {
		ts.Check(os.WriteFile(ts.MkAbs(file), []byte(r.Replace(ts.ReadFile(file))), 0o600))
	}
}

// scriptCapture is "capture NAME PATTERN", which sets a variable to the pattern's group in stdout.
func scriptCapture(ts *testscript.TestScript, _ bool, args []string) {
	match := regexp.MustCompile(args[1]).FindStringSubmatch(ts.ReadFile("stdout"))
	if match == nil {
		ts.Fatalf("no match for %s", args[1])
	}
	ts.Setenv(args[0], match[1])
}

// scriptHold is "hold DIR", which keeps a store open until the script ends.
func scriptHold(ts *testscript.TestScript, _ bool, args []string) {
	db, err := lattice.Open(ts.MkAbs(args[0]), nil)
	ts.Check(err)
	ts.Defer(func() { ts.Check(db.Close()) })
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestExitStatus(t *testing.T) {
	for want, errs := range map[int][]error{
		exitDone:   {nil},
		exitFailed: {&lattice.QuotaExceededError{}, lattice.ErrPaused, lattice.ErrTooLarge, lattice.ErrOutcomeUnknown, lattice.ErrLocked, context.Canceled},
		exitUsage:  {usagef("no"), lattice.ErrInvalid},
		exitRetry:  {fmt.Errorf("set: %w", &lattice.SaturatedError{RetryAfter: 1}), &lattice.QuotaExceededError{RetryAfter: 1}},
	} {
		for _, err := range errs {
			if got := exitStatus(err); got != want {
				t.Errorf("%v: got %d, want %d", err, got, want)
			}
		}
	}
}
