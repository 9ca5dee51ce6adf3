package lattice

import (
	"errors"
	"fmt"
	"time"

	"github.com/lattice-kv/lattice/internal/admit"
	"github.com/lattice-kv/lattice/internal/commit"
	"github.com/lattice-kv/lattice/internal/decide"
	"github.com/lattice-kv/lattice/internal/fault"
)

// Errors to test for with [errors.Is].
var (
	// ErrSaturated is matched by every [SaturatedError].
	ErrSaturated = fault.ErrSaturated
	// ErrQuotaExceeded is matched by every [QuotaExceededError].
	ErrQuotaExceeded = fault.ErrQuotaExceeded
	// ErrPaused reports a write to a tree of a tenant that is paused.
	ErrPaused = fault.ErrPaused
	// ErrTooLarge reports a key, value, batch or name past its limit.
	ErrTooLarge = fault.ErrTooLarge
	// ErrInvalid reports a name or an option that can never be right.
	ErrInvalid = fault.ErrInvalid
	// ErrClosed reports a call on a DB that has been closed.
	ErrClosed = fault.ErrClosed
	// ErrOutcomeUnknown reports a write that was on its way to the disk when
	// its context ended or the disk failed, and wraps that cause. The write
	// lands whole or not at all, and never after one that is made later.
	ErrOutcomeUnknown = fault.ErrOutcomeUnknown
	// ErrVersionMismatch is matched by every [MismatchError].
	ErrVersionMismatch = fault.ErrVersionMismatch
	// ErrWrongType reports a key that holds a CRDT of another type than the call is for, or
	// a plain value in place of a CRDT, or the reverse. Nothing was written.
	ErrWrongType = fault.ErrWrongType
	// ErrPanicked reports a [Predicate] that panicked.
	ErrPanicked = fault.ErrPanicked
	// ErrSnapshotExpired reports a snapshot that was closed, or left unused for too long.
	ErrSnapshotExpired = fault.ErrSnapshotExpired
	// ErrNotFound reports a key that has no value, or a cursor that has been dropped.
	ErrNotFound = fault.ErrNotFound
	// ErrCorrupt reports stored data that is damaged or missing, and names the file.
	ErrCorrupt = fault.ErrCorrupt
	// ErrCursorGap reports a cursor whose next batch is no longer in the log, or whose
	// alias has been swapped.
	ErrCursorGap = fault.ErrCursorGap
	// ErrUnauthenticated reports a call to a server with no token, or with one that it does not know.
	ErrUnauthenticated = fault.ErrUnauthenticated
	// ErrForbidden reports a call to a server that the caller's token does not allow.
	ErrForbidden = fault.ErrForbidden
	// ErrLocked reports a directory that is open already, in this process or another.
	ErrLocked = fault.ErrLocked
	// ErrNewerFormat reports a directory written by a later version of Lattice.
	ErrNewerFormat = fault.ErrNewerFormat
)

// A SaturatedError is a write refused because of pressure. Nothing was written.
type SaturatedError struct {
	Tree   string
	Source Source
	Cause  Cause
	// Waited is how long the write waited before it was refused.
	Waited time.Duration
	// RetryAfter is how long to wait before trying again. It comes from the
	// measured rate at which the queue drains, and is jittered.
	RetryAfter time.Duration
	// AtGate and InQueue are the stages of Waited.
	AtGate, InQueue time.Duration
}

func (e *SaturatedError) Error() string {
	return fmt.Sprintf("%v: write to tree %q refused by the %v (%v); retry after %v",
		ErrSaturated, e.Tree, e.Source, e.Cause, e.RetryAfter.Round(time.Millisecond))
}

// Unwrap returns [ErrSaturated].
func (e *SaturatedError) Unwrap() error { return ErrSaturated }

// A QuotaExceededError is a call refused by a limit. Nothing was written.
type QuotaExceededError struct {
	// Tenant is empty if the limit is the tree's own.
	Tree, Tenant string
	Dimension    Dimension
	// Current is the usage, and Requested what the call would have added to it.
	Current, Requested, Limit int64
	// RetryAfter is how long to wait for a rate or for memory. It is zero if waiting cannot
	// help: something must be deleted, or the limit raised.
	RetryAfter time.Duration
}

