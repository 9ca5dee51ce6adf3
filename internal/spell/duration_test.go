package spell

import (
	"testing"
	"time"

	"github.com/lattice-kv/lattice"
)

func TestTTLsAreExactOrRefused(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"90m": 90 * time.Minute, "7d": 7 * day, "2w": 14 * day, "1.5d": 36 * time.Hour, "1d 12h": 36 * time.Hour,
		"1m1.5s": 61500 * time.Millisecond, "1500us": 1500 * time.Microsecond, "5µs": 5 * time.Microsecond, "never": lattice.Forever,
	} {
		for _, text := range []string{text, TTL(want)} {
			if got, err := ParseTTL(text); got != want || err != nil {
				t.Errorf("%s: got %v, %v", text, got, err)
			}
		}
	}
	for _, text := range []string{"", "0", "0s", "60", "-5m", "1h30", "1M", "1mo", "1y", "d", "0.5ns", "106752d", "106751d24h"} {
		if got, err := ParseTTL(text); err == nil {
			t.Errorf("%s: got %v", text, got)
		}
	}
}
