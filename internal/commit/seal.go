package commit

import (
	"time"

	"github.com/lattice-kv/lattice/internal/admit"
	"github.com/lattice-kv/lattice/internal/store"
)

// An arena that is not full is sealed on a timer, to keep the log short and to
// give back the space of deleted ranges. But every load is paid for in
// compaction, so a trickle is left to gather for longer.
const (
	sealAge        = 20 * time.Second
	trickleSealAge = 10 * time.Minute
	// On a disk that is short of space, neither log nor deleted data may linger.
	shortSealAge = time.Second / 2
)

// arenaFill describes the part of the log that the active arena stands for.
type arenaFill struct {
	bytes   int64
	records int
	since   time.Duration // the last time that it was seen empty
}

func (a *arenaFill) logged(bytes int) { a.bytes, a.records = a.bytes+int64(bytes), a.records+1 }

// fill returns how full the active arena is. Fragments count though they are
// only in the log, so that the log is bounded too.
func (p *Pipeline) fill() (bytes int64, rangeDeletes bool) {
	size, rangeDeletes := p.cfg.Store.Active()
	return max(size, p.committer.arena.bytes), rangeDeletes
}

func (p *Pipeline) room() int64 {
	fill, _ := p.fill()
	return admit.Room(fill, p.cfg.ArenaBytes, p.cfg.Store.Sealed(), p.materialiser.fraction())
}

func (p *Pipeline) sealDue(now time.Duration) bool {
	fill, rangeDeletes := p.fill()
	if fill == 0 {
		p.committer.arena.since = now
	}
	age := now - p.committer.arena.since
	return !p.cfg.Store.Sealed() && (fill >= p.cfg.ArenaBytes ||
		age >= sealAge && (fill >= p.cfg.ArenaBytes/16 || rangeDeletes) ||
		age >= trickleSealAge || age >= shortSealAge && p.cfg.Disk.Short())
}

// worthSealingAtClose reports whether the next Open would gain more than a
// small table costs.
func (p *Pipeline) worthSealingAtClose() bool {
	fill, rangeDeletes := p.fill()
	return fill >= p.cfg.ArenaBytes/64 || rangeDeletes || p.committer.arena.records >= 256
}

// seal seals the active arena. No group may be in flight, and no arena sealed.
func (p *Pipeline) seal() {
	c := &p.committer
	pin := store.Pin{Next: c.next, Keep: c.next, Clock: c.clock}
	p.mu.Lock()
	for _, first := range p.flight.fragmented {
		pin.Keep = min(pin.Keep, first)
	}
	p.queue.NewRound()
	p.mu.Unlock()
	p.sealAt(pin)
	p.materialiser.request(p.now())
}

func (p *Pipeline) sealAt(pin store.Pin) {
	p.committer.arena = arenaFill{since: p.now()}
	p.materialiser.setFraction(0)
	p.cfg.Store.Seal(pin)
}
