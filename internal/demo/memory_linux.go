package demo

import (
	"fmt"
	"os"
)

const memoryKind = "resident"

// processMemory returns the resident set in bytes, or 0 if /proc is hidden.
func processMemory() uint64 {
	statm, err := os.ReadFile("/proc/self/statm")
	if err != nil {
		return 0
	}
	var size, resident uint64
	if _, err := fmt.Sscan(string(statm), &size, &resident); err != nil {
		return 0
	}
	return resident * uint64(os.Getpagesize())
}
