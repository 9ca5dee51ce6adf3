package main

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"

	"github.com/lattice-kv/lattice"
)

// outcome is what became of an open loop's calls. Times are counted from when
// each call was due.
type outcome struct {
	sent    int64
	offered int64 // reached the store before the load stopped
	good    int64 // succeeded within the deadline
	refused int64

	goodByLane []int64
	sending    time.Duration // how long the load ran
	serving    time.Duration // the same, or until the last good call if later

	lagP99     time.Duration // until a call reached the store
	refusalP99 time.Duration
	latencyP99 time.Duration // of the calls not refused; a stuck one counts at its age
	latencyMax time.Duration // of the same calls
}

func (o outcome) offeredRate() float64 { return float64(o.offered) / o.sending.Seconds() }
func (o outcome) goodput() float64     { return float64(o.good) / o.serving.Seconds() }

// overduePercent is the share of calls that ended by deadline or never ended.
func (o outcome) overduePercent() float64 {
	return 100 * float64(o.sent-o.good-o.refused) / float64(max(o.sent, 1))
}

// spread is the largest lane's share of the good calls over the smallest's.
func (o outcome) spread() float64 {
	return float64(slices.Max(o.goodByLane)) / float64(max(slices.Min(o.goodByLane), 1))
}

// tally counts an open loop's calls as they begin and end.
type tally struct {
	mu                    sync.Mutex
	counts                outcome
	start, stop, lastGood time.Time
	running               map[int64]time.Time // when each was due, by index
	lag, refusal, latency histogram
	err                   error // the first that is neither a refusal nor a deadline
}

func newTally(lanes int) *tally {
	return &tally{
		counts:  outcome{goodByLane: make([]int64, lanes)},
		running: map[int64]time.Time{},
		lag:     newHistogram(), refusal: newHistogram(), latency: newHistogram(),
	}
}

func (t *tally) open(start time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.start = start
}

func (t *tally) close(sent int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.stop, t.counts.sent = time.Now(), sent
}

func (t *tally) stoppedAt() time.Time {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.stop
}

func (t *tally) begin(c call) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.running[c.index] = c.due
	t.lag.record(time.Since(c.due))
	if t.stop.IsZero() {
		t.counts.offered++
	}
}

func (t *tally) end(c call, err error) {
	took, refused := time.Since(c.due), lattice.IsRefusal(err) && errors.Is(err, lattice.ErrSaturated)
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.running, c.index)
	if refused {
		t.counts.refused++
		t.refusal.record(took)
		return
	}
	t.latency.record(took)
	switch {
	case err == nil && took <= callDeadline:
		t.counts.good++
		t.counts.goodByLane[laneOf(c.index, len(t.counts.goodByLane))]++
		t.lastGood = c.due.Add(took)
	case err != nil && !errors.Is(err, context.DeadlineExceeded) && !errors.Is(err, lattice.ErrOutcomeUnknown):
		t.err = cmp.Or(t.err, err)
	}
}

// outcome closes the account. It is to be called once.
func (t *tally) outcome() (outcome, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, due := range t.running {
		t.latency.record(time.Since(due))
	}
	o := t.counts
	o.goodByLane = slices.Clone(o.goodByLane)
	o.sending = t.stop.Sub(t.start)
	o.serving = max(o.sending, t.lastGood.Sub(t.start))
	o.lagP99, o.refusalP99, o.latencyP99 = t.lag.p99(), t.refusal.p99(), t.latency.p99()
	o.latencyMax = time.Duration(t.latency.counts.Max()) * time.Microsecond
	return o, t.err
}

// histogram holds durations, to the microsecond and three digits.
type histogram struct{ counts *hdrhistogram.Histogram }

func newHistogram() histogram {
	return histogram{hdrhistogram.New(1, hangAllowance.Microseconds(), 3)}
}

func (h histogram) record(d time.Duration) {
	_ = h.counts.RecordValue(min(d, hangAllowance).Microseconds()) // fails only out of range
}

func (h histogram) p99() time.Duration {
	return time.Duration(h.counts.ValueAtQuantile(99)) * time.Microsecond
}
