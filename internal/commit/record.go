package commit

import (
	"cmp"
	"math"
	"runtime"
	"slices"

	"github.com/lattice-kv/lattice/internal/batch"
)

// breathBytes is how much the committer copies before it lets others run, so that
// on few cores a large group does not hold up every refusal and read.
const breathBytes = 256 << 10

// overlapBytes is the size of group from which it pays to wake another core for the store's copy.
const overlapBytes = 4 << 10

// buildRecord copies the group's batches from their callers into the log record and,
// unseen as yet, into the store. The notes follow as a batch of their own.
//
// Unless it is tiny, a group goes into the store from the record instead, while the log is
// busy with it. The committer must wait for c.applying before it publishes.
func (p *Pipeline) buildRecord(cost int64) {
	c := &p.committer
	later := cost >= overlapBytes && c.decided == len(c.parts) && !slices.ContainsFunc(c.parts, isFragment)
	c.record = c.record[:0]
	for i, yielded := 0, 0; i < len(c.parts); i++ {
		pt := &c.parts[i]
		if i >= c.decided {
			p.decideInTurn(pt, i == len(c.parts)-1)
		}
		switch r := pt.Write; {
		case r.write.control() || r.verdict != nil:
		case !pt.Final:
			c.copyFragment(pt)
		case r.result == nil:
			for s := range r.slices() {
				if !s.idle {
					c.copyRest(s, pt.id, !later)
				}
			}
		}
		if len(c.record)-yielded >= breathBytes {
			yielded = len(c.record)
			runtime.Gosched()
		}
	}
	if len(c.notes) > 0 {
		var notes batch.Part
		c.record, notes = batch.BeginPart(c.record, c.notesID, 0)
		for i := range c.notes {
			op := &c.notes[i]
			if c.record = batch.AppendOp(c.record, op); !later {
				c.draft.Apply(op, c.notesID)
			}
		}
		notes.End(c.record, true)
	}
	if c.reader = (batch.Reader{}); later {
		c.applying.Go(c.applyRecord)
	}
}

func isFragment(pt part) bool { return pt.Cost < pt.Write.ticket.Cost }

// decideInTurn decides a part that had to wait its turn, or one behind it. Unless nothing but its
// terms can object to it, it then sequences all that it can.
func (p *Pipeline) decideInTurn(pt *part, last bool) {
	c, r := &p.committer, pt.Write
	if pt.settled = true; pt.inTurn() {
		// Nothing else is written to a tree between the fragments of one batch.
		if c.draft.Count(); !r.decided {
			if r.decided = true; r.write.Terms != nil {
				r.verdict = p.settle(r, pt.id)
			}
			for s := range r.slices() {
				c.draft.Update(s.tree.id(), &s.usage)
			}
		}
		if !last && c.draft.Empty() && !r.createsAny() {
			return // To take the mutex for each would have the committer wake callers, one by one.
		}
		p.judge(r) // That leaves little to do under the mutex.
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.decideLocked()
}

// copyFragment logs the next of a batch, a slice at a time.
func (c *committer) copyFragment(pt *part) {
	id, left := pt.id, pt.Cost
	for s := range pt.Write.slices() {
		if ops := (logged{s}); left > 0 && !s.idle && !s.cursor.Done(ops) {
			var body batch.Part
			c.record, body = batch.BeginPart(c.record, id, s.firstPart)
			c.record, left = s.cursor.Append(c.record, &c.reader, ops, left)
			body.End(c.record, false)
			s.firstPart, id = cmp.Or(s.firstPart, id), c.tick()
		}
	}
}

// copyRest logs what is left of a slice. All of a batch's slices commit in one record.
func (c *committer) copyRest(s *request, version uint64, apply bool) {
	var body batch.Part
	ops := logged{s}
	c.record, body = batch.BeginPart(c.record, version, s.firstPart)
	c.record, _ = s.cursor.Append(c.record, &c.reader, ops, math.MaxInt64)
	if body.End(c.record, true); !apply {
		return
	}
	if s.usage.Planned() {
		c.draft.Count()
	}
	for i := range ops.Len() {
		if op := c.reader.At(ops, i); op.Kind != batch.Skip {
			c.draft.Apply(op, version)
		}
	}
	if s.usage.Planned() {
		c.draft.Follow(s.tree.id(), &s.usage)
	}
}

func (c *committer) applyRecord() {
	var (
		decoder batch.Decoder
		copied  int64
	)
	// It cannot fail: the record has just been encoded, and has no fragments.
	_ = decoder.Decode(c.record, func(op *batch.Op, version uint64) {
		c.draft.Apply(op, version)
		if copied += op.Cost(); copied >= breathBytes {
			copied = 0
			runtime.Gosched()
		}
	})
	c.draft.Count()
}
