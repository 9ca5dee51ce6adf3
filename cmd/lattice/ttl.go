package main

import (
	"errors"
	"fmt"
	"math/big"
	"regexp"
	"strings"
	"time"

	"github.com/lattice-kv/lattice"
)

const (
	never       = "never"
	ttlExamples = "90m, 7d, 1d12h or never"
	day         = 24 * time.Hour
)

var (
	ttlTerm  = regexp.MustCompile(`^(\d+(?:\.\d+)?|\.\d+) *([a-zµ]+) *`)
	ttlUnits = map[string]time.Duration{
		"w": 7 * day, "d": day, "h": time.Hour, "m": time.Minute, "s": time.Second,
		"ms": time.Millisecond, "us": time.Microsecond, "µs": time.Microsecond, "ns": time.Nanosecond,
	}
)

// ttlValue is a TTL as a flag's value. It is zero until it is set.
type ttlValue struct{ time.Duration }

// Set reads what time.ParseDuration does, and also days, weeks and "never". It
// refuses zero, which some take for "at once" and others for "never".
func (v *ttlValue) Set(text string) error {
	if strings.EqualFold(text, never) {
		v.Duration = lattice.Forever
		return nil
	}
	total, rest := new(big.Rat), strings.TrimSpace(text)
	for term := ttlTerm.FindStringSubmatch(rest); term != nil && ttlUnits[term[2]] != 0; term = ttlTerm.FindStringSubmatch(rest) {
		total.Add(total, times(term[1], int64(ttlUnits[term[2]])))
		rest = rest[len(term[0]):]
	}
	switch {
	case rest != "" || total.Sign() == 0:
		return errors.New("write a time above zero with its unit (s, m, h, d or w), such as " + ttlExamples)
	case !total.IsInt():
		return errors.New("that is not a whole number of nanoseconds")
	case !total.Num().IsInt64():
		return errors.New("that is over 292 years; for no expiry, write never")
	}
	v.Duration = time.Duration(total.Num().Int64())
	return nil
}

func (v *ttlValue) Type() string { return "duration" }

func (v *ttlValue) String() string {
	if v.Duration == 0 {
		return ""
	}
	return formatTTL(v.Duration)
}

// formatTTL writes a TTL exactly, and so that Set can read it.
func formatTTL(ttl time.Duration) string {
	if ttl == 0 || ttl == lattice.Forever {
		return never
	}
	text := ""
	for _, name := range []string{"d", "h", "m"} {
		if unit := ttlUnits[name]; ttl >= unit {
			text += fmt.Sprintf("%d%s", ttl/unit, name)
			ttl %= unit
		}
	}
	if ttl > 0 {
		text += ttl.String()
	}
	return text
}
