//go:build !linux

package demo

import "runtime/metrics"

const memoryKind = "held by the Go runtime"

// processMemory returns the bytes that the Go runtime has from the system.
func processMemory() uint64 {
	samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	metrics.Read(samples)
	return samples[0].Value.Uint64() - samples[1].Value.Uint64()
}
