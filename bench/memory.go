package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"
)

// Fields of /proc/self/status. The peak from getrusage would not do: it
// survives exec, so it would include the parent's.
const (
	currentRSS = "VmRSS:"
	peakRSS    = "VmHWM:"
)

// watched is the process whose memory is read: this one, unless it has started a server.
var watched = "self"

const rssInterval = 50 * time.Millisecond

// reportMemory reports one of this process's memory figures in MiB.
func (c *child) reportMemory(m metric, field string) error {
	mebibytes, err := readMemory(field)
	if err != nil {
		return err
	}
	return c.report(m, mebibytes)
}

func readMemory(field string) (mebibytes float64, err error) {
	status, err := os.ReadFile("/proc/" + watched + "/status")
	if err != nil {
		return 0, err
	}
	_, rest, _ := strings.Cut(string(status), field)
	var kibibytes float64
	if _, err := fmt.Sscan(rest, &kibibytes); err != nil {
		return 0, fmt.Errorf("reading %s of process %s: %w", field, watched, err)
	}
	return kibibytes * kib / mib, nil
}

// rssTrace is this process's RSS over time.
type rssTrace struct {
	mebibytes   []float64 // one for each rssInterval, and at least one
	passedLimit bool
}

// traceRSS samples the RSS until ctx ends or it passes the limit.
func traceRSS(ctx context.Context, limitMiB float64) (trace rssTrace, err error) {
	for start := time.Now(); ctx.Err() == nil || len(trace.mebibytes) == 0; {
		now, err := readMemory(currentRSS)
		if err != nil {
			return trace, err
		}
		// A late sample stands for those missed, so that thirds are of the time.
		for len(trace.mebibytes) <= int(time.Since(start)/rssInterval) {
			trace.mebibytes = append(trace.mebibytes, now)
		}
		if trace.passedLimit = now > limitMiB; trace.passedLimit {
			break
		}
		select {
		case <-ctx.Done():
		case <-time.After(rssInterval):
		}
	}
	return trace, nil
}

// growth is the peak of the last third over that of the middle third. The first
// is left for filling the queues and the cache.
func (t rssTrace) growth() float64 {
	n := len(t.mebibytes)
	middle, last := t.mebibytes[n/3:max(2*n/3, n/3+1)], t.mebibytes[2*n/3:]
	return slices.Max(last) / slices.Max(middle)
}
