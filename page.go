package lattice

import (
	"cmp"
	"context"
	"fmt"

	"github.com/lattice-kv/lattice/internal/store"
)

// PageBytes is the most that the keys and values of a [Page] come to, unless it has only
// one entry.
const PageBytes = 1 << 20

// A Page is the first entries of a range.
type Page struct {
	Entries []Entry
	// More says that the range has more entries, and Rest is then the range of those.
	More bool
	Rest Range
}

// Page returns the first entries of a range, as Scan would yield them: size at most, and
// no more than [PageEntries] or [PageBytes]. A size of zero is PageEntries. It counts as one op.
//
// It keeps nothing between calls, so it may be repeated. In a [Snapshot] the same call always
// gives the same page, and the pages of a range make up one scan. Otherwise each page is as of
// its own moment.
func (t *reader) Page(ctx context.Context, r Range, size int) (Page, error) {
	if size < 0 {
		return Page{}, fmt.Errorf("%w: a page's size cannot be negative, as %d is", ErrInvalid, size)
	}
	size = min(cmp.Or(size, PageEntries), PageEntries)
	var (
		p     Page
		bytes int
	)
	// The entry that shows there to be more is free.
	err := t.each(ctx, r, size+1, func(stored *store.Entry) bool {
		e := t.entry(stored)
		bytes += len(e.Key) + len(e.Value)
		if n := len(p.Entries); n == size || n > 0 && bytes > PageBytes {
			p.More, p.Rest = true, r.split(p.Entries[n-1].Key, e.Key)
			return false
		}
		p.Entries = append(p.Entries, e)
		return true
	})
	if err != nil {
		return Page{}, err
	}
	return p, nil
}

// split returns what is left of a range between two keys that follow one another in it.
// A key is never too long for a bound, as the least string after one may be.
func (r Range) split(last, next string) Range {
	if r.Reverse {
		r.To = last
	} else {
		r.From = next
	}
	return r
}
