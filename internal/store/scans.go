package store

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"
)

// spillDelay is how long after an arena is materialised the scans that still
// hold it are spilled. Most end sooner.
const spillDelay = 50 * time.Millisecond

// scans is the set of open scans.
type scans struct {
	mu   sync.Mutex
	open map[*Scan]struct{}

	retired chan struct{}
	stop    context.CancelFunc
	spiller sync.WaitGroup
}

// start arranges for spill to be called soon after each arenaRetired, and again
// until it works.
func (s *scans) start(spill func(context.Context) bool) {
	var ctx context.Context
	ctx, s.stop = context.WithCancel(context.Background())
	s.open, s.retired = make(map[*Scan]struct{}), make(chan struct{}, 1)
	s.spiller.Go(func() {
		var due <-chan time.Time
		for {
			select {
			case <-s.retired:
				if due == nil {
					due = time.After(spillDelay)
				}
			case <-due:
				if due = nil; !spill(ctx) {
					due = time.After(time.Second)
				}
			case <-ctx.Done():
				return
			}
		}
	})
}

func (s *scans) arenaRetired() {
	select {
	case s.retired <- struct{}{}:
	default:
	}
}

func (s *scans) add(sc *Scan) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.open[sc] = struct{}{}
}

func (s *scans) remove(sc *Scan) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.open, sc)
}

func (s *scans) list() []*Scan {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Keys(s.open))
}

func (s *scans) close() {
	s.stop()
	s.spiller.Wait()
	for _, sc := range s.list() {
		sc.Close()
	}
}
