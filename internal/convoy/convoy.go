// Package convoy keeps together callers that were answered together. Most of them are about to
// call again, and one sync or one message for all is cheaper than one for the first and another
// for the rest.
package convoy

import (
	"runtime"
	"time"
)

const (
	// With a core idle, a yield returns at once, and that core takes about this long to wake.
	wakeTime, manyYields = 20 * time.Microsecond, 128
	// With both busy, a few yields let every caller run, unless the cores are busy with other work.
	busyTime, fewYields = 500 * time.Microsecond, 4
)

// Await yields until all have come, or until they stop coming. It never sleeps.
func Await(count func() (arrived int, all bool)) {
	var last time.Time
	for seen, idle := -1, 0; ; idle++ {
		n, all := count()
		if all {
			return
		}
		if n > seen {
			seen, idle, last = n, 0, time.Now()
		} else if waited := time.Since(last); idle >= manyYields || waited >= busyTime || idle >= fewYields && waited >= wakeTime {
			return
		}
		runtime.Gosched()
	}
}
