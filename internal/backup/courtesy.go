package backup

import (
	"runtime"
	"time"
)

// A courtesy gives the core to whoever is waiting for it. On few cores that is often a writer
// whose sync has returned. It gives up half the time at most, so a busy machine starves no backup.
type courtesy struct {
	began time.Time
	given time.Duration
}

func (c *courtesy) yield() {
	if now := time.Now(); 2*c.given <= now.Sub(c.began) {
		runtime.Gosched()
		yieldThread()
		c.given += time.Since(now)
	}
}
