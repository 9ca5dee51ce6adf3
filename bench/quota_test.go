package main

import (
	"slices"
	"testing"
)

func quotaConfig(t *testing.T, args ...string) config {
	t.Helper()
	cfg, err := parseFlags(append([]string{"-work", "quota"}, args...))
	must(t, err)
	return cfg
}

func TestQuotaRowsShareProbesAndSidesTakeTurns(t *testing.T) {
	var got []setup
	for _, c := range plan(quotaConfig(t, "-rows", "cap-new-set,ttl-cap-set", "-rounds", "2")) {
		got = append(got, c[0].Setup)
	}
	if want := slices.Repeat([]setup{cappedTree, plain, cappedTTL}, 2); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestQuotaVerdicts(t *testing.T) {
	held := quotaConfig(t, "-rows", "held-1").quotaRows[0]
	var results probeResults
	in := func(engine string) job { return job{Task: taskHeld, Engine: engine, Setup: plain} }
	add := func(engine string, rounds ...float64) {
		for _, v := range rounds {
			results.add(in(engine), figure{heldAloneRate, v, nil})
		}
	}
	want := func(cells ...string) {
		t.Helper()
		if got := results.cells(held)[2:7]; !slices.Equal(got, cells) {
			t.Errorf("got %q, want %q", got, cells)
		}
	}
	add(latticeName, 900, 100, 300)
	want("300", "", "", "2x", "")
	add(pebbleDefaultName, 100)
	want("300", "pebble-default: 100", "3.00x", "2x", "met")
	add(pebbleTunedName, 200)
	want("300", "pebble-default: 100, pebble-tuned: 200", "1.50x", "2x", "**missed**")
	results.fail(in(latticeName))
	want("300", "pebble-default: 100, pebble-tuned: 200", "1.50x", "2x", "**failed**")
}

func TestCappedStoresKeepAnExactCount(t *testing.T) {
	const keys = 2 * setCallers
	for _, name := range []string{latticeName, pebbleTunedName} {
		t.Run(name, func(t *testing.T) {
			e, g := openForTest(t, name), generator{shape: smallEntries}
			for i := range int64(keys) {
				must(t, g.set(e, i))
			}
			store, err := capAt(e, keys)
			must(t, err)
			must(t, store.Set(g.key(0), g.value(1))) // an overwrite fits
			must(t, store.Delete("absent"))          // and this makes no room
			must(t, checkAtCap(e, store, keys))

			_, err = workload{setCallers, blink, replaceOldest(store, 0, keys, setCallers)}.run(smallEntries)
			must(t, err)
			must(t, checkAtCap(e, store, keys))
			if checkAtCap(e, store, keys+1) == nil {
				t.Error("a wrong count passed")
			}
		})
	}
}

func TestWrongUsageFails(t *testing.T) {
	e, g := openForTest(t, latticeName).(*latticeEngine), generator{shape: smallEntries}
	must(t, g.set(e, 0))
	for keys := range int64(3) {
		if _, err := checkUsage(e.tree, keys); (err == nil) != (keys == 1) {
			t.Errorf("one key taken for %d: %v", keys, err)
		}
	}
}
