package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/lattice-kv/lattice"
)

const (
	exitDone   = 0
	exitFailed = 1
	exitUsage  = 2
	exitRetry  = 75 // EX_TEMPFAIL in sysexits.h
)

// usageError marks a mistake in the command line.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// misconfigured is a mistake on each of its lines.
type misconfigured struct{ error }

// unprefixed is an error of the library's, worded to stand inside another message.
type unprefixed struct{ error }

func (e unprefixed) Error() string { return strings.TrimPrefix(e.error.Error(), "lattice: ") }
func (e unprefixed) Unwrap() error { return e.error }

var errInterrupted = errors.New("interrupted")

// plainInterrupt words the error of a context that Ctrl-C ended. A write that
// may have landed keeps its own error, which says so.
func plainInterrupt(err error) error {
	if errors.Is(err, context.Canceled) && !errors.Is(err, lattice.ErrOutcomeUnknown) {
		return errInterrupted
	}
	return err
}

func exitStatus(err error) int {
	_, usage := errors.AsType[usageError](err)
	_, retry := lattice.RetryAfter(err)
	switch {
	case err == nil, errors.Is(err, syscall.EPIPE): // the reader, head say, has all it wants
		return exitDone
	case usage, errors.Is(err, lattice.ErrInvalid):
		return exitUsage
	case retry:
		return exitRetry
	}
	return exitFailed
}

// reportError prints what cmd ended with, and returns the exit status.
func reportError(cmd *cobra.Command, err error) int {
	status := exitStatus(err)
	if _, ok := errors.AsType[misconfigured](err); ok {
		for line := range strings.SplitSeq(err.Error(), "\n") {
			warn(cmd.ErrOrStderr(), line)
		}
		return exitUsage
	}
	if status != exitDone {
		warn(cmd.ErrOrStderr(), plainInterrupt(err).Error())
	}
	if advised, ok := errors.AsType[advisedError](err); ok {
		for _, step := range advised.next {
			cmd.PrintErrln(escapeControls(step))
		}
	}
	if status == exitUsage {
		cmd.PrintErrf("Run '%s --help' for usage.\n", cmd.CommandPath())
	}
	return status
}
