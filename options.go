package lattice

import (
	"log/slog"
	"math"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"go.opentelemetry.io/otel/metric"

	"github.com/lattice-kv/lattice/wal"
)

// Special values, for the options that say they take them.
const (
	// Forever is a time that never comes. Every duration takes it.
	Forever time.Duration = math.MaxInt64
	// Off turns a mechanism off, since zero means its default. It serves for
	// durations, counts and sizes.
	Off = math.MinInt32
)

// The smallest [Options.MemoryBudget], and its default.
const (
	MinMemoryBudget     = 1 << 20
	DefaultMemoryBudget = 256 << 20
)

// Options configures a DB. In every field zero means the default, and the
// defaults are fit for production.
type Options struct {
	// FS carries all file access. The default is the operating system's.
	FS vfs.FS
	// Log replaces the log in the store's directory. The DB closes it.
	Log wal.Log
	// MemoryBudget is shared by queued writes, recent writes and the cache. The
	// default is 256 MiB. With the garbage collector's slack, a busy process
	// takes up to twice this, plus 64 MiB.
	MemoryBudget int64
	// DiskReserve is the free space at which only deletes are let through. The
	// default is MemoryBudget, but at most 1 GiB or an eighth of the disk. It
	// takes Off.
	DiskReserve int64
	// FeedRetention is how much of the log is kept for cursors that are behind.
	// The default is 1 GiB, or a quarter of the disk if that is less.
	FeedRetention int64
	// SnapshotIdleTime is how long a [Snapshot] may go unused before it is released. The
	// default is 5 minutes.
	SnapshotIdleTime time.Duration
	// MustExist makes Open fail with [io/fs.ErrNotExist] rather than create a store.
	MustExist bool

	Saturation SaturationOptions
	Admission  AdmissionOptions

	// Logger is told of failures in background work, and of consumers that fall
	// behind. The default says nothing.
	Logger *slog.Logger
	// MeterProvider gets the store's instruments. By default there are none.
	MeterProvider metric.MeterProvider
}

// SaturationOptions configures how a tree's [State] is decided. A window is one
// SampleInterval.
type SaturationOptions struct {
	// SampleInterval is how often the inputs are measured. The default is 200 ms.
	// Failures and timeouts show at once. With Off or Forever every tree reads
	// Healthy; queues stay bounded, and the disk's reserve is kept.
	SampleInterval time.Duration

	// ThrottledRatio is the use of its admission window at which a tree is
	// Throttled, up to 1. The default is 0.75.
	ThrottledRatio float64
	// SaturateAtCap makes a tree whose queue is full Saturated, and keeps its gate
	// shut until it is Healthy.
	SaturateAtCap bool

	// DispatchTimeoutThreshold is how many writes must be in an append that times
	// out for it to saturate. The default is 1.
	DispatchTimeoutThreshold int
	// ProviderFailureThreshold is how many writes must fail in a window, or with no
	// success between them, to saturate. The default is 1. It takes Off.
	ProviderFailureThreshold int

	// FlushLatencyThreshold is the time that makes an append slow. After
	// FlushLatencyWindows slow windows in a row, trees are Saturated. The defaults
	// are 1 s and 3. It takes Off.
	FlushLatencyThreshold time.Duration
	FlushLatencyWindows   int

	// DrainLagThreshold is how far behind a tree's consumers may be. After
	// DrainLagWindows windows over it, the tree is Throttled. The defaults are 30 s
	// and 3. It takes Off.
	DrainLagThreshold time.Duration
	DrainLagWindows   int
	// ConsumerFreshness is how long a cursor counts as a consumer after it was last
	// opened or committed. The default is 5 minutes. With Off it always counts.
	ConsumerFreshness time.Duration
	// LagHolderLogInterval is how often the warning of lag is repeated. The default
	// is 10 minutes. With Off it is given once each time the threshold is crossed.
	LagHolderLogInterval time.Duration

	// PinLatencyThreshold is the time that makes a write of tables and their pin
	// slow. After PinLatencyWindows windows with one that is slow or fails, trees
	// are Throttled. The defaults are Off and 3.
	PinLatencyThreshold time.Duration
	PinLatencyWindows   int

	// RecoveryWindow is how long a tree stays Throttled after being Saturated.
	// The default is 1 s. It takes Off.
	RecoveryWindow time.Duration
	// RecoveryReleaseBatch is how many of a recovered tree's waiters are let go at
	// each sample and after each append. The default is 16. Off lets all go at once.
	RecoveryReleaseBatch int
}

// AdmissionOptions configures how many writes may wait, and for how long. A
// context's deadline narrows every budget. A batch so large that it goes to the
// log in parts has its budgets renewed with each part.
type AdmissionOptions struct {
	// MaxPendingBatches is how many writes may be queued for one tree. The
	// default is 4,096.
	MaxPendingBatches int
	// DispatchTimeout is how long an append to the log may take before its
	// callers get [ErrOutcomeUnknown]. The default is 10 s.
	DispatchTimeout time.Duration
	// WaitBudget is how long a write waits at the gate of a Saturated tree. The
	// default is 5 s. With Off there is no gate, and writes join the queue.
	WaitBudget time.Duration
	// CallBudget is how long a write may wait in all, at the gate and in the queue.
	// The default is 15 s. Off makes every write [NoWait].
	CallBudget time.Duration
	// ThrottledPace is the most that a write is drawn out to while its tree is
	// Throttled. The default is 25 ms. It takes Off.
	ThrottledPace time.Duration
	// FanOutBudget is how long a SetMany waits for the slowest of its tree's
	// shards. The trees of a DB have one shard, so it never runs out there. The
	// default is 20 s.
	FanOutBudget time.Duration
	// EnvelopeBudget is how long a SetMany may take, its append included. The
	// default is 25 s.
	EnvelopeBudget time.Duration
}
