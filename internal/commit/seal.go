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
	// Nor may the writes of a tenant that is at its memory limit.
	shortSealAge = time.Second / 2
	// Once no write has come for this long, deletes count for what they may free.
	idleTime = 5 * time.Second
)

// arenaFill describes the part of the log that the active arena stands for.
type arenaFill struct {
	bytes   int64
	records int
	since   time.Duration // the last time that it was seen empty
	wroteAt time.Duration
	// afterBurst says that the last arena left the log busy. It keeps spare segments
	// from then until all of it can be trimmed.
	afterBurst bool
}

func (a *arenaFill) logged(bytes int) { a.bytes, a.records = a.bytes+int64(bytes), a.records+1 }

// fill returns how full the active arena is. Fragments count though they are
// only in the log, so that the log is bounded too.
func (p *Pipeline) fill() int64 { return max(p.cfg.Store.ActiveBytes(), p.committer.arena.bytes) }

func (p *Pipeline) room() int64 {
	return admit.Room(p.fill(), p.cfg.ArenaBytes, p.cfg.Store.Sealed(), p.materialiser.fraction())
}

func (p *Pipeline) sealDue(now time.Duration) bool {
	arena, fill := &p.committer.arena, p.fill()
	if fill == 0 && !p.usage.Unsaved() && !arena.afterBurst {
		arena.since = now
	}
	oldest, active := p.cfg.Store.Arenas()
	switch age := now - arena.since; {
	case oldest != active:
		return false
	case fill >= p.cfg.ArenaBytes || p.usage.Crowded() || age >= trickleSealAge || p.flushArena.Load() == active:
		return true
	case age >= shortSealAge && (fill > 0 || p.usage.Unsaved()) && (p.cfg.Disk.Short() || p.drainArena.Load() == active):
		return true
	case age >= sealAge:
		deletes, rangeDeletes := p.cfg.Store.ActiveDeletes()
		idle := now-arena.wroteAt >= idleTime
		if idle {
			fill += int64(deletes) * p.cfg.Store.Backlog().EntryBytes
		}
		return fill >= p.cfg.ArenaBytes/16 || rangeDeletes || idle && arena.afterBurst || p.usage.Unsaved()
	}
	return false
}

// drain has an arena sealed soon, and returns about how long its writes will stay in memory.
func (p *Pipeline) drain(arena uint64) time.Duration {
	p.drainArena.Store(arena)
	return shortSealAge
}

// worthSealingAtClose reports whether the next Open would gain more than a
// small table costs.
func (p *Pipeline) worthSealingAtClose() bool {
	_, rangeDeletes := p.cfg.Store.ActiveDeletes()
	return p.fill() >= p.cfg.ArenaBytes/64 || rangeDeletes || p.committer.arena.records >= 256 || p.usage.Unsaved()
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
	burst := p.fill() >= p.cfg.ArenaBytes/8 && p.now()-c.arena.wroteAt < idleTime
	p.sealAt(pin)
	c.arena.afterBurst = burst
	p.materialiser.request(p.now())
}

func (p *Pipeline) sealAt(pin store.Pin) {
	p.committer.arena = arenaFill{since: p.now()}
	p.materialiser.setFraction(0)
	p.usage.Seal(pin)
}
