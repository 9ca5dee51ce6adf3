// Package spell reads and writes durations, sizes and counts as people type them. What it reads
// is exact or refused, and it can read whatever it writes. Its errors do not repeat the text.
package spell

import (
	"errors"
	"fmt"
	"math/big"
	"regexp"
	"strings"
	"time"

	"github.com/lattice-kv/lattice"
)

// TTLExamples shows what ParseTTL reads.
const TTLExamples = "90m, 7d, 1d12h or never"

const (
	never = "never"
	day   = 24 * time.Hour
)

var (
	durationTerm  = regexp.MustCompile(`^(\d+(?:\.\d+)?|\.\d+) *([a-zµ]+) *`)
	durationUnits = map[string]time.Duration{
		"w": 7 * day, "d": day, "h": time.Hour, "m": time.Minute, "s": time.Second,
		"ms": time.Millisecond, "us": time.Microsecond, "µs": time.Microsecond, "ns": time.Nanosecond,
	}
)

// ParseDuration reads what time.ParseDuration does, and also days and weeks. It refuses zero,
// which some take for "at once" and others for "never".
func ParseDuration(text string) (time.Duration, error) {
	return parseDuration(text, "250ms, 30s or 1h30m")
}

// ParseTTL reads a duration, or "never" as lattice.Forever.
func ParseTTL(text string) (time.Duration, error) {
	if strings.EqualFold(text, never) {
		return lattice.Forever, nil
	}
	return parseDuration(text, TTLExamples)
}

func parseDuration(text, examples string) (time.Duration, error) {
	total, rest := new(big.Rat), strings.TrimSpace(text)
	for term := durationTerm.FindStringSubmatch(rest); term != nil && durationUnits[term[2]] != 0; term = durationTerm.FindStringSubmatch(rest) {
		total.Add(total, times(term[1], int64(durationUnits[term[2]])))
		rest = rest[len(term[0]):]
	}
	switch {
	case rest != "" || total.Sign() == 0:
		return 0, errors.New("write a time above zero with its unit (s, m, h, d or w), such as " + examples)
	case !total.IsInt():
		return 0, errors.New("that is not a whole number of nanoseconds")
	case !total.Num().IsInt64():
		return 0, errors.New("that is over 292 years; write a time such as " + examples)
	}
	return time.Duration(total.Num().Int64()), nil
}

// Duration writes one that is above zero.
func Duration(d time.Duration) string {
	text := ""
	for _, name := range []string{"d", "h", "m"} {
		if unit := durationUnits[name]; d >= unit {
			text += fmt.Sprintf("%d%s", d/unit, name)
			d %= unit
		}
	}
	if d > 0 {
		text += d.String()
	}
	return text
}

// TTL writes one. Zero is "never".
func TTL(ttl time.Duration) string {
	if ttl == 0 || ttl == lattice.Forever {
		return never
	}
	return Duration(ttl)
}
