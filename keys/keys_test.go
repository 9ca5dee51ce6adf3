package keys_test

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/lattice-kv/lattice/keys"
)

// A spelling is one type's functions, with its awkward values.
type spelling[T any] struct {
	spell   func(T) string
	parse   func(string) (T, error)
	compare func(T, T) int
	width   int
	edges   []T
	// from makes a value of some random bits.
	from func(uint64) T
}

func (s spelling[T]) check(t *testing.T) {
	rng, values := rand.New(rand.NewPCG(1, 0)), s.edges
	for range 300 {
		values = append(values, s.from(rng.Uint64()), s.from(rng.Uint64()>>rng.IntN(64)), s.from(-(rng.Uint64() >> rng.IntN(64))))
	}
	spelt := make([]string, len(values))
	for i, v := range values {
		spelt[i] = s.spell(v)
		if got, err := s.parse(spelt[i]); err != nil || s.compare(got, v) != 0 || len(spelt[i]) != s.width {
			t.Fatalf("%v is %q, which parses as %v, %v", v, spelt[i], got, err)
		}
		for j, w := range values[:i] {
			if strings.Compare(spelt[i], spelt[j]) != s.compare(v, w) {
				t.Fatalf("%q and %q do not sort as %v and %v", spelt[i], spelt[j], v, w)
			}
		}
	}
	for _, key := range []string{"", "7", "-7", spelt[0] + "0", "+" + spelt[0][1:], strings.Repeat("9", 20), "-" + strings.Repeat("0", 19), strings.Repeat("f", 16)} {
		if v, err := s.parse(key); !errors.Is(err, keys.ErrSyntax) {
			t.Errorf("%q parses as %v, %v", key, v, err)
		}
	}
}

func TestKeysSortAsTheirValuesAndParseBack(t *testing.T) {
	t.Run("Uint", spelling[uint64]{
		keys.Uint, keys.ParseUint, cmp.Compare[uint64], keys.IntWidth,
		[]uint64{0, 9, 10, math.MaxUint64}, func(n uint64) uint64 { return n },
	}.check)
	t.Run("Int", spelling[int64]{
		keys.Int, keys.ParseInt, cmp.Compare[int64], keys.IntWidth,
		[]int64{0, 1, -1, -9, -10, math.MinInt64, math.MaxInt64}, func(n uint64) int64 { return int64(n) },
	}.check)
	t.Run("Float", spelling[float64]{
		keys.Float, keys.ParseFloat, cmp.Compare[float64], keys.FloatWidth,
		[]float64{0, math.Copysign(0, -1), math.NaN(), math.Inf(1), math.Inf(-1), -math.SmallestNonzeroFloat64}, math.Float64frombits,
	}.check)
	t.Run("Time", spelling[time.Time]{
		keys.Time, keys.ParseTime, time.Time.Compare, keys.TimeWidth,
		[]time.Time{{}, time.Unix(0, 0), time.Date(9999, 12, 31, 23, 59, 59, 0, time.UTC)},
		func(n uint64) time.Time { return time.Unix(0, int64(n)).In(time.FixedZone("", int(n%24-12)*3600)) },
	}.check)
}

func TestTimesBeyondFourDigitYearsStayInOrder(t *testing.T) {
	early, late := keys.Time(time.Time{}.AddDate(-5, 0, 0)), keys.Time(time.Unix(1<<40, 0))
	if early != "0000-01-01T00:00:00.000000000Z" || late != "9999-12-31T23:59:59.999999999Z" {
		t.Errorf("got %q and %q", early, late)
	}
}

func Example() {
	fmt.Println(keys.Int(-1), keys.Int(42), keys.Float(1.5))
	fmt.Println(keys.Time(time.Date(2027, 1, 2, 13, 0, 0, 0, time.FixedZone("CET", 3600))))
	// Output:
	// -9999999999999999999 00000000000000000042 bff8000000000000
	// 2027-01-02T12:00:00.000000000Z
}
