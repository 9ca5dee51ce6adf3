package commit

import (
	"time"

	"github.com/cespare/xxhash/v2"
)

// marks spares the tables a lookup for ids that rise with time, as a client's do. It knows the
// greatest that may have left the active arena, for each of some classes of trees' names. It is
// guarded by the pipeline's mutex.
type marks struct {
	// Until then the tables may have ids from before Open.
	blindUntil time.Duration
	classes    [256]mark
}

type mark struct {
	arena       uint64
	in, earlier string // the greatest in that arena, and in those before
}

func (m *marks) of(tree string, arena uint64) *mark {
	k := &m.classes[xxhash.Sum64String(tree)%uint64(len(m.classes))]
	if k.arena != arena {
		*k = mark{arena: arena, earlier: max(k.in, k.earlier)}
	}
	return k
}

func (m *marks) add(tree, id string, active uint64) {
	k := m.of(tree, active)
	k.in = max(k.in, id)
}

// above reports whether an id, if it is stored at all, is in the active arena or a later one.
func (m *marks) above(tree, id string, active uint64, now time.Duration) bool {
	return now >= m.blindUntil && id > m.of(tree, active).earlier
}
