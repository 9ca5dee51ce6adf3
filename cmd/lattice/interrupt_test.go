//go:build unix

package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/lattice-kv/lattice"
	"github.com/lattice-kv/lattice/client"
)

// The import reads a pipe that never ends. Its second line is bad, so the
// message about that line shows that a batch has been written.
func TestInterruptedImportSaysHowFarItGot(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	cmd := exec.CommandContext(t.Context(), "lattice", "import", "t", "-", "--key", "id", "--json", "--dir", dir)
	var stdout bytes.Buffer
	cmd.Stdout = &stdout
	stdin, err := cmd.StdinPipe()
	check(t, err)
	stderr, err := cmd.StderrPipe()
	check(t, err)
	check(t, cmd.Start())

	input := bytes.NewBufferString("id\ntoo,many\n")
	for i := range 100_000 {
		fmt.Fprintln(input, i)
	}
	_, err = input.WriteTo(stdin)
	check(t, err)
	messages := bufio.NewReader(stderr)
	_, err = messages.ReadString('\n')
	check(t, err)
	check(t, cmd.Process.Signal(os.Interrupt))
	last, err := io.ReadAll(messages)
	check(t, err)
	if err := cmd.Wait(); cmd.ProcessState.ExitCode() != exitFailed {
		t.Errorf("ended with %v", err)
	}

	var summary importJSON
	check(t, json.Unmarshal(stdout.Bytes(), &summary))
	if want := fmt.Sprintf("interrupted (imported up to line %d;", summary.Rows+2); !strings.Contains(string(last), want) {
		t.Errorf("said %q, want %q", last, want)
	}
	count, err := exec.CommandContext(t.Context(), "lattice", "scan", "t", "--count", "--dir", dir).Output()
	check(t, err)
	if summary.Complete || string(count) != fmt.Sprintln(summary.Rows) {
		t.Errorf("%+v, and the tree has %s", summary, count)
	}
}

func TestStoppedDemoLeavesNothing(t *testing.T) {
	t.Parallel()
	for name, stop := range map[string]func(*exec.Cmd, io.Closer) error{
		"Ctrl-C":      func(cmd *exec.Cmd, _ io.Closer) error { return cmd.Process.Signal(os.Interrupt) },
		"closed pipe": func(_ *exec.Cmd, stdout io.Closer) error { return stdout.Close() },
	} {
		t.Run(name, func(t *testing.T) {
			temp := t.TempDir()
			cmd := exec.CommandContext(t.Context(), "lattice", "demo")
			cmd.Env = append(os.Environ(), "TMPDIR="+temp)
			stdout, err := cmd.StdoutPipe()
			check(t, err)
			check(t, cmd.Start())
			_, err = bufio.NewReader(stdout).ReadString('\n')
			check(t, err)
			check(t, stop(cmd, stdout))
			if err := cmd.Wait(); !cmd.ProcessState.Exited() {
				t.Errorf("ended with %v", err)
			}
			if left, err := os.ReadDir(temp); len(left) > 0 || err != nil {
				t.Errorf("left %v, %v", left, err)
			}
		})
	}
}

func TestSIGTERMEndsOpenStreams(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	// A drain that waited for the stream would outlast the test.
	s, err := startServer(dir, []string{"LATTICE_DRAIN_TIMEOUT=1h"})
	check(t, err)
	defer s.kill()
	db, err := client.Dial(t.Context(), s.GRPC, &client.Options{RetryBudget: lattice.Off})
	check(t, err)
	defer db.Close() //nolint:errcheck // Its server has gone.
	tree, err := db.Tree("t")
	check(t, err)
	cursor, err := tree.Cursor(t.Context(), "c")
	check(t, err)
	check(t, tree.Set(t.Context(), "k", []byte("v")))

	var ended error
	for _, ended = range cursor.Follow(t.Context()) {
		if ended == nil {
			check(t, s.cmd.Process.Signal(syscall.SIGTERM))
		}
	}
	if !errors.Is(ended, lattice.ErrClosed) {
		t.Errorf("the stream ended with %v", ended)
	}
	check(t, s.cmd.Wait())
	value, err := exec.CommandContext(t.Context(), "lattice", "get", "t", "k", "--dir", s.Dir).Output()
	if string(value) != "v\n" || filepath.Base(s.Dir) != "lattice-data" {
		t.Errorf("%s has %q, %v", s.Dir, value, err)
	}
}
