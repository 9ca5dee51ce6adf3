package lattice

import (
	"cmp"
	"fmt"
	"time"

	"github.com/lattice-kv/lattice/crdt"
)

// An Entry is a key and its value.
type Entry struct {
	Key   string
	Value []byte
	// TTL is how long the entry lasts. In a write, zero leaves that to the [TTL] option and
	// then to the tree's default, and [Forever] means that it never expires. From a read it is
	// the time that is left, or zero if it never expires.
	TTL time.Duration
	// Type is zero unless the entry is a CRDT, and Value its encoded [crdt.State]. To write
	// such an entry is to replace what the key holds with a new replica of that state.
	Type crdt.Type
	// Version is set by reads, and ignored by writes.
	Version Version
}

// A Version identifies the batch that last wrote a key. In one store each batch
// has a greater Version than those before it, whatever the wall clock does. An entry
// that [Tree.Merge] copies keeps its Version.
type Version struct {
	// Clock is close to the time of the write, in nanoseconds since 1970.
	Clock uint64
	// Origin identifies the store that made the write.
	Origin uint64
}

// IsZero reports whether v is the zero Version, which no write has.
func (v Version) IsZero() bool { return v == Version{} }

// Compare returns -1, 0 or +1 as v is older than, the same as or newer than w.
func (v Version) Compare(w Version) int {
	return cmp.Or(cmp.Compare(v.Clock, w.Clock), cmp.Compare(v.Origin, w.Origin))
}

func (v Version) String() string { return fmt.Sprintf("%016x-%016x", v.Clock, v.Origin) }

// A Range is the keys that begin with Prefix and lie in [From, To). An empty To
// is no bound, so the zero Range is every key.
type Range struct {
	Prefix, From, To string
	// Reverse makes a scan run from the greatest key down.
	Reverse bool
}

// bounds returns the range as [from, to), where an empty to is no bound, and
// whether any key can lie in it.
func (r Range) bounds() (from, to string, ok bool) {
	from, to = max(r.From, r.Prefix), r.To
	if end := prefixEnd(r.Prefix); end != "" && (to == "" || end < to) {
		to = end
	}
	return from, to, to == "" || from < to
}

// prefixEnd returns the least key above all those with a prefix, or "" if there is none.
func prefixEnd(prefix string) string {
	for i := len(prefix) - 1; i >= 0; i-- {
		if prefix[i] != 0xff {
			return prefix[:i] + string([]byte{prefix[i] + 1})
		}
	}
	return ""
}
