package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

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
