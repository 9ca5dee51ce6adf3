package batch

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

type opSlice []Op

func (s opSlice) Len() int    { return len(s) }
func (s opSlice) At(i int) Op { return s[i] }

func describe(op Op, clock uint64) string {
	return fmt.Sprintf("%d %d %q %q @%d", op.Kind, op.Tree, op.Key, op.Value, clock)
}

var anyOp = rapid.Custom(func(t *rapid.T) Op {
	return Op{
		Kind:  Kind(rapid.IntRange(1, 3).Draw(t, "kind")),
		Tree:  TreeID(rapid.Uint32Max(uint32(Meta)-1).Draw(t, "tree")),
		Key:   string(rapid.SliceOfN(rapid.Byte(), 0, 40).Draw(t, "key")),
		Value: rapid.SliceOfN(rapid.Byte(), 0, 300).Draw(t, "value"),
	}
})

// Batches cut anywhere and interleaved come back whole, in the order of their
// commits, and those that never commit do not come back.
func TestFragmentsReassemble(t *testing.T) {
	type writing struct {
		ops    opSlice
		cursor Cursor
		first  uint64
	}
	rapid.Check(t, func(t *rapid.T) {
		var (
			open      [3]*writing
			decoder   Decoder
			got, want []string
			clock     uint64
		)
		for range rapid.IntRange(1, 40).Draw(t, "parts") {
			clock++
			i := rapid.IntRange(0, len(open)-1).Draw(t, "batch")
			if open[i] == nil {
				open[i] = &writing{ops: rapid.SliceOfN(anyOp, 1, 6).Draw(t, "ops")}
			}
			w, final, n := open[i], rapid.IntRange(0, 3).Draw(t, "final") == 0, rapid.Int64Range(1, 200).Draw(t, "cost")
			if final {
				n, open[i] = math.MaxInt64, nil
				for _, op := range w.ops {
					want = append(want, describe(op, clock))
				}
			}
			record, part := BeginPart(nil, clock, w.first)
			record = w.cursor.Append(record, w.ops, n)
			if part.End(record, final); w.first == 0 {
				w.first = clock
			}
			if err := decoder.Decode(record, func(op Op, clock uint64) { got = append(got, describe(op, clock)) }); err != nil {
				t.Fatal(err)
			}
			clear(record)
		}
		if !slices.Equal(got, want) || decoder.Clock() != clock {
			t.Fatalf("decoded %q at clock %d\nwant %q at %d", got, decoder.Clock(), want, clock)
		}
	})
}

func TestACommitWithoutItsStartIsAnError(t *testing.T) {
	record, part := BeginPart(nil, 2, 1)
	record = AppendOp(record, Op{Kind: Set, Key: "k"})
	part.End(record, true)
	if err := new(Decoder).Decode(record, func(Op, uint64) { t.Error("part of a batch was applied") }); !errors.Is(err, errIncomplete) {
		t.Errorf("Decode = %v", err)
	}
	if err := new(Decoder).Decode(record, nil); err != nil {
		t.Errorf("skipping it: Decode = %v", err)
	}
}

func FuzzDecode(f *testing.F) {
	record, part := BeginPart(nil, 1, 0)
	record = AppendOp(record, Op{Kind: Set, Tree: 7, Key: "key", Value: []byte("value")})
	part.End(record, true)
	f.Add(record)
	f.Add(record[:len(record)-1])
	f.Fuzz(func(t *testing.T, record []byte) {
		size := 0
		_ = new(Decoder).Decode(record, func(op Op, _ uint64) {
			if size += len(op.Key) + len(op.Value); op.Kind < Set || op.Kind > DeleteRange || op.Tree == Meta || size > len(record) {
				t.Fatalf("decoded %s", describe(op, 0))
			}
		})
	})
}
