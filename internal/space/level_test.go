package space

import (
	"testing"

	"github.com/lattice-kv/lattice/internal/saturation"
)

func TestLevelsAreLeftFurtherOutThanTheyAreEntered(t *testing.T) {
	const reserve = 1000
	var level Level
	for _, step := range []struct {
		free, pending int64
		want          saturation.State
	}{
		{2001, 0, saturation.Healthy},
		{2001, 1, saturation.Throttled},
		{1001, 0, saturation.Throttled},
		{1000, 0, saturation.Saturated},
		{1250, 0, saturation.Saturated},
		{1251, 0, saturation.Throttled},
		{2250, 0, saturation.Throttled},
		{2251, 0, saturation.Healthy},
		{0, 0, saturation.Saturated},
	} {
		if level = (Reading{step.free, reserve}).Judge(step.pending, level); level.State != step.want {
			t.Fatalf("%d free and %d pending: %v, want %v", step.free, step.pending, level.State, step.want)
		}
	}
	if level = (Reading{}).Judge(1<<40, level); level != (Level{}) {
		t.Errorf("a disk that does not say: %+v", level)
	}
}

func TestBallastGrowsWithTheStoreAndNeverHidesAFullDisk(t *testing.T) {
	const mib = 1 << 20
	for _, c := range []struct {
		free, store, want int64
		state             saturation.State
	}{
		{1 << 40, 0, minBallast, saturation.Healthy},
		{1 << 40, 3 * mib, 16 * mib, saturation.Healthy},
		{1 << 40, 1 << 40, 128 * mib, saturation.Healthy}, // Giving it up must not clear the reserve.
		{100 * mib, 1 << 40, minBallast, saturation.Saturated},
		{mib, 1 << 40, 0, saturation.Saturated},
	} {
		if got := (Reading{c.free, 256 * mib}).ballastFor(c.store, Level{State: c.state}); got != c.want {
			t.Errorf("%+v: %d", c, got)
		}
	}
}
