package commit

import (
	"context"
	"math"
	"runtime"
	"time"

	"github.com/lattice-kv/lattice/internal/admit"
	"github.com/lattice-kv/lattice/internal/batch"
	"github.com/lattice-kv/lattice/internal/durable"
	"github.com/lattice-kv/lattice/wal"
)

// committer is the state that only the committer's goroutine touches.
type committer struct {
	next  wal.Position
	clock uint64 // the last reading of the hybrid clock
	sizer admit.GroupSizer
	// unmarked says that the last record has writes in it. Until another follows
	// it, damage to it would pass for a torn tail.
	unmarked bool
	arena    arenaFill

	// Reused from group to group.
	shares  []admit.Share[*request]
	catalog map[*request]batch.Op // the change that a write makes to the catalog
	record  []byte
	acked   []*request
}

func (c *committer) init(arenaBytes int64) {
	c.sizer = admit.NewGroupSizer(min(4<<20, arenaBytes/8))
	c.catalog = make(map[*request]batch.Op)
}

// tick advances the hybrid clock: the wall clock, except that it always rises.
func (c *committer) tick(wall uint64) uint64 {
	c.clock = max(c.clock+1, wall)
	return c.clock
}

// commit is the committer's goroutine.
func (p *Pipeline) commit() {
	defer close(p.done)
	c := &p.committer
	for {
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
		cost := p.takeLocked(room, now)
		if cost == 0 && !p.markerDueLocked(now) {
			// Whatever frees room or makes a seal due wakes the committer after
			// doing so, and needs the mutex for that.
			p.sleeping = p.room() == room && !p.sealDue(now)
			sleeping := p.sleeping
			p.mu.Unlock()
			if sleeping {
				<-p.wake
			}
			continue
		}
		p.flight.appending, p.flight.since = true, now
		p.copying.Lock()
		p.mu.Unlock()
		p.sequence()
		p.copying.Unlock()

		began := p.now()
		if !p.appendRecord() {
			return
		}
		c.sizer.Observe(cost, p.now()-began)
		p.cfg.Store.Publish()
		p.acknowledge()
	}
}

// markerDelay is how long the log rests before an empty record covers its last group.
const markerDelay = 200 * time.Millisecond

func (p *Pipeline) markerDueLocked(now time.Duration) bool {
	return p.committer.unmarked && now-p.flight.since >= markerDelay
}

// takeLocked takes the next group from the queue, and returns its cost. From
// here on its whole writes are sequenced, and cannot be refused or cancelled.
func (p *Pipeline) takeLocked(room int64, now time.Duration) (cost int64) {
	c := &p.committer
	c.shares = p.queue.Take(c.shares[:0], c.sizer.Size(), room, now)
	for _, share := range c.shares {
		r := share.Write
		cost += share.Cost
		if !share.Final {
			if _, ok := p.flight.fragmented[r]; !ok {
				p.flight.fragmented[r] = c.next
			}
			continue
		}
		if share.Cost < r.write.Cost {
			delete(p.flight.fragmented, r)
		}
		r.stage, r.slot, r.tree.takenAt = sequenced, len(p.flight.callers), now
		p.flight.callers = append(p.flight.callers, r)
		if effect := r.write.Effect; effect != Keeps && r.tree.exists != (effect == Creates) {
			r.tree.exists = effect == Creates
			c.catalog[r] = r.tree.catalogOp()
		}
	}
	return cost
}

// sequence gives the group's batches their versions, and copies them from their
// callers into the log record and, unseen as yet, into the store.
func (p *Pipeline) sequence() {
	c, store := &p.committer, p.cfg.Store
	wall := uint64(max(time.Now().UnixNano(), 0))
	record := c.record[:0]
	for _, share := range c.shares {
		r, clock := share.Write, c.tick(wall)
		var part batch.Part
		record, part = batch.BeginPart(record, clock, r.firstPart)
		if share.Final {
			record = r.cursor.Append(record, r, math.MaxInt64)
			for i := range r.Len() {
				store.Apply(r.At(i), clock)
			}
			if op, ok := c.catalog[r]; ok {
				record = batch.AppendOp(record, op)
				store.Apply(op, clock)
			}
		} else if record = r.cursor.Append(record, r, share.Cost); r.firstPart == 0 {
			r.firstPart = clock
		}
		part.End(record, share.Final)
	}
	clear(c.catalog)
	c.record = record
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
	}
}

// logged accounts for a record that is durable.
func (c *committer) logged(record []byte) {
	c.next++
	c.unmarked = len(record) > 0
	c.arena.logged(len(record))
}

// acknowledge answers the callers of the group, which is durable and visible.
func (p *Pipeline) acknowledge() {
	c := &p.committer
	p.mu.Lock()
	for _, r := range p.flight.callers {
		if r != nil {
			r.stage, c.acked = answered, append(c.acked, r)
		}
	}
	p.flight.callers, p.flight.appending = p.flight.callers[:0], false
	recovered := p.appendWorkedLocked()
	expected := p.queue.Len() + len(c.acked)
	p.mu.Unlock()

	for _, r := range c.acked {
		r.answer <- nil
	}
	c.acked = c.acked[:0]
	if recovered {
		p.cfg.Logger.Info("the log works again")
	}
	if expected > 1 {
		p.gather(expected)
	}
}

// gather yields for as long as callers keep arriving, up to the number
// expected. Most of those just answered are about to write again, and one sync
// for all of them is cheaper than one for the first and another for the rest.
func (p *Pipeline) gather(expected int) {
	for seen, idle := -1, 0; idle < 4; {
		runtime.Gosched()
		p.mu.Lock()
		n, full := p.queue.Len(), p.queue.Bytes() >= p.committer.sizer.Size()
		p.mu.Unlock()
		if n >= expected || full {
			return
		}
		if idle++; n > seen {
			seen, idle = n, 0
		}
	}
}
