package backup

import (
	"slices"
	"sort"

	"github.com/lattice-kv/lattice/internal/batch"
)

// A numbering gives a backup's trees ids from 1, in the order of those that they had. So a
// tenant's says nothing of the trees that were made between its own.
type numbering []stretch

// A stretch is consecutive ids, which one scan covers.
type stretch struct {
	first, last batch.TreeID
	shift       batch.TreeID // what each loses
}

func number(ids []batch.TreeID) (n numbering) {
	slices.Sort(ids)
	for i, id := range ids {
		if i > 0 && id == ids[i-1]+1 {
			n[len(n)-1].last = id
		} else {
			n = append(n, stretch{id, id, id - batch.TreeID(i+1)})
		}
	}
	return n
}

func (n numbering) of(id batch.TreeID) batch.TreeID {
	return id - n[sort.Search(len(n), func(i int) bool { return n[i].last >= id })].shift
}
