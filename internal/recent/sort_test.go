package recent

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/lattice-kv/lattice/internal/batch"
)

func TestSortOfKeysThatAreNearlyInOrder(t *testing.T) {
	const n = 4 * siftItems
	for seed := range uint64(40) {
		rng, a, newest := rand.New(rand.NewPCG(seed, 0)), New(n), map[string]ref{}
		strays, repeats := []int{0, 3, n / 50, n / 2}[seed%4], seed%8 >= 4
		for i := range n {
			k := 2 * i
			if rng.IntN(n) < strays {
				if k = rng.IntN(2 * n); !repeats {
					k |= 1
				}
			}
			key := fmt.Sprintf("%05d", k)
			a.Apply(&batch.Op{Kind: batch.Set, Tree: tree, Key: key}, 1)
			newest[key] = last(a.refs)
		}
		var want []ref
		for _, key := range slices.Sorted(maps.Keys(newest)) {
			want = append(want, newest[key])
		}
		if !slices.Equal(sortRefs(a.heap.pages(), a.refs), want) {
			t.Errorf("seed %d: the order is wrong", seed)
		}
		if _, _, ok := sift(a.heap.pages(), a.refs); ok != (strays < n/2) {
			t.Errorf("seed %d: with %d strays, sift reports %t", seed, strays, ok)
		}
	}
}