func (e *QuotaExceededError) Error() string {
	who, advice := fmt.Sprintf("tree %q", e.Tree), "delete something, or raise the limit"
	if e.Tenant != "" {
		who = fmt.Sprintf("tenant %q", e.Tenant)
	}
	if e.RetryAfter > 0 {
		advice = fmt.Sprintf("retry after %v", max(e.RetryAfter.Round(time.Millisecond), time.Millisecond))
	} else if e.Limit == 0 {
		advice = "raise the limit"
	}
	return fmt.Sprintf("%v: %s is at %d of %d %v, and asked for %d more; %s",
		ErrQuotaExceeded, who, e.Current, e.Limit, e.Dimension, e.Requested, advice)
}

// Unwrap returns [ErrQuotaExceeded].
func (e *QuotaExceededError) Unwrap() error { return ErrQuotaExceeded }

// A MismatchError is a condition that did not hold. Nothing was written.
type MismatchError struct {
	Tree, Key string
	// Current is the key's version, or zero if it has no value.
	Current Version
}

func (e *MismatchError) Error() string {
	found := "has no value"
	if !e.Current.IsZero() {
		found = "is at version " + e.Current.String()
	}
	return fmt.Sprintf("%v: key %.100q of tree %q %s", ErrVersionMismatch, e.Key, e.Tree, found)
}

// Unwrap returns [ErrVersionMismatch].
func (e *MismatchError) Unwrap() error { return ErrVersionMismatch }

// A PartialError ends a call that is made of many batches, of which some were written.
type PartialError struct {
	// Done is how many entries have been written or deleted. Those of a load are its first.
	Done int64
	// Unknown is how many more were on their way to the disk. They land together or not at
	// all. It is zero unless Err matches [ErrOutcomeUnknown].
	Unknown int64
	// Rest is what is left to do of a call that was given a range.
	Rest Range
	Err  error
}

func (e *PartialError) Error() string {
	return fmt.Sprintf("lattice: stopped after %d entries: %v", e.Done, e.Err)
}

func (e *PartialError) Unwrap() error { return e.Err }

// public gives an error of the pipeline's its exported type.
func public(err error) error {
	if refusal, ok := errors.AsType[*commit.Refusal](err); ok {
		return (*SaturatedError)(refusal)
	}
	if excess, ok := errors.AsType[*commit.Excess](err); ok {
		return (*QuotaExceededError)(excess)
	}
	return err
}

// public is like the function, for a write that may have conditions.
func (db *DB) public(err error) error {
	if m, ok := errors.AsType[*decide.Mismatch](err); ok {
		return &MismatchError{m.Tree, m.Key, db.version(m.Clock)}
	}
	return public(err)
}

// Source is the limit that refused a write.
type Source = admit.Source

const (
	// SourceGate means that the tree stayed Saturated for WaitBudget, or for as long
	// as the write could wait.
	SourceGate = admit.SourceGate
	// SourceQueue means that the queue was full, or too slow for the deadline.
	SourceQueue = admit.SourceQueue
	// SourceCallBudget means that the write waited for CallBudget, or for nearly all
	// the time that its context had.
	SourceCallBudget = admit.SourceCallBudget
	// SourceFanOut means that a sharded SetMany outlasted FanOutBudget.
	SourceFanOut = admit.SourceFanOut
	// SourceEnvelope means that a SetMany outlasted EnvelopeBudget.
	SourceEnvelope = admit.SourceEnvelope
)

// IsRefusal reports whether the store declined a call and wrote nothing: for
// pressure, a limit, a pause or its size, or because the store is closed. It is false
// for a partial or unknown outcome, whatever that wraps.
func IsRefusal(err error) bool {
	_, partial := errors.AsType[*PartialError](err)
	return !partial && fault.KindOf(err, false).Refusal
}

// RetryAfter returns how long to wait before making a refused call again. It
// reports false if waiting cannot help.
func RetryAfter(err error) (time.Duration, bool) {
	if e, ok := errors.AsType[*SaturatedError](err); ok && IsRefusal(err) {
		return e.RetryAfter, true
	}
	if e, ok := errors.AsType[*QuotaExceededError](err); ok && IsRefusal(err) {
		return e.RetryAfter, e.RetryAfter > 0
	}
	return 0, false
}
