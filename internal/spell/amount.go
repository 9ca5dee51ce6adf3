package spell

import (
	"errors"
	"fmt"
	"math/big"
	"regexp"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/lattice-kv/lattice"
)

// Humanize supplies the units, but not the arithmetic: its parser truncates 1.1KiB,
// and reads 1,5GB as 15 GB.

const unlimited = "unlimited"

var amountSyntax = regexp.MustCompile(`^((?:\d+|[1-9]\d{0,2}(?:,\d{3})+)(?:\.\d+)?|\.\d+) *([A-Za-z]*)$`)

// inBytes reports whether a dimension's amounts are sizes, rather than counts.
func inBytes(d lattice.Dimension) bool {
	return d == lattice.DimensionBytes || d == lattice.DimensionMemory || d == lattice.DimensionBytesPerSecond
}

// ParseCount reads one such as 500, 1,000 or 10k.
func ParseCount(text string) (int64, error) { return parseAmount(text, false, "") }

// ParseSize reads one such as 4096, 1.5GB or 10GiB.
func ParseSize(text string) (int64, error) { return parseAmount(text, true, "") }

// ParseLimit reads a count or a size, as the dimension needs, or "unlimited".
func ParseLimit(d lattice.Dimension, text string) (int64, error) {
	text = strings.TrimSpace(text)
	if strings.EqualFold(text, unlimited) {
		return lattice.Unlimited, nil
	}
	if strings.HasPrefix(text, "-") {
		return 0, errors.New("a limit cannot be negative; for none, write unlimited")
	}
	return parseAmount(text, inBytes(d), ", or unlimited")
}

func parseAmount(text string, size bool, orElse string) (int64, error) {
	want, of := "a count such as 500, 1,000 or 10k", ""
	if size {
		want, of = "a size such as 4096, 1.5GB or 10GiB", " of bytes"
	}
	malformed := errors.New("write " + want + orElse)
	parts := amountSyntax.FindStringSubmatch(strings.TrimSpace(text))
	if parts == nil {
		return 0, malformed
	}
	number, suffix := strings.ReplaceAll(parts[1], ",", ""), strings.ToLower(parts[2])
	unit, err := humanize.ParseBytes("1" + suffix)
	// To some, 1.000 is a thousand.
	if err != nil || !size && strings.ContainsAny(suffix, "bi") || unit == 1 && strings.Contains(number, ".") {
		return 0, malformed
	}
	switch n := times(number, int64(unit)); {
	case !n.IsInt():
		return 0, fmt.Errorf("that is not a whole number%s", of)
	case !n.Num().IsInt64():
		return 0, fmt.Errorf("that is too large; %w", malformed)
	default:
		return n.Num().Int64(), nil
	}
}

// times returns the exact product of a unit and a number, which must be in decimal.
func times(number string, unit int64) *big.Rat {
	n, _ := new(big.Rat).SetString(number)
	return n.Mul(n, big.NewRat(unit, 1))
}

// Limit writes one.
func Limit(d lattice.Dimension, n int64) string {
	switch {
	case n == lattice.Unlimited:
		return unlimited
	case !inBytes(d):
		return humanize.Comma(n)
	}
	return Size(n)
}

// Size writes one, in the largest unit that keeps it short.
func Size(n int64) string {
	for _, short := range []string{humanize.BytesN(uint64(n), 4), humanize.IBytesN(uint64(n), 4)} {
		if back, err := ParseSize(short); err == nil && back == n {
			return trimZeros(short)
		}
	}
	return humanize.Comma(n) + " B"
}

// Used writes a usage. A large size is rounded, in the same kind of unit as
// its limit, and marked with a tilde.
func Used(d lattice.Dimension, n, limit int64) string {
	exact := Limit(d, n)
	switch {
	case !inBytes(d) || n == limit:
		return exact
	case n < 100_000:
		return humanize.Comma(n) + " B"
	case strings.HasSuffix(Limit(d, limit), "iB"):
		return "~" + humanize.IBytesN(uint64(n), 3)
	}
	return "~" + humanize.BytesN(uint64(n), 3)
}

// trimZeros turns "1.500 GB" into "1.5 GB".
func trimZeros(size string) string {
	number, unit, _ := strings.Cut(size, " ")
	if strings.Contains(number, ".") {
		number = strings.TrimSuffix(strings.TrimRight(number, "0"), ".")
	}
	return number + " " + unit
}
