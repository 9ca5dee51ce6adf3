package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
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
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			env.Setenv("RLO", "\u202e") // right-to-left override
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"status": scriptStatus,
			"expand": scriptExpand,
			"hold":   scriptHold,
			"crdts":  scriptCRDTs,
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

// scriptHold is "hold DIR", which keeps a store open until the script ends.
func scriptHold(ts *testscript.TestScript, _ bool, args []string) {
	db, err := lattice.Open(ts.MkAbs(args[0]), nil)
	ts.Check(err)
	ts.Defer(func() { ts.Check(db.Close()) })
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
