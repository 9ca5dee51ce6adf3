// Package fault holds the store's sentinel errors, so that every layer can
// return them. Package lattice exports and documents them.
package fault

import "errors"

// The sentinels, under the names that package lattice gives them.
var (
	ErrSaturated       = errors.New("lattice: saturated")
	ErrQuotaExceeded   = errors.New("lattice: quota exceeded")
	ErrPaused          = errors.New("lattice: paused")
	ErrTooLarge        = errors.New("lattice: too large")
	ErrInvalid         = errors.New("lattice: invalid argument")
	ErrClosed          = errors.New("lattice: closed")
	ErrOutcomeUnknown  = errors.New("lattice: outcome unknown")
	ErrVersionMismatch = errors.New("lattice: version mismatch")
	ErrWrongType       = errors.New("lattice: wrong type")
	ErrPanicked        = errors.New("lattice: predicate panicked")
	ErrSnapshotExpired = errors.New("lattice: snapshot expired")
	ErrNotFound        = errors.New("lattice: not found")
	ErrCorrupt         = errors.New("lattice: corrupt")
	ErrCursorGap       = errors.New("lattice: cursor gap")
	ErrUnauthenticated = errors.New("lattice: unauthenticated")
	ErrForbidden       = errors.New("lattice: forbidden")
	ErrLocked          = errors.New("lattice: store is in use")
	ErrNewerFormat     = errors.New("lattice: newer format")
)
