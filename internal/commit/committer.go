package commit

import (
	"context"
	"sync"
	"time"

	"github.com/lattice-kv/lattice/internal/admit"
	"github.com/lattice-kv/lattice/internal/batch"
	"github.com/lattice-kv/lattice/internal/convoy"
	"github.com/lattice-kv/lattice/internal/durable"
	"github.com/lattice-kv/lattice/internal/expiry"
	"github.com/lattice-kv/lattice/internal/quota"
	"github.com/lattice-kv/lattice/internal/usage"
	"github.com/lattice-kv/lattice/wal"
)

// committer is the state that only the committer's goroutine touches.
type committer struct {
	next  wal.Position
	clock uint64 // the last reading of the hybrid clock
	sizer admit.GroupSizer
	// unmarked says that the last record has writes in it. Until another follows
	// it, damage to it would pass for a torn tail.
	unmarked   bool
	arena      arenaFill
	unmeasured int64 // logged since it last measured the disk
	expected   int   // how many callers the next group is likely to have

	stamp    expiry.Stamp // the last that was logged
	applying sync.WaitGroup
	group
}

// A group is what goes into one record. Its memory is reused.
type group struct {
	began time.Duration
	wall  uint64
	timed bool  // some write in it has TTLs
	born  int64 // when those begin to run

	shares   []admit.Share[*request]
	parts    []part
	decided  int // how many of the parts have been sequenced
	draft    *usage.Draft
	verdicts []quota.Verdict // on the slices of the write that is being sequenced
	changing *request        // its change to settings, if it has one
	enact    func()          // and what puts that in force

	notes   []batch.Op // what it changes in the reserved trees, and the trees that it drops
	notesID uint64
	record  []byte
	reader  batch.Reader
	acked   []*request
}

func (c *committer) init(arenaBytes int64, draft *usage.Draft) {
	c.sizer, c.draft = admit.NewGroupSizer(min(4<<20, arenaBytes/8)), draft
}

// begin empties the group.
func (g *group) begin(now time.Duration) {
	clear(g.notes)
	g.parts, g.notes, g.decided, g.changing, g.enact, g.timed = g.parts[:0], g.notes[:0], 0, nil, nil, false
	g.began, g.wall = now, uint64(max(time.Now().UnixNano(), 0))
}

// tick advances the hybrid clock: the wall clock, except that it always rises.
func (c *committer) tick() uint64 {
	c.clock = max(batch.NextClock(c.clock), c.wall)
	return c.clock
}

// tickFor returns the id of a request's next part.
func (c *committer) tickFor(r *request) uint64 {
	if c.tick(); r.next != nil {
		c.clock = batch.SharedClock(c.clock)
	}
	return c.clock
}

// commit is the committer's goroutine.
func (p *Pipeline) commit() {
	defer close(p.done)
	c := &p.committer
	for {
		p.checkDisk()
		if p.sealDue(p.now()) {
			p.seal()
		}
		room := p.room()
		now := p.now()

		p.mu.Lock()
		if p.closed {
			p.mu.Unlock()
			p.closeErr = p.finish()
			return
		}
		cost, marker := p.takeLocked(room, now), p.markerDueLocked(now)
		if cost == 0 && !marker {
			// Whatever frees room or makes a seal due wakes the committer after
			// doing so, and needs the mutex for that.
			p.sleeping = p.room() == room && !p.sealDue(now)
			sleeping := p.sleeping
			p.mu.Unlock()
			if sleeping {
				<-p.wake
				p.gather()
			}
			continue
		}
		p.flight.record, p.flight.aloft = c.next, true
		p.appendBeganLocked(now)
		p.decideLocked()
		p.copying.Lock()
		p.mu.Unlock()
		p.buildRecord(cost)
		p.copying.Unlock()

		// A group in which nothing came to be written rests only on what is durable.
		needed := len(c.record) > 0 || marker
		appended := !needed || p.appendRecord()
		if c.applying.Wait(); !appended {
			return
		}
		if needed {
			c.sizer.Observe(cost, p.now()-now)
		}
		if c.draft.Publish(); len(c.record) > 0 && cost > 0 {
			c.arena.wroteAt = now
		}
		p.acknowledge(needed)
	}
}

// markerDelay is how long the log rests before it is given a record with no writes: to
// cover its last group, to find out whether it has recovered, or to stamp the time.
const markerDelay = 200 * time.Millisecond

func (p *Pipeline) markerDueLocked(now time.Duration) bool {
	began, _ := p.signal.log.Began()
	c := &p.committer
	return now-began >= markerDelay && (c.unmarked || p.signal.probing || p.cfg.Store.Clock().Outdates(c.stamp))
}

// appendRecord appends the record until that works, and reports false if the
// pipeline was closed first. Nothing needs undoing after a failure, since
// readers have seen none of it, and each retry is also the probe for recovery.
func (p *Pipeline) appendRecord() bool {
	c := &p.committer
	for pause := durable.Backoff(0); ; pause = durable.Backoff(pause) {
		err := p.cfg.Log.Append(context.Background(), c.next, c.record)
		if err == nil {
			c.logged(c.record)
			return true
		}
		p.appendFailed(err)
		select {
		case <-p.stopping:
			return false
		case <-time.After(pause):
		}
		p.mu.Lock()
		p.appendBeganLocked(p.now())
		p.mu.Unlock()
	}
}

// logged accounts for a record that is durable.
func (c *committer) logged(record []byte) {
	c.next++
	c.unmarked = len(record) > 0
	c.unmeasured += int64(len(record))
	c.arena.logged(len(record))
}

// acknowledge answers the callers of the group, which is durable and visible.
func (p *Pipeline) acknowledge(appended bool) {
	var (
		c         = &p.committer
		took      time.Duration
		recovered bool
	)
	p.landed.Store(uint64(c.next))
	p.mu.Lock()
	if appended {
		took, recovered = p.appendWorkedLocked(p.now())
	} else {
		p.signal.log.Cancel()
	}
	for _, claim := range p.flight.claims {
		p.releaseClaimLocked(claim)
	}
	clear(p.flight.claims)
	p.flight.claims = p.flight.claims[:0]
	c.expected = p.queue.Ready()
	for _, r := range p.flight.callers {
		if r != nil {
			if !r.onlyRead { // Of those who race for one key, the first to come back is as good as all.
				c.expected++
			}
			r.stage, c.acked = answered, append(c.acked, r)
			if r.reportsFlush {
				r.receipt.Flush = took
			}
		}
	}
	p.flight.callers, p.flight.aloft = p.flight.callers[:0], false
	if p.feeds.Durable(); c.enact != nil {
		c.enact()
	}
	p.mu.Unlock()

	for _, r := range c.acked {
		r.answer <- r.result
	}
	c.acked = c.acked[:0]
	if recovered {
		p.cfg.Logger.Info("the log works again")
	}
	p.gather()
}

// gather waits for as many writes as there were at the last acknowledgement.
func (p *Pipeline) gather() {
	c := &p.committer
	if c.expected <= 1 {
		return
	}
	convoy.Await(func() (int, bool) {
		p.mu.Lock()
		defer p.mu.Unlock()
		n := p.queue.Ready()
		return n, n >= c.expected || p.queue.Bytes() >= c.sizer.Size()
	})
}
