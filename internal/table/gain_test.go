package table

import (
	"slices"
	"testing"
)

// values is a table of the keys in [from, to), at 100 bytes each.
func values(from, to int) *profile {
	return &profile{first: key(from), last: key(to - 1), newest: 1, bytes: 100 * int64(to-from), entries: int64(to - from)}
}

// deletes is a newer table that deletes some of those keys.
func deletes(from, to int, n int64) *profile {
	return &profile{first: key(from), last: key(to - 1), newest: 2, bytes: 10 * n, entries: n, deletes: n}
}

func deletedRange(from, to int) *profile {
	t := deletes(from, to, 1)
	t.covered = 100 * int64(to-from)
	return t
}

func TestDeletesAreSunkWhenTheyFreeAnEighthOfWhatIsRewritten(t *testing.T) {
	last := []*profile{values(0, 1000), values(1000, 2000), values(2000, 20_000)}
	unknown := values(1000, 2000)
	unknown.entries = 0
	for name, c := range map[string]struct {
		tables layout
		short  bool
		want   int
	}{
		"no deletes":                     {layout{{values(0, 10)}, nil, last}, true, 0},
		"a few":                          {layout{{deletes(0, 20_000, 10)}, nil, last}, false, 0},
		"a few, on a short disk":         {layout{{deletes(0, 20_000, 10)}, nil, last}, true, 1},
		"a tenth of everything":          {layout{{deletes(0, 20_000, 2000)}, nil, last}, false, 0},
		"an eighth of everything":        {layout{{deletes(0, 20_000, 2500)}, nil, last}, false, 1},
		"much of one small table":        {layout{{deletes(0, 500, 200)}, nil, last}, false, 1},
		"as many in a large one":         {layout{{deletes(2000, 2500, 200)}, nil, last}, false, 0},
		"a small range":                  {layout{{deletedRange(3000, 3100)}, nil, last}, false, 0},
		"a large range":                  {layout{{deletedRange(3000, 9000)}, nil, last}, false, 1},
		"enough only side by side":       {layout{nil, {deletes(0, 500, 70), deletes(500, 1000, 70)}, last}, false, 2},
		"enough only when stacked":       {layout{{deletes(0, 1000, 70)}, {deletes(0, 1000, 70)}, last}, false, 2},
		"values in the first level":      {layout{{values(0, 1000), deletes(0, 1000, 200)}, nil, nil}, false, 1},
		"a wide table is in the way":     {layout{{deletes(0, 1000, 500)}, {{first: key(0), last: key(9000), bytes: 200, entries: 2}}, last}, false, 0},
		"deletes of nothing":             {layout{nil, {deletes(0, 1000, 500)}, nil}, false, 1},
		"deletes in the last level":      {layout{nil, nil, {deletes(0, 1000, 500)}}, true, 0},
		"what lies beneath is not known": {layout{{deletes(0, 2000, 200)}, nil, {last[0], unknown}}, false, 0},
	} {
		if got := len(c.tables.worthSinking(c.short)); got != c.want {
			t.Errorf("%s: %d tables are worth sinking, want %d", name, got, c.want)
		}
		if c.tables.complete() == slices.Contains(c.tables[2], unknown) {
			t.Errorf("%s: complete = %v", name, c.tables.complete())
		}
	}
}
