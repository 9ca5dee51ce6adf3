package table

import (
	"fmt"
	"log/slog"
	"os"
	"runtime"
	"strconv"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
	"github.com/cockroachdb/pebble/v2/sstable"
)

// Knob is temporary.
func Knob(name string, def int64) int64 {
	if v, err := strconv.ParseInt(os.Getenv("K_"+name), 10, 64); err == nil {
		return v
	}
	return def
}

// pebbleFormat is part of the store's format: raising it needs a new version.
const pebbleFormat = pebble.FormatValueSeparation

// pebbleOptions shapes the tables for loads of about loadBytes each.
func pebbleOptions(loadBytes int64) *pebble.Options {
	o := &pebble.Options{
		FormatMajorVersion: pebble.FormatMajorVersion(Knob("FMT", int64(pebbleFormat))),
		// Everything arrives by ingestion, so the memtable stays empty.
		DisableWAL:          true,
		MemTableSize:        64 << 10,
		MaxManifestFileSize: 1 << 20,

		L0CompactionThreshold:      int(Knob("L0T", 4)),
		L0StopWritesThreshold:      1 << 20,
		LBaseMaxBytes:              Knob("LBASE", 8) * loadBytes,
		CompactionConcurrencyRange: func() (int, int) { return int(Knob("CMIN", 1)), max(2, runtime.GOMAXPROCS(0)/2) },
		BytesPerSync:               int(Knob("BPS", 1024)) << 10,
	}
	o.Experimental.L0CompactionConcurrency = int(Knob("L0C", 4))
	o.Experimental.ReadSamplingMultiplier = -1
	o.Experimental.LevelMultiplier = int(Knob("MULT", 10))
	o.Experimental.EnableColumnarBlocks = func() bool { return Knob("COL", 1) == 1 }
	o.Experimental.ValueSeparationPolicy = func() pebble.ValueSeparationPolicy {
		return pebble.ValueSeparationPolicy{
			Enabled:               true,
			MinimumSize:           int(Knob("VSEP", 512)),
			MaxBlobReferenceDepth: int(Knob("VDEPTH", 100)),
			RewriteMinimumAge:     60e9,
			TargetGarbageRatio:    0.2,
		}
	}
	for i := range o.Levels {
		o.TargetFileSizes[i] = max(loadBytes/Knob("FILES", 8), 64<<10)
		o.Levels[i] = pebble.LevelOptions{
			BlockSize:      int(Knob("BLOCK", 4096)),
			IndexBlockSize: int(Knob("IBLOCK", 32<<10)),
			FilterPolicy:   bloom.FilterPolicy(10),
			Compression: func() *sstable.CompressionProfile {
				if Knob("COMP", 1) == 1 {
					return sstable.FastestCompression
				}
				return sstable.NoCompression
			},
		}
	}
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
