package commit

import (
	"math"
	"runtime"
	"slices"

	"github.com/lattice-kv/lattice/internal/batch"
)

// breathBytes is how much the committer copies before it lets others run, so that
// on few cores a large group does not hold up every refusal and read.
const breathBytes = 256 << 10

// buildRecord copies the group's batches from their callers into the log record and,
// unseen as yet, into the store. The notes follow as a batch of their own.
//
// A large group goes into the store from the record instead, while the log is
// busy with it. The committer must wait for c.applying before it publishes.
func (p *Pipeline) buildRecord(cost int64) {
	c := &p.committer
	later := cost >= breathBytes/2 && c.decided == len(c.parts) && !slices.ContainsFunc(c.parts, isFragment)
	c.record = c.record[:0]
	for i, yielded := 0, 0; i < len(c.parts); i++ {
		pt := &c.parts[i]
		if i == c.decided {
			p.decidePlanned(pt)
		}
		if r := pt.Write; !r.write.control() && (!pt.Final || r.result == nil) {
			c.copyPart(pt, !later)
		}
		if len(c.record)-yielded >= breathBytes {
			yielded = len(c.record)
			runtime.Gosched()
		}
	}
	if len(c.notes) > 0 {
		var notes batch.Part
		c.record, notes = batch.BeginPart(c.record, c.notesID, 0)
		for _, op := range c.notes {
			if c.record = batch.AppendOp(c.record, op); !later {
				c.draft.Apply(op, c.notesID)
			}
		}
		notes.End(c.record, true)
	}
	if later {
		c.applying.Go(c.applyRecord)
	}
}

func isFragment(pt part) bool { return pt.Cost < pt.Write.write.Cost }

// decidePlanned sequences a planned part, and those that follow up to the next.
func (p *Pipeline) decidePlanned(pt *part) {
	c, r := &p.committer, pt.Write
	// Nothing else is written to a tree between the fragments of one batch.
	if c.draft.Count(); r.firstPart == 0 {
		c.draft.Update(r.tree.id(), &r.usage)
	}
	v := p.judge(r)
	p.mu.Lock()
	defer p.mu.Unlock()
	if pt.Final {
		p.sequenceLocked(pt, v)
	}
	c.decided++
	p.decideLocked()
}

func (c *committer) copyPart(pt *part, apply bool) {
	r := pt.Write
	record, body := batch.BeginPart(c.record, pt.id, r.firstPart)
	if pt.Final {
		record = r.cursor.Append(record, r, math.MaxInt64)
	} else if record = r.cursor.Append(record, r, pt.Cost); r.firstPart == 0 {
		r.firstPart = pt.id
	}
	body.End(record, pt.Final)
	if c.record = record; !pt.Final || !apply {
		return
	}
	for i := range r.Len() {
		c.draft.Apply(r.At(i), pt.id)
	}
	if pt.planned() {
		c.draft.Follow(r.tree.id(), &r.usage)
	}
}

func (c *committer) applyRecord() {
	var (
		decoder batch.Decoder
		copied  int64
	)
	// It cannot fail: the record has just been encoded, and has no fragments.
	_ = decoder.Decode(c.record, func(op batch.Op, version uint64) {
		c.draft.Apply(op, version)
		if copied += op.Cost(); copied >= breathBytes {
			copied = 0
			runtime.Gosched()
		}
	})
	c.draft.Count()
}
