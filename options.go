package lattice

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/lattice-kv/lattice/internal/commit"
	"github.com/lattice-kv/lattice/internal/recent"
	"github.com/lattice-kv/lattice/internal/saturation"
	"github.com/lattice-kv/lattice/wal"
)

// Special durations, for the options that say they take them.
const (
	// Forever is a wait that has no end.
	Forever time.Duration = math.MaxInt64
	// Off turns a mechanism off, since zero means its default.
	Off time.Duration = math.MinInt64
)

// MinMemoryBudget is the smallest [Options.MemoryBudget].
const MinMemoryBudget = 1 << 20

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
	// MustExist makes Open fail with [io/fs.ErrNotExist] rather than create a store.
	MustExist bool

	Saturation SaturationOptions
	Admission  AdmissionOptions

	// Logger is told of failures in background work. The default says nothing.
	Logger *slog.Logger
}

// SaturationOptions configures how a tree's [State] is decided.
type SaturationOptions struct {
	// SampleInterval is how often queues are measured. The default is 200 ms.
	// Failures and timeouts show at once. With Off or Forever every tree reads
	// Healthy; queues stay bounded.
	SampleInterval time.Duration
	// ThrottledRatio is the use of its admission window at which a tree is
	// Throttled, up to 1. The default is 0.75.
	ThrottledRatio float64
	// RecoveryWindow is how long trees stay Throttled after being Saturated.
	// The default is 1 s. It takes Off and Forever.
	RecoveryWindow time.Duration
}

// AdmissionOptions configures how many writes may wait, and for how long. A
// context's deadline narrows every wait.
type AdmissionOptions struct {
	// MaxPendingBatches is how many writes may be queued for one tree. The
	// default is 4,096.
	MaxPendingBatches int
	// DispatchTimeout is how long an append to the log may take before its
	// callers get [ErrOutcomeUnknown] and trees are Saturated. The default is
	// 10 s. It takes Forever.
	DispatchTimeout time.Duration
	// WaitBudget is how long a write waits for a Saturated tree to recover. The
	// default is 5 s. With Off or Forever, only CallBudget applies.
	WaitBudget time.Duration
	// CallBudget is how long a write may be queued without getting anywhere.
	// The default is 15 s. It takes Forever. Off makes every write [NoWait],
	// and refuses one that was let in and then got nowhere for a second.
	CallBudget time.Duration
}

// settings is Options checked, with defaults filled in and the budget divided.
type settings struct {
	fs       vfs.FS
	budget   int64
	pipeline commit.Config
}

func (o *Options) settings() (settings, error) {
	var errs []error
	require := func(ok bool, field, want string) {
		if !ok {
			errs = append(errs, fmt.Errorf("%w: Options.%s must be %s", ErrInvalid, field, want))
		}
	}
	const noOff = -1
	duration := func(field string, d, byDefault, off time.Duration) time.Duration {
		if d == Off {
			require(off != noOff, field, "positive or Forever")
			return off
		}
		require(d >= 0, field, "positive")
		return min(cmp.Or(d, byDefault), commit.Never)
	}

	s := settings{fs: cmp.Or(o.FS, vfs.Default), budget: cmp.Or(o.MemoryBudget, 256<<20)}
	s.pipeline = commit.Config{
		Logger: cmp.Or(o.Logger, slog.New(slog.DiscardHandler)),
		// A quarter is for the queue. The rest is the store's: two arenas at
		// their fullest leave a quarter for the cache.
		QueueBytes:        s.budget / 4,
		ArenaBytes:        min(s.budget/4, recent.MaxSize),
		MaxPendingBatches: cmp.Or(o.Admission.MaxPendingBatches, 4096),

		DispatchTimeout: duration("Admission.DispatchTimeout", o.Admission.DispatchTimeout, 10*time.Second, noOff),
		WaitBudget:      duration("Admission.WaitBudget", o.Admission.WaitBudget, 5*time.Second, commit.Never),
		CallBudget:      duration("Admission.CallBudget", o.Admission.CallBudget, 15*time.Second, time.Second),
		NoWait:          o.Admission.CallBudget == Off,
		SampleInterval:  duration("Saturation.SampleInterval", o.Saturation.SampleInterval, 200*time.Millisecond, commit.Never),
		Saturation: saturation.Config{
			ThrottledRatio: cmp.Or(o.Saturation.ThrottledRatio, 0.75),
			RecoveryWindow: duration("Saturation.RecoveryWindow", o.Saturation.RecoveryWindow, time.Second, 0),
		},
	}
	ratio, pending := s.pipeline.Saturation.ThrottledRatio, s.pipeline.MaxPendingBatches
	require(s.budget >= MinMemoryBudget, "MemoryBudget", "at least 1 MiB")
	require(ratio > 0 && ratio <= 1, "Saturation.ThrottledRatio", "between 0 and 1")
	require(pending > 0 && pending <= 1<<24, "Admission.MaxPendingBatches", "between 1 and 16,777,216")
	return s, errors.Join(errs...)
}
