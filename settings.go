package lattice

import (
	"cmp"
	"errors"
	"log/slog"
	"math"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/lattice-kv/lattice/internal/admit"
	"github.com/lattice-kv/lattice/internal/commit"
	"github.com/lattice-kv/lattice/internal/fault"
	"github.com/lattice-kv/lattice/internal/recent"
	"github.com/lattice-kv/lattice/internal/saturation"
)

// settings is Options checked, with defaults filled in and the budget divided.
type settings struct {
	fs           vfs.FS
	budget       int64
	diskReserve  int64
	snapshotIdle time.Duration
	pipeline     commit.Config
}

func (o *Options) settings() (settings, error) {
	var c checker
	s := settings{fs: cmp.Or(o.FS, vfs.Default), budget: cmp.Or(o.MemoryBudget, DefaultMemoryBudget), diskReserve: o.DiskReserve}
	c.require(s.budget >= MinMemoryBudget, "MemoryBudget", "at least 1 MiB")
	c.require(o.DiskReserve >= 0 || o.DiskReserve == Off, "DiskReserve", "positive or Off")
	c.require(o.FeedRetention >= 0, "FeedRetention", "positive")
	s.snapshotIdle = c.duration("SnapshotIdleTime", o.SnapshotIdleTime, 5*time.Minute, noOff)
	s.pipeline = commit.Config{
		Logger: cmp.Or(o.Logger, slog.New(slog.DiscardHandler)),
		// A quarter is for the queue. The rest is the store's: two arenas at
		// their fullest leave a quarter for the cache.
		QueueBytes:     s.budget / 4,
		ArenaBytes:     min(s.budget/4, recent.MaxSize),
		RetentionBytes: cmp.Or(o.FeedRetention, 1<<30),
		SampleInterval: c.duration("Saturation.SampleInterval", o.Saturation.SampleInterval, 200*time.Millisecond, commit.Never),
		Policy:         c.policy(&o.Saturation, &o.Admission),
	}
	return s, errors.Join(c.errs...)
}

func (c *checker) policy(s *SaturationOptions, a *AdmissionOptions) *commit.Policy {
	const never, second = commit.Never, time.Second
	ratio, pending := cmp.Or(s.ThrottledRatio, 0.75), cmp.Or(a.MaxPendingBatches, 4096)
	c.require(ratio > 0 && ratio <= 1, "Saturation.ThrottledRatio", "between 0 and 1")
	c.require(pending > 0 && pending <= 1<<24, "Admission.MaxPendingBatches", "between 1 and 16,777,216")
	c.duration("Admission.FanOutBudget", a.FanOutBudget, 20*second, noOff)
	return &commit.Policy{
		Signal: saturation.Config{
			ThrottledRatio:           ratio,
			SaturateAtCap:            s.SaturateAtCap,
			DispatchTimeout:          c.duration("Admission.DispatchTimeout", a.DispatchTimeout, 10*second, noOff),
			DispatchTimeoutThreshold: c.count("Saturation.DispatchTimeoutThreshold", s.DispatchTimeoutThreshold, 1, noOff),
			ProviderFailureThreshold: c.count("Saturation.ProviderFailureThreshold", s.ProviderFailureThreshold, 1, math.MaxInt),
			FlushLatencyThreshold:    c.duration("Saturation.FlushLatencyThreshold", s.FlushLatencyThreshold, second, never),
			FlushLatencyWindows:      c.count("Saturation.FlushLatencyWindows", s.FlushLatencyWindows, 3, noOff),
			DrainLagThreshold:        c.duration("Saturation.DrainLagThreshold", s.DrainLagThreshold, 30*second, never),
			DrainLagWindows:          c.count("Saturation.DrainLagWindows", s.DrainLagWindows, 3, noOff),
			PinLatencyThreshold:      c.duration("Saturation.PinLatencyThreshold", s.PinLatencyThreshold, never, never),
			PinLatencyWindows:        c.count("Saturation.PinLatencyWindows", s.PinLatencyWindows, 3, noOff),
			LagHolderLogInterval:     c.duration("Saturation.LagHolderLogInterval", s.LagHolderLogInterval, 10*time.Minute, never),
			RecoveryWindow:           c.duration("Saturation.RecoveryWindow", s.RecoveryWindow, second, 0),
		},
		Budgets: admit.Budgets{
			Wait:     c.duration("Admission.WaitBudget", a.WaitBudget, 5*second, 0),
			Call:     c.duration("Admission.CallBudget", a.CallBudget, 15*second, 15*second),
			Envelope: c.duration("Admission.EnvelopeBudget", a.EnvelopeBudget, 25*second, noOff),
		},
		MaxPendingBatches: pending,
		Gate:              a.WaitBudget != Off,
		NoWait:            a.CallBudget == Off,
		ReleaseBatch:      c.count("Saturation.RecoveryReleaseBatch", s.RecoveryReleaseBatch, 16, math.MaxInt),
		ThrottledPace:     c.duration("Admission.ThrottledPace", a.ThrottledPace, 25*time.Millisecond, 0),
		ConsumerFreshness: c.duration("Saturation.ConsumerFreshness", s.ConsumerFreshness, 5*time.Minute, 0),
	}
}

// A checker gathers all that is wrong with some options.
type checker struct{ errs []error }

// noOff is given as the meaning of Off where it has none.
const noOff = -1

func (c *checker) require(ok bool, field, want string) {
	if !ok {
		c.errs = append(c.errs, &fault.OptionError{Of: "Options", Field: field, Want: want})
	}
}

func (c *checker) duration(field string, d, byDefault, off time.Duration) time.Duration {
	return min(resolve(c, field, d, byDefault, off), commit.Never)
}

func (c *checker) count(field string, n, byDefault, off int) int {
	return resolve(c, field, n, byDefault, off)
}

func resolve[T int | time.Duration](c *checker, field string, v, byDefault, off T) T {
	if v == Off {
		c.require(off != noOff, field, "positive: it cannot be Off")
		return off
	}
	c.require(v >= 0, field, "positive")
	return cmp.Or(v, byDefault)
}
