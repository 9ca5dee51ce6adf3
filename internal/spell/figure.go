package spell

import (
	"math"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
)

// Rounded returns the nearest whole number, with commas.
func Rounded(n float64) string { return humanize.Comma(int64(math.Round(n))) }

// Counted returns a number with its noun, as in "1 tree" or "1,024 entries".
func Counted[N int | int32 | int64](n N, noun string) string {
	return humanize.Comma(int64(n)) + " " + english.PluralWord(int(min(n, 2)), noun, "")
}

// RoundedSize returns a rounded number of bytes.
func RoundedSize(bytes int64) string { return humanize.IBytes(uint64(max(bytes, 0))) }
