package usage

import (
	"math"

	"github.com/google/btree"

	"github.com/lattice-kv/lattice/internal/batch"
	"github.com/lattice-kv/lattice/internal/quota"
	"github.com/lattice-kv/lattice/internal/recent"
)

// never is later than every deadline.
const never = math.MaxInt64

// A lot is the part of a tally that stops counting at one deadline. It is negative
// for entries that were replaced before then, and so cancels an earlier lot.
type lot struct {
	deadline int64
	quota.Tally
}

// A layer is what the tables, or one arena, add to an account. The zero value is empty.
type layer struct {
	tally quota.Tally
	lots  *btree.BTreeG[lot] // nil if there are none
	first int64              // the deadline of the first of them

	// The arena's records whose keys may have entries beneath it. Those that are being
	// paid are in key order.
	owed, paying []recent.Ref
}

func (l *layer) debts() int { return len(l.owed) + len(l.paying) }

func (l *layer) due() int64 {
	if l.lots == nil {
		return never
	}
	return l.first
}

// add adds a change to a layer that leaves out what had expired by some time. It
// returns what that came to.
func (l *layer) add(c *change, time int64, nodes *btree.FreeListG[lot]) quota.Tally {
	added := c.tally
	for deadline, t := range c.lots {
		if deadline <= time {
			added = added.Minus(t)
		} else if t != (quota.Tally{}) {
			l.schedule(lot{deadline, t}, nodes)
		}
	}
	l.tally = l.tally.Plus(added)
	return added
}

// schedule notes a lot that the tally includes.
func (l *layer) schedule(n lot, nodes *btree.FreeListG[lot]) {
	if l.first = min(l.due(), n.deadline); l.lots == nil {
		l.lots = btree.NewWithFreeListG(16, func(a, b lot) bool { return a.deadline < b.deadline }, nodes)
	}
	if same, found := l.lots.ReplaceOrInsert(n); found {
		l.lots.ReplaceOrInsert(lot{n.deadline, n.Plus(same.Tally)})
	}
}

func (l *layer) expire(now int64) {
	for l.due() <= now {
		passed, _ := l.lots.DeleteMin()
		next, more := l.lots.Min()
		if l.tally, l.first = l.tally.Minus(passed.Tally), next.deadline; !more {
			l.lots = nil
		}
	}
}

// A change is entries that have come or gone, as of some time.
type change struct {
	now   int64
	tally quota.Tally
	lots  map[int64]quota.Tally
}

// TallyOf returns what an entry adds at some time or, with a sign of -1, takes away.
func TallyOf(f batch.Footprint, sign, now int64) quota.Tally {
	if !f.Live(now) {
		return quota.Tally{}
	}
	return quota.Tally{Keys: sign, Bytes: sign * int64(f.Bytes)}
}

func (c *change) count(f batch.Footprint, sign int64) {
	t := TallyOf(f, sign, c.now)
	if c.tally = c.tally.Plus(t); f.Deadline > c.now {
		if c.lots == nil {
			c.lots = make(map[int64]quota.Tally)
		}
		c.lots[f.Deadline] = c.lots[f.Deadline].Plus(t)
	}
}
