package demo

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/lattice-kv/lattice"
)

// tally counts calls: offered as they start, the others as they return.
type tally struct {
	offered, accepted, refused int64
	late                       int64 // ran into their deadline
	failed                     int64
	unknown                    int64 // of the late and failed, those that may have been written
	firstFailure               error

	latencies []time.Duration // of every call that was not refused
}

func (t *tally) record(err error, took time.Duration) {
	switch {
	case err == nil:
		t.accepted++
	case lattice.IsRefusal(err):
		t.refused++
		return
	case errors.Is(err, context.DeadlineExceeded):
		t.late++
	default:
		t.failed++
		t.firstFailure = cmp.Or(t.firstFailure, err)
	}
	if errors.Is(err, lattice.ErrOutcomeUnknown) {
		t.unknown++
	}
	t.latencies = append(t.latencies, took)
}

func (t *tally) add(u tally) {
	t.offered += u.offered
	t.accepted += u.accepted
	t.refused += u.refused
	t.late += u.late
	t.failed += u.failed
	t.unknown += u.unknown
	t.firstFailure = cmp.Or(t.firstFailure, u.firstFailure)
	t.latencies = append(t.latencies, u.latencies...)
}

// latency returns the q-quantile by nearest rank, or false with no calls.
func (t *tally) latency(q float64) (time.Duration, bool) {
	if len(t.latencies) == 0 {
		return 0, false
	}
	slices.Sort(t.latencies)
	return t.latencies[int(math.Ceil(q*float64(len(t.latencies))))-1], true
}

// interval is what one line of the table shows.
type interval struct {
	phase                 phase
	at, length            time.Duration
	busyState, quietState lattice.State // the worst seen
	busy, quiet           tally
	memory                uint64 // bytes, at its end
}

// add extends in by the interval that follows it.
func (in *interval) add(next interval) {
	in.length += next.length
	in.busyState, in.quietState = max(in.busyState, next.busyState), max(in.quietState, next.quietState)
	in.busy.add(next.busy)
	in.quiet.add(next.quiet)
	in.memory = max(in.memory, next.memory)
}

// megabytes returns a number of batches as MB/s over the interval.
func (in *interval) megabytes(batches int64) float64 {
	return float64(batches) * batchSize / 1e6 / in.length.Seconds()
}

// result is what the summary rests on.
type result struct {
	calm, flood, whole interval
	healthyAtEnd       bool
	recoveredIn        time.Duration // from the end of the flood
	storedKeys         int64         // counted by a scan of the busy tree
}

// result adds up a run whose calls have all returned.
func (r *run) result() result {
	res := result{healthyAtEnd: !r.healthyAt.IsZero(), recoveredIn: max(0, r.healthyAt.Sub(r.floodEnd))}
	for _, in := range r.intervals {
		res.whole.add(in)
		switch in.phase {
		case calm:
			res.calm.add(in)
		case flood:
			res.flood.add(in)
		}
	}
	res.whole.add(interval{busy: r.busy.take(), quiet: r.quiet.take()})
	return res
}
