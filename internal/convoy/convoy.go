// Package convoy keeps together callers that were answered together. Most of them are about to
// call again, and one sync or one message for all is cheaper than one for the first and another
// for the rest.
package convoy

import (
	"runtime"
	"time"
)

// With the cores busy, a few yields let every caller run. With one idle they return at once, and
// it takes that core some time to wake.
const (
	fewYields  = 4
	manyYields = 128
	wakeTime   = 20 * time.Microsecond
)

// Await yields until all have come, or until they stop coming. It never sleeps.
func Await(count func() (arrived int, all bool)) {
	var last time.Time
	for seen, idle := -1, 0; idle < fewYields || idle < manyYields && time.Since(last) < wakeTime; idle++ {
		n, all := count()
		if all {
			return
		}
		if n > seen {
			seen, idle, last = n, 0, time.Now()
		}
		runtime.Gosched()
	}
}
