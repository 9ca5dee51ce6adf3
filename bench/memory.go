package main

import (
	"fmt"
	"os"
	"strings"
)

// Fields of /proc/self/status. The peak from getrusage would not do: it
// survives exec, so it would include the parent's.
const (
	currentRSS = "VmRSS:"
	peakRSS    = "VmHWM:"
)

// reportMemory reports one of this process's memory figures in MiB.
func (c *child) reportMemory(m metric, field string) error {
	status, err := os.ReadFile("/proc/self/status")
	if err != nil {
		return err
	}
	_, rest, _ := strings.Cut(string(status), field)
	var kibibytes float64
	if _, err := fmt.Sscan(rest, &kibibytes); err != nil {
		return fmt.Errorf("reading %s from /proc/self/status: %w", field, err)
	}
	return c.report(m, kibibytes*kib/mib)
}
