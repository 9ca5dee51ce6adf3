package feed

import (
	"cmp"
	"slices"
	"sort"
	"time"

	"github.com/lattice-kv/lattice/internal/batch"
	"github.com/lattice-kv/lattice/wal"
)

// A Holder is a cursor, as one who may hold things up.
type Holder struct {
	Name string
	// Lag is the time from its place to its tree's last batch.
	Lag time.Duration
	// Behind says that it has batches to read, and Lost that the log no longer
	// has them. Fresh says that it has been heard from lately.
	Behind, Lost, Fresh bool
}

// Holders returns a tree's cursors, the furthest behind first.
func (b *Book) Holders(tree batch.TreeID, freshness, now time.Duration) (holders []Holder) {
	f := b.feeds[tree]
	if f == nil {
		return nil
	}
	for name, p := range f.durable.places {
		h := Holder{Name: name, Behind: p.From != 0, Lost: p.From != 0 && p.From < b.oldest}
		if h.Behind && !h.Lost {
			h.Lag = max(f.headAt-b.timeline.at(p.From), 0)
		}
		at, reported := f.reportedAt[name]
		h.Fresh = freshness == 0 || reported && now-at <= freshness
		holders = append(holders, h)
	}
	slices.SortFunc(holders, func(a, b Holder) int { return cmp.Or(cmp.Compare(b.Lag, a.Lag), cmp.Compare(a.Name, b.Name)) })
	return holders
}

// Floor returns the position before which the log may be trimmed. Replay needs it
// from keep, and cursors may hold it back as far as limit.
func (b *Book) Floor(keep, limit wal.Position) wal.Position {
	for _, f := range b.feeds {
		for _, p := range f.durable.places {
			if p.From >= limit {
				keep = min(keep, p.From)
			}
		}
	}
	return keep
}

// Trimmed notes the oldest record that the log has.
func (b *Book) Trimmed(oldest wal.Position) {
	b.oldest = oldest
	b.timeline = slices.Delete(b.timeline, 0, max(b.timeline.after(oldest)-1, 0))
}

// Mark notes that the record at a position has yet to be sequenced.
func (b *Book) Mark(next wal.Position, now time.Duration) {
	t := b.timeline
	if n := len(t); n > 0 && t[n-1].next == next {
		t = t[:n-1]
	} else if n == maxMarks {
		for i := range n / 2 {
			t[i] = t[2*i]
		}
		t = t[:n/2]
	}
	t = append(t, mark{next, now})
	b.timeline = t
}

// A timeline dates the log's records by the monotonic clock, so that a step of
// the wall clock is not lag. Those from before Open are dated at Open.
type timeline []mark

type mark struct {
	next wal.Position
	at   time.Duration
}

const maxMarks = 8192

// after returns the index of the first mark made after a record was sequenced.
func (t timeline) after(p wal.Position) int {
	return sort.Search(len(t), func(i int) bool { return t[i].next > p })
}

func (t timeline) at(p wal.Position) time.Duration {
	if i := t.after(p); i > 0 {
		return t[i-1].at
	}
	return 0
}
