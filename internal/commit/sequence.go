package commit

import (
	"math"
	"runtime"
	"slices"
	"time"

	"github.com/lattice-kv/lattice/internal/admit"
	"github.com/lattice-kv/lattice/internal/batch"
	"github.com/lattice-kv/lattice/wal"
)

// takeLocked takes the next group from the queue, and returns its cost. From
// here on its whole writes are sequenced, and cannot be refused or cancelled.
func (p *Pipeline) takeLocked(room int64, now time.Duration) (cost int64) {
	c := &p.committer
	c.shares, c.ids, c.notes = p.queue.Take(c.shares[:0], p.groupSize(), room, now), c.ids[:0], c.notes[:0]
	if len(c.shares) == 0 {
		return 0
	}
	wall := uint64(max(time.Now().UnixNano(), 0))
	for _, share := range c.shares {
		r, first := share.Write, c.next
		cost, c.ids = cost+share.Cost, append(c.ids, c.tick(wall))
		if share.Cost < r.write.Cost {
			if earlier, ok := p.flight.fragmented[r]; ok {
				first = earlier
			}
			if !share.Final {
				p.flight.fragmented[r], r.call.Since = first, now
				continue
			}
			delete(p.flight.fragmented, r)
		}
		p.sequenceLocked(r, first, c.clock, now)
	}
	if c.notes = append(c.notes, p.feeds.Notes()...); len(c.notes) > 0 {
		c.ids = append(c.ids, c.tick(wall))
	}
	return cost
}

// sequenceLocked gives a write, whose first part is in the given record, its place
// in history.
func (p *Pipeline) sequenceLocked(r *request, first wal.Position, version uint64, now time.Duration) {
	c, t := &p.committer, r.tree
	r.stage, r.slot, r.receipt.Queued = sequenced, len(p.flight.callers), max(now-r.call.Arrived, 0)
	r.reportsFlush, t.record = t.record != c.next, c.next
	p.flight.callers = append(p.flight.callers, r)
	if t.policy != p.cfg.Policy {
		p.alarm.setLocked(now+t.policy.Signal.DispatchTimeout, now)
	}

	if r.write.cursor != nil {
		r.result = p.sequenceCursorLocked(t, r.write.cursor, version, now)
		p.trees.stirLocked(t)
	} else {
		t.counts.Accepted++
		p.feeds.Wrote(t.id(), first, version, now)
	}
	if effect := r.write.Effect; effect != Keeps && t.exists != (effect == Creates) {
		if t.exists = effect == Creates; !t.exists {
			p.feeds.Drop(t.id(), "")
		}
		c.notes = append(c.notes, t.catalogOp())
	}
}

// breathBytes is how much the committer copies before it lets others run, so that
// on few cores a large group does not hold up every refusal and read.
const breathBytes = 256 << 10

// sequence copies the group's batches from their callers into the log record and,
// unseen as yet, into the store. The notes follow as a batch of their own.
//
// A large group goes into the store from the record instead, while the log is
// busy with it. The committer must wait for c.applying before it publishes.
func (p *Pipeline) sequence(cost int64) {
	c, apply := &p.committer, p.cfg.Store.Apply
	later := cost >= breathBytes/2 && !slices.ContainsFunc(c.shares, isFragment)
	record, yielded := c.record[:0], 0
	var part batch.Part
	for i, share := range c.shares {
		r, id := share.Write, c.ids[i]
		if r.write.cursor != nil {
			continue
		}
		record, part = batch.BeginPart(record, id, r.firstPart)
		if share.Final {
			record = r.cursor.Append(record, r, math.MaxInt64)
			for i := 0; !later && i < r.Len(); i++ {
				apply(r.At(i), id)
			}
		} else if record = r.cursor.Append(record, r, share.Cost); r.firstPart == 0 {
			r.firstPart = id
		}
		if part.End(record, share.Final); len(record)-yielded >= breathBytes {
			yielded = len(record)
			runtime.Gosched()
		}
	}
	if len(c.notes) > 0 {
		id := c.ids[len(c.shares)]
		record, part = batch.BeginPart(record, id, 0)
		for _, op := range c.notes {
			if record = batch.AppendOp(record, op); !later {
				apply(op, id)
			}
		}
		part.End(record, true)
	}
	if c.record = record; later {
		c.applying.Go(func() { p.applyRecord(c.record) })
	}
}

func isFragment(s admit.Share[*request]) bool { return s.Cost < s.Write.write.Cost }

func (p *Pipeline) applyRecord(record []byte) {
	var (
		decoder batch.Decoder
		copied  int64
	)
	// It cannot fail: the record has just been encoded, and has no fragments.
	_ = decoder.Decode(record, func(op batch.Op, version uint64) {
		p.cfg.Store.Apply(op, version)
		if copied += op.Cost(); copied >= breathBytes {
			copied = 0
			runtime.Gosched()
		}
	})
}
