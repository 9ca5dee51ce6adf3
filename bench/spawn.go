package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"
)

// jobVariable is the environment variable that carries a child's job, as JSON.
const jobVariable = "LATTICE_BENCH_JOB"

// runCase runs each job of c in a process of its own, so that no engine
// inherits another's heap or peak RSS. It leaves nothing under root, and no
// dirty pages for the next case to pay for.
func runCase(ctx context.Context, root string, c benchCase, record func(job, figure)) (err error) {
	if err := syncFilesystem(root); err != nil {
		return err
	}
	dir, err := os.MkdirTemp(root, "lattice-bench-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	for _, j := range c {
		j.Dir = dir
		if err := spawn(ctx, j, record); err != nil {
			return fmt.Errorf("%s: %w", j, err)
		}
	}
	return nil
}

// childCommand returns the command of a process that carries out j, and dies with this one.
func childCommand(ctx context.Context, j job) (*exec.Cmd, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	encoded, err := json.Marshal(j)
	if err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, self)
	cmd.Env = append(os.Environ(), jobVariable+"="+string(encoded))
	cmd.Stderr = os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return cmd, nil
}

// spawn runs j in a child and records its figures as they arrive.
func spawn(ctx context.Context, j job, record func(job, figure)) error {
	cmd, err := childCommand(ctx, j)
	if err != nil {
		return err
	}
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	readErr := readFigures(stdout, func(f figure) { record(j, f) })
	err = cmd.Wait()
	if j.Task == taskCrash && wasKilled(err) {
		return readErr
	}
	return errors.Join(err, readErr)
}

func readFigures(r io.Reader, record func(figure)) error {
	for decoder := json.NewDecoder(r); ; {
		var f figure
		if err := decoder.Decode(&f); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("reading figures: %w", err)
		}
		record(f)
	}
}

func wasKilled(err error) bool {
	exit, ok := errors.AsType[*exec.ExitError](err)
	return ok && exit.Sys().(syscall.WaitStatus).Signal() == syscall.SIGKILL
}

func syncFilesystem(dir string) error {
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(unix.Syncfs(int(f.Fd())), f.Close())
}
