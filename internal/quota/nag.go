package quota

import "time"

// A caller who tries again at once never blocks, so its refusals can take a whole core
// from those whose writes fit. Past one for each nagInterval, they are drawn out.
const (
	nagInterval = time.Millisecond
	nagBurst    = 100 * nagInterval
	// NagDelay is by how much.
	NagDelay = 5 * time.Millisecond
)

// Nagging is how often somebody has been refused lately. The zero value is never.
type Nagging struct{ until time.Duration }

// Refused counts a refusal, and reports whether there have been too many.
func (n *Nagging) Refused(now time.Duration) bool {
	if n.until-now >= nagBurst {
		return true
	}
	n.until = max(n.until, now) + nagInterval
	return false
}
