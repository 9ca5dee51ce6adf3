package store

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/lattice-kv/lattice/internal/recent"
)

// spillDelay is how long after an arena is materialised the scans that still
// hold it are spilled. Most end sooner.
const spillDelay = 50 * time.Millisecond

// A holder keeps the arenas of its moment: a Scan or a Snapshot.
type holder interface {
	// arenas lets go of what it can, and returns those that it has yet to read from.
	arenas() []*recent.Arena
	turnTo(*recent.Arena, *spillFile)
	Close()
}

// scans is the set of open scans and snapshots.
type scans struct {
	mu   sync.Mutex
	open map[holder]struct{}

	retired chan struct{}
	stop    context.CancelFunc
	spiller sync.WaitGroup
}

// start arranges for spill to be called soon after each arenaRetired, and again
// until it works.
func (s *scans) start(spill func(context.Context) bool) {
	var ctx context.Context
	ctx, s.stop = context.WithCancel(context.Background())
	s.open, s.retired = make(map[holder]struct{}), make(chan struct{}, 1)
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

func (s *scans) add(h holder) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.open[h] = struct{}{}
}

func (s *scans) remove(h holder) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.open, h)
}

func (s *scans) list() []holder {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Keys(s.open))
}

func (s *scans) close() {
	s.stop()
	s.spiller.Wait()
	for _, h := range s.list() {
		h.Close()
	}
}
