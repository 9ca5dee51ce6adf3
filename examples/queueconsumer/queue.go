package main

import (
	"fmt"
	"time"
)

// A queue stands in for one partition of a broker such as Kafka.
type queue struct {
	length     int
	polledAt   time.Time
	longestGap time.Duration
}

// poll returns up to limit events from an offset, after a round trip.
func (q *queue) poll(offset, limit int) (events []string) {
	if !q.polledAt.IsZero() {
		q.longestGap = max(q.longestGap, time.Since(q.polledAt))
	}
	time.Sleep(5 * time.Millisecond)
	q.polledAt = time.Now()
	for i := offset; i < min(offset+limit, q.length); i++ {
		events = append(events, fmt.Sprintf(`{"order":%d}`, i))
	}
	return events
}
