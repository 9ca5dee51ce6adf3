package table

import (
	"bytes"
	"fmt"
	"log/slog"
	"math"
	"runtime"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
	"github.com/cockroachdb/pebble/v2/sstable"

	"github.com/lattice-kv/lattice/internal/batch"
)

// pebbleFormat is part of the store's format: raising it needs a new version.
const pebbleFormat = pebble.FormatValueSeparation

// pebbleOptions shapes the tables for loads of about loadBytes each.
func pebbleOptions(loadBytes int64, garbage func() float64) *pebble.Options {
	o := &pebble.Options{
		FormatMajorVersion: pebbleFormat,
		DisableWAL:         true,
		// A flushed load is larger than this, so it bypasses the memtable.
		MemTableSize: 64 << 10,
		// The backlog slows loads down smoothly. Pebble must not also stall them.
		MemTableStopWritesThreshold: 1 << 14,
		L0StopWritesThreshold:       1 << 20,

		LBaseMaxBytes:              4 * loadBytes,
		FlushSplitBytes:            loadBytes,
		CompactionConcurrencyRange: func() (lower, upper int) { return 1, max(2, runtime.GOMAXPROCS(0)/2) },
		BytesPerSync:               writeBackBytes,
		MaxManifestFileSize:        1 << 20, // It is also kept in memory.
		MaxOpenFiles:               2048,
	}
	for i := range o.Levels {
		o.TargetFileSizes[i] = loadBytes / 4
		o.Levels[i] = pebble.LevelOptions{
			// Most of the cost of a block that is not cached is the same at any size.
			BlockSize:      16 << 10,
			IndexBlockSize: 128 << 10,
			FilterPolicy:   bloom.FilterPolicy(10),
			Compression:    func() *sstable.CompressionProfile { return sstable.FastestCompression },
		}
	}
	o.TargetFileSizes[0] = loadBytes

	x := &o.Experimental
	x.L0CompactionConcurrency = 2
	x.ReadSamplingMultiplier = -1 // Reads start no compactions.
	x.EnableColumnarBlocks = func() bool { return true }
	x.ValueSeparationPolicy = func() pebble.ValueSeparationPolicy {
		return pebble.ValueSeparationPolicy{
			Enabled:     true,
			MinimumSize: batch.LargeStoredValue,
			// Values are rewritten to free space, and hardly ever to bring them together.
			MaxBlobReferenceDepth: 1000,
			TargetGarbageRatio:    garbage(),
			// Age is by the wall clock, which may have been set back since.
			RewriteMinimumAge: math.MinInt64,
		}
	}
	x.ShortAttributeExtractor = func(_ []byte, _ int, stored []byte) (pebble.ShortAttribute, error) {
		if !batch.Plain(stored) {
			return notPlain, nil
		}
		return 0, nil
	}
	// A span of their own gives the reserved trees a table of their own in a flush.
	x.SpanPolicyFunc = pebble.MakeStaticSpanPolicyFunc(bytes.Compare, pebble.KeyRange(reserved), pebble.SpanPolicy{})
	return o
}

// pebbleLogger keeps Pebble from printing, and from ending the process.
type pebbleLogger struct {
	logger *slog.Logger
	disk   *disk
}

func (l pebbleLogger) Infof(string, ...any) {}

func (l pebbleLogger) Errorf(format string, args ...any) {
	l.logger.Warn("tables", "error", fmt.Sprintf(format, args...))
}

// Fatalf is reached only if Pebble finds its own state broken. It carries on
// when this returns, so it must not be allowed to write again.
func (l pebbleLogger) Fatalf(format string, args ...any) {
	err := fmt.Errorf(format, args...)
	l.disk.cutOff(err)
	l.logger.Error("tables can no longer be written; reopen the store", "error", err)
}
