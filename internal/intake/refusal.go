package intake

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/lattice-kv/lattice"
)

// A noRoomError is a refusal that the store never saw.
type noRoomError struct{ *lattice.SaturatedError }

func (e noRoomError) Unwrap() error { return e.SaturatedError }

func (e noRoomError) Error() string {
	what := "the call"
	if e.Tree != "" {
		what = fmt.Sprintf("a call on tree %q", e.Tree)
	}
	return fmt.Sprintf("%v: the server has no room for %s; retry after %v", lattice.ErrSaturated, what, e.RetryAfter.Round(time.Millisecond))
}

// Refusal returns the error of a call for which there is no room.
func Refusal(waited time.Duration) error { return Party{}.refusal(waited) }

// Refused reports whether an error is an intake's refusal.
func Refused(err error) bool { return errors.As(err, new(noRoomError)) }

func (p Party) refusal(waited time.Duration) error {
	hint := max(waited, 50*time.Millisecond)
	e := &lattice.SaturatedError{
		Source: lattice.SourceQueue, Cause: lattice.CauseAdmissionDepth,
		Waited: waited, InQueue: waited, RetryAfter: hint/2 + rand.N(hint),
	}
	if !strings.HasPrefix(p.Lane, "\x00") {
		e.Tree = p.Lane
	}
	return noRoomError{e}
}
