package feed

import (
	"cmp"
	"slices"
	"time"

	"github.com/lattice-kv/lattice/internal/batch"
	"github.com/lattice-kv/lattice/wal"
)

// A Holder is a cursor, as one who may hold things up.
type Holder struct {
	Name string
	// Lag is the time from its first unread batch to its tree's last batch.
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
		h := Holder{Name: name, Behind: p.From != 0, Lost: p.From == Lost || p.From != 0 && p.From < b.oldest}
		if h.Behind && !h.Lost {
			h.Lag = f.timeline.lag(p.After)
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
func (b *Book) Trimmed(oldest wal.Position) { b.oldest = oldest }
