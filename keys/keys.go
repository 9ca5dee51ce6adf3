// Package keys spells numbers and times as keys that sort as their values do.
//
// Each spelling is printable and has one width, so parts can be joined into a longer key
// and cut from it again:
//
//	key := "orders/" + keys.Time(placed) + "/" + keys.Uint(id)
//
// The spellings are stored data, and will not change.
package keys

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// ErrSyntax matches the error for a key that is not the spelling of any value.
var ErrSyntax = errors.New("keys: invalid syntax")

// The widths of the spellings, in bytes.
const (
	IntWidth   = 20 // of Uint too
	FloatWidth = 16
	TimeWidth  = len(timeLayout)
)

// parsed accepts a value only if the key is its one spelling.
func parsed[T any](key, what string, v T, err error, spell func(T) string) (T, error) {
	if err != nil || spell(v) != key {
		var none T
		return none, fmt.Errorf("%w: %.40q is not the key of %s", ErrSyntax, key, what)
	}
	return v, nil
}

// Uint returns n in 20 decimal digits.
func Uint(n uint64) string { return fmt.Sprintf("%020d", n) }

// ParseUint is the inverse of Uint.
func ParseUint(key string) (uint64, error) {
	n, err := strconv.ParseUint(key, 10, 64)
	return parsed(key, "an unsigned integer", n, err, Uint)
}

// complement is added to a negative number, so that a lower one has lower digits.
const complement = 1e19

// Int is Uint for a number that is not negative. One that is has a minus sign, and then
// the 19 digits of n + 10¹⁹.
func Int(n int64) string {
	if n < 0 {
		return fmt.Sprintf("-%019d", uint64(n)+complement)
	}
	return Uint(uint64(n))
}

// ParseInt is the inverse of Int.
func ParseInt(key string) (int64, error) {
	digits, negative := strings.CutPrefix(key, "-")
	n, err := strconv.ParseUint(digits, 10, 64)
	if negative {
		n -= complement
	}
	return parsed(key, "an integer", int64(n), err, Int)
}

const signBit = 1 << 63

// Float returns 16 hex digits that sort as [cmp.Compare] orders f: both zeros have one
// key, and so have all NaNs, which comes first.
func Float(f float64) string {
	var bits uint64
	if f >= 0 {
		bits = math.Float64bits(f) | signBit
	} else if f < 0 {
		bits = ^math.Float64bits(f)
	}
	return fmt.Sprintf("%016x", bits)
}

// ParseFloat is the inverse of Float.
func ParseFloat(key string) (float64, error) {
	bits, err := strconv.ParseUint(key, 16, 64)
	if bits&signBit != 0 {
		bits &^= signBit
	} else {
		bits = ^bits
	}
	return parsed(key, "a floating-point number", math.Float64frombits(bits), err, Float)
}

const timeLayout = "2006-01-02T15:04:05.000000000Z"

var (
	firstTime = time.Date(0, time.January, 1, 0, 0, 0, 0, time.UTC)
	lastTime  = time.Date(10000, time.January, 1, 0, 0, 0, -1, time.UTC)
)

// Time returns t in UTC, to the nanosecond, as in 2027-01-02T15:04:05.000000000Z. So the
// prefix "2027-01" is a month. A time outside the years 0 to 9999 gets the key of the
// nearest within them.
func Time(t time.Time) string {
	if t.Before(firstTime) {
		t = firstTime
	} else if t.After(lastTime) {
		t = lastTime
	}
	return t.UTC().Format(timeLayout)
}

// ParseTime is the inverse of Time. The result is in UTC.
func ParseTime(key string) (time.Time, error) {
	t, err := time.Parse(timeLayout, key)
	return parsed(key, "a time", t, err, Time)
}
