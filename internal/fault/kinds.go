package fault

import (
	"context"
	"errors"
	"slices"
)

// A Kind is a row of the table of errors, which the library, both transports, the client and the
// command line all go by.
type Kind struct {
	Reason string
	Err    error
	// Refusal says that the store declined, and wrote nothing.
	Refusal bool
	GRPC    Code
	HTTP    int
}

// A Code is one of gRPC's, which this package must not import.
type Code uint32

const (
	canceled           Code = 1
	unknown            Code = 2
	invalidArgument    Code = 3
	deadlineExceeded   Code = 4
	notFound           Code = 5
	permissionDenied   Code = 7
	resourceExhausted  Code = 8
	failedPrecondition Code = 9
	aborted            Code = 10
	outOfRange         Code = 11
	internal           Code = 13
	unavailable        Code = 14
	dataLoss           Code = 15
	unauthenticated    Code = 16
)

const rateLimited = "RATE_LIMITED"

// Kinds is the table. An error is of the first kind that it matches.
var Kinds = []Kind{
	{"OUTCOME_UNKNOWN", ErrOutcomeUnknown, false, unknown, 500},
	{"SATURATED", ErrSaturated, true, resourceExhausted, 503},
	{rateLimited, ErrQuotaExceeded, true, resourceExhausted, 429},
	{"QUOTA_EXCEEDED", ErrQuotaExceeded, true, resourceExhausted, 507},
	{"PAUSED", ErrPaused, true, failedPrecondition, 423},
	{"TOO_LARGE", ErrTooLarge, true, invalidArgument, 413},
	{"SHUTTING_DOWN", ErrClosed, true, unavailable, 503},
	{"VERSION_MISMATCH", ErrVersionMismatch, false, aborted, 412},
	{"WRONG_TYPE", ErrWrongType, false, failedPrecondition, 409},
	{"CORRUPT", ErrCorrupt, false, dataLoss, 500},
	{"INVALID", ErrInvalid, false, invalidArgument, 400},
	{"NOT_FOUND", ErrNotFound, false, notFound, 404},
	{"CURSOR_GAP", ErrCursorGap, false, outOfRange, 410},
	{"SNAPSHOT_EXPIRED", ErrSnapshotExpired, false, failedPrecondition, 410},
	{"UNAUTHENTICATED", ErrUnauthenticated, false, unauthenticated, 401},
	{"FORBIDDEN", ErrForbidden, false, permissionDenied, 403},
	{"DEADLINE_EXCEEDED", context.DeadlineExceeded, false, deadlineExceeded, 504},
	{"CANCELED", context.Canceled, false, canceled, 504},
}

// Other is the kind of any other error.
var Other = Kind{Reason: "INTERNAL", GRPC: internal, HTTP: 500}

// KindOf returns the kind of an error, given whether waiting can help.
func KindOf(err error, waitingHelps bool) Kind {
	return kindWhere(func(k Kind) bool { return errors.Is(err, k.Err) && (waitingHelps || k.Reason != rateLimited) })
}

// CauseOf returns the kind of what made an outcome unknown.
func CauseOf(err error) Kind {
	return kindWhere(func(k Kind) bool { return errors.Is(err, k.Err) && !errors.Is(k.Err, ErrOutcomeUnknown) })
}

// KindNamed returns the kind that has a reason.
func KindNamed(reason string) Kind { return kindWhere(func(k Kind) bool { return k.Reason == reason }) }

func kindWhere(match func(Kind) bool) Kind {
	if i := slices.IndexFunc(Kinds, match); i >= 0 {
		return Kinds[i]
	}
	return Other
}
