package client

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/lattice-kv/lattice"
)

const (
	minBackoff = 10 * time.Millisecond
	maxBackoff = time.Second
)

// retries decides whether a call is made again, and what it reports if not.
type retries struct {
	until      time.Time // no attempt begins later
	noWait     bool
	repeatable bool // even if it may have been done

	backoff time.Duration
	doubt   error // of the first attempt whose outcome was unknown
}

func (db *DB) retries(ctx context.Context, now time.Time) retries {
	r := retries{until: now.Add(db.budget), repeatable: true}
	if deadline, ok := ctx.Deadline(); ok && deadline.Before(r.until) {
		r.until = deadline
	}
	return r
}

// after returns the pause before the attempt that follows a failed one, if there is to be any.
func (r *retries) after(err error, now time.Time) (pause time.Duration, again bool) {
	_, partial := errors.AsType[*lattice.PartialError](err)
	switch hint, waitingHelps := lattice.RetryAfter(err); {
	case partial:
	case errors.Is(err, lattice.ErrOutcomeUnknown):
		if r.doubt == nil {
			r.doubt = err
		}
		pause, again = r.backOff(), r.repeatable
	case waitingHelps:
		pause, again = max(hint, time.Millisecond), !r.noWait || r.doubt != nil
	case errors.Is(err, lattice.ErrClosed):
		pause, again = r.backOff(), !r.noWait || r.doubt != nil
	}
	return pause, again && pause < r.until.Sub(now)
}

func (r *retries) backOff() time.Duration {
	r.backoff = min(max(2*r.backoff, minBackoff), maxBackoff)
	return jitter(r.backoff)
}

func jitter(most time.Duration) time.Duration { return most/2 + rand.N(most/2) }

// verdict returns the call's error, given its last. No failure settles an earlier doubt, not even a
// mismatch: it leaves no record of the request's id, so the first attempt may yet arrive and succeed.
func (r *retries) verdict(err error) error {
	switch {
	case r.doubt == nil || errors.Is(err, lattice.ErrOutcomeUnknown):
		return err
	case errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("%w; then: %w", r.doubt, err)
	}
	// Wrapped, a refusal would tell errors.As that nothing was written.
	return fmt.Errorf("%w; then: %s", r.doubt, err.Error())
}

// await waits out the pause after a failed attempt. It returns the call's error if there is to be no other.
func (r *retries) await(ctx context.Context, db *DB, failure error) error {
	pause, again := r.after(failure, time.Now())
	if !again || db.usable(ctx) != nil {
		return r.verdict(failure)
	}
	if err := db.sleep(ctx, pause); err != nil {
		return r.verdict(err)
	}
	return nil
}

// expired reports whether a deadline has passed, which gRPC and the server may see before the context does.
func expired(ctx context.Context) bool {
	deadline, ok := ctx.Deadline()
	return ok && time.Until(deadline) <= 0
}
