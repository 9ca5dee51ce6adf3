package commit

import (
	"cmp"
	"slices"
	"time"

	"github.com/lattice-kv/lattice/internal/feed"
)

// materialiserName stands among cursors' names for the store's own consumer.
const materialiserName = ""

// laggardsLocked returns a tree's fresh consumers that are behind, the furthest first.
func (p *Pipeline) laggardsLocked(t *tree, now time.Duration) []feed.Holder {
	holders := p.feeds.Holders(t.id(), t.policy.ConsumerFreshness, now)
	holders = slices.DeleteFunc(holders, func(h feed.Holder) bool { return !h.Fresh || h.Lag == 0 })
	// A materialiser that is slow is the fault of those who gave it the work. One
	// that has stopped is every tree's concern.
	_, over := p.queue.Share(&t.lane)
	if lag := p.materialiser.lag(over, now); lag > 0 {
		holders = append(holders, feed.Holder{Name: materialiserName, Lag: lag, Behind: true, Fresh: true})
		slices.SortStableFunc(holders, func(a, b feed.Holder) int { return cmp.Compare(b.Lag, a.Lag) })
	}
	return holders
}

// warnLocked adds a tree's warning. That the materialiser has stopped is said
// once, for the unnamed tree, and not again for each tree that shares its fate.
func (p *Pipeline) warnLocked(warnings []warning, t *tree, laggards []feed.Holder) []warning {
	unnamed := &p.trees.unnamed
	if t != unnamed && t.lag == unnamed.lag && t.policy == unnamed.policy {
		return warnings
	}
	w := warning{tree: t.name, lag: t.lag}
	for _, h := range laggards[:min(len(laggards), 3)] {
		w.holders = append(w.holders, cmp.Or(h.Name, "(the materialiser)"))
	}
	return append(warnings, w)
}
