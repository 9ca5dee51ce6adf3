package commit

import (
	"fmt"

	"github.com/lattice-kv/lattice/internal/fault"
	"github.com/lattice-kv/lattice/wal"
)

// flight is what the committer has taken from the queue and not yet made durable.
type flight struct {
	// record is the position of the last group taken, which is aloft until it is
	// acknowledged.
	record  wal.Position
	aloft   bool
	callers []*request // those sequenced; nil where one has been answered
	claims  []*Claim   // of those that are to be remembered
	// fragmented holds the requests that are partly in the log, and where they start.
	fragmented map[*request]wal.Position
}

// aloftLocked reports whether a record is on its way to the log.
func (p *Pipeline) aloftLocked(record wal.Position) bool {
	return p.flight.aloft && record == p.flight.record
}

// abandon tells the caller of a sequenced write that its outcome is unknown, unless it is
// known to have been turned away. A condition that failed is not, until the group is durable.
func (f *flight) abandon(r *request, cause error) {
	f.callers[r.slot], r.stage = nil, answered
	if r.result != nil && !r.onlyRead {
		r.answer <- r.result
		return
	}
	r.answer <- fmt.Errorf("%w: %w", fault.ErrOutcomeUnknown, cause)
}

// abandonIf abandons the callers for which why gives a cause.
func (f *flight) abandonIf(why func(*request) error) {
	for _, r := range f.callers {
		if r != nil {
			if cause := why(r); cause != nil {
				f.abandon(r, cause)
			}
		}
	}
}
