package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"go.uber.org/goleak"

	"github.com/lattice-kv/lattice"
)

func TestCancelStopsEveryCall(t *testing.T) {
	defer goleak.VerifyNone(t)
	ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
	defer cancel()
	if err := Run(ctx, io.Discard, Options{Duration: time.Minute}); !errors.Is(err, context.DeadlineExceeded) {
		t.Error(err)
	}
}

// A starved machine gives long intervals, slow calls and much memory.
func TestLinesKeepTheirWidth(t *testing.T) {
	width := func(memory uint64, latency time.Duration, batches int64) int {
		var out strings.Builder
		in := interval{phase: recovery, length: time.Millisecond, memory: memory, busy: tally{offered: batches, accepted: batches, refused: batches}}
		in.quiet.record(nil, latency)
		(&screen{out: &out}).line(in)
		return utf8.RuneCountInString(out.String())
	}
	for _, memory := range []uint64{999e6, 9996e5, 1100e6, 12e9} {
		if got, want := width(memory, 30*time.Second, 500), width(90e6, time.Millisecond, 1); got != want {
			t.Errorf("with %d bytes a line is %d wide, not %d", memory, got, want)
		}
	}
}

func TestSummaryClaimsOnlyWhatHappened(t *testing.T) {
	var bad tally
	bad.record(nil, time.Millisecond)
	bad.record(&lattice.SaturatedError{}, 0)
	bad.record(fmt.Errorf("%w: %w", lattice.ErrOutcomeUnknown, context.DeadlineExceeded), deadline)
	bad.record(errors.New("disk on fire"), 0)
	whole := interval{busy: bad, busyState: lattice.Throttled}

	for want, r := range map[string]result{
		"1 accepted, 1 refused, 1 timed out, 1 failed": {whole: whole},
		"disk on fire":                  {whole: whole},
		"not yet healthy":               {whole: whole},
		"read healthy throughout":       {healthyAtEnd: true},
		"healthy 1.5 s after the flood": {whole: whole, healthyAtEnd: true, recoveredIn: 1500 * time.Millisecond},
		"exactly as many":               {whole: whole, storedKeys: batchKeys},
		"and 100 reported as":           {whole: whole, storedKeys: 2 * batchKeys},
		"300 keys, but 100 were":        {whole: whole, storedKeys: 3 * batchKeys},
		"99 keys, but 100 were":         {whole: whole, storedKeys: batchKeys - 1},
	} {
		var out strings.Builder
		(&screen{out: &out}).summary(r)
		if !strings.Contains(out.String(), want) {
			t.Errorf("no %q in:%s", want, &out)
		}
	}
}
