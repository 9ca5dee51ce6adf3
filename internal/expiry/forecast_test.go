package expiry

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestAForecastIsNeverEarlySeldomLateAndShort(t *testing.T) {
	const now, entries = 3 * year, 10_000
	rng := rand.New(rand.NewPCG(1, 1))
	var all Forecast
	for range entries {
		ttl := 1 + rng.Int64N(1<<rng.IntN(56))
		if late := Forecast(nil).Add(now+ttl, 1, now)[0].By - now - ttl; late < 0 || late > max(ttl/8, 11*second/10) {
			t.Fatalf("a TTL of %d is forecast %d late", ttl, late)
		}
		all = all.Add(now+ttl, 1, now)
	}
	if len(all) > 256 || all.Due(now) != 0 || all.Due(math.MaxInt64) != entries {
		t.Errorf("%d lots hold %d bytes, of which %d are due", len(all), all.bytes(), all.Due(now))
	}
}

func TestFoldingJoinsWhatIsDueInACopy(t *testing.T) {
	f := Forecast{{10, 1}, {20, 2}, {30, 4}}
	for now, want := range map[int64]Forecast{9: slices.Clone(f), 20: {{20, 3}, {30, 4}}, 99: {{30, 7}}} {
		got := f.Folded(now)
		if !slices.Equal(got, want) {
			t.Errorf("at %d: %v, want %v", now, got, want)
		}
		if clear(got); f.bytes() != 7 {
			t.Fatalf("at %d it was not a copy", now)
		}
	}
}

func TestWorthSweeping(t *testing.T) {
	for name, c := range map[string]struct {
		due, later, size int64
		short, want      bool
	}{
		"nothing is due":                   {0, 100, 0, true, false},
		"a quarter":                        {25, 75, 100, false, true},
		"under a quarter":                  {24, 76, 100, false, false},
		"little beside what lasts":         {24, 0, 100, false, false},
		"little of a compressed tree":      {30, 170, 100, false, false},
		"half, beside much that is gone":   {50, 1e6, 100, false, true},
		"a thirty-second, on a short disk": {1, 31, 32, true, true},
		"less, on a short disk":            {1, 32, 33, true, false},
	} {
		if got := (Forecast{{10, c.due}, {11, c.later}}).WorthSweeping(c.size, c.short, 10); got != c.want {
			t.Errorf("%s: %v", name, got)
		}
	}
}
