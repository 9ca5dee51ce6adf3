package feed

import (
	"sort"
	"time"
)

// A timeline dates a tree's batches by the monotonic clock, so that a step of the
// wall clock is not lag. It is the coarser the further back it goes.
type timeline struct {
	spans  []span
	headAt time.Duration
}

// A span is the batches up to a version, dated by the first of them.
type span struct {
	last uint64
	at   time.Duration
}

const (
	shortestSpan = 10 * time.Millisecond
	// Spans are joined so long as they last under this part of their age.
	coarseness = 8
	maxSpans   = 512
)

func (t *timeline) add(version uint64, now time.Duration) {
	t.headAt = now
	if n := len(t.spans); n > 0 && now-t.spans[n-1].at < shortestSpan {
		t.spans[n-1].last = version
		return
	}
	if len(t.spans) >= maxSpans {
		joined := t.spans[:1]
		for _, s := range t.spans[1:] {
			if before := &joined[len(joined)-1]; s.at-before.at < (now-s.at)/coarseness {
				before.last = s.last
			} else {
				joined = append(joined, s)
			}
		}
		t.spans = joined
	}
	t.spans = append(t.spans, span{version, now})
}

// lag returns the time from the first batch after a version to the last batch.
func (t *timeline) lag(after uint64) time.Duration {
	if i := sort.Search(len(t.spans), func(i int) bool { return t.spans[i].last > after }); i < len(t.spans) {
		return t.headAt - t.spans[i].at
	}
	return 0
}
