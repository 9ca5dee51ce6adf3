package spell

import (
	"testing"

	"github.com/lattice-kv/lattice"
)

func TestLimitsAreExactOrRefused(t *testing.T) {
	const keys, bytes = lattice.DimensionKeys, lattice.DimensionBytes
	for d, cases := range map[lattice.Dimension]map[string]int64{
		keys:  {"0": 0, "010": 10, "1,000": 1000, "10k": 10_000, "1.5M": 1_500_000, "Unlimited": lattice.Unlimited, "9007199254740993": 1<<53 + 1},
		bytes: {"10GiB": 10 << 30, "10 GB": 10e9, "1,024kib": 1 << 20, "4.35MB": 4_350_000, ".5KiB": 512, "7EiB": 7 << 60, "1234567B": 1234567},
	} {
		for text, want := range cases {
			if got, err := ParseLimit(d, text); got != want || err != nil {
				t.Errorf("%v=%s: got %d, %v", d, text, got, err)
			}
			if got, err := ParseLimit(d, Limit(d, want)); got != want || err != nil {
				t.Errorf("%d is printed as %s, which reads as %d, %v", want, Limit(d, want), got, err)
			}
		}
	}
	for d, texts := range map[lattice.Dimension][]string{
		keys:  {"", "-1", "1.5", "1.000", "1,00", "1e3", "0x10", "1B", "1Ki", "10GiB", "1.0001k", "9223372036854775808", "1 000"},
		bytes: {"1,5GB", "0,500GB", "1.1KiB", "8EiB", "16EiB", "1ZB", "GB", "1.2.3MB", "10GB GB"},
	} {
		for _, text := range texts {
			if got, err := ParseLimit(d, text); err == nil {
				t.Errorf("%v=%s: got %d", d, text, got)
			}
		}
	}
}
