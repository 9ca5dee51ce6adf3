package batch

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/lattice-kv/lattice/crdt"
)

func describe(op Op, clock uint64) string {
	return fmt.Sprintf("%d %v %d %q %q until %d @%d in %d", op.Kind, op.Type, op.Tree, op.Key, op.Value, op.Deadline, op.Clock, clock)
}

var anyOp = rapid.Custom(func(t *rapid.T) Op {
	op := Op{
		Kind:  rapid.SampledFrom([]Kind{Set, Delete, DeleteRange, Skip}).Draw(t, "kind"),
		Tree:  TreeID(rapid.Uint32Max(uint32(Meta)-1).Draw(t, "tree")),
		Key:   string(rapid.SliceOfN(rapid.Byte(), 0, 40).Draw(t, "key")),
		Value: rapid.SliceOfN(rapid.Byte(), 0, 300).Draw(t, "value"),
	}
	if op.Kind == Set {
		op.Type = crdt.Type(rapid.Uint8Max(uint8(crdt.MultiRegister)).Draw(t, "type"))
		op.Deadline = rapid.OneOf(rapid.Just[int64](0), rapid.Int64Min(1)).Draw(t, "deadline")
		op.Clock = rapid.OneOf(rapid.Just[uint64](0), rapid.Uint64Max(math.MaxInt64)).Draw(t, "clock")
	}
	return op
})

// Batches cut anywhere and interleaved come back whole, in the order of their
// commits, and those that never commit do not come back.
func TestFragmentsReassemble(t *testing.T) {
	type writing struct {
		ops    List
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
					if op.Kind != Skip {
						want = append(want, describe(op, clock))
					}
				}
			}
			record, part := BeginPart(nil, clock, w.first)
			record, _ = w.cursor.Append(record, new(Reader), w.ops, n)
			if part.End(record, final); w.first == 0 {
				w.first = clock
			}
			if err := decoder.Decode(record, func(op *Op, clock uint64) { got = append(got, describe(*op, clock)) }); err != nil {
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
	record = AppendOp(record, &Op{Kind: Set, Key: "k"})
	part.End(record, true)
	if err := new(Decoder).Decode(record, func(*Op, uint64) { t.Error("part of a batch was applied") }); !errors.Is(err, errIncomplete) {
		t.Errorf("Decode = %v", err)
	}
	if err := new(Decoder).Decode(record, nil); err != nil {
		t.Errorf("skipping it: Decode = %v", err)
	}
}

func TestOpsThatNoWriterMakesAreMalformed(t *testing.T) {
	for _, op := range []Op{
		{Kind: Skip},
		{Kind: Set, Type: crdt.MultiRegister + 1},
		{Kind: Delete, Type: crdt.Set},
		{Kind: Delete, Clock: 1},
		{Kind: DeleteRange, Deadline: 1},
	} {
		record, part := BeginPart(nil, 1, 0)
		record = AppendOp(record, &op)
		part.End(record, true)
		if err := new(Decoder).Decode(record, func(*Op, uint64) {}); !errors.Is(err, errMalformed) {
			t.Errorf("%s: Decode = %v", describe(op, 1), err)
		}
	}
}

func TestAStoredValueKeepsItsTypeClockAndDeadline(t *testing.T) {
	const batchClock, headSays = 7, 1000
	rapid.Check(t, func(t *rapid.T) {
		op := anyOp.Filter(func(op Op) bool { return op.Kind == Set }).Draw(t, "op")
		size := len(op.Value)
		if op.Type != crdt.Bytes {
			op.Value, size = append(binary.LittleEndian.AppendUint32(nil, headSays), op.Value...), headSays
		}
		stored := op.AppendStored(nil, batchClock)
		got := Op{Kind: Set, Type: TypeOf(stored), Tree: op.Tree, Key: op.Key}
		var stamp Stamp
		stamp, got.Deadline, got.Value = ParseValue(stored)
		got.Clock = stamp.Clock()
		if op.Clock = cmp.Or(op.Clock, batchClock); describe(got, 0) != describe(op, 0) || len(stored) != op.StoredSize() {
			t.Fatalf("%s came back as %s, from %d bytes", describe(op, 0), describe(got, 0), len(stored))
		}
		key, want := op.Tree.AppendKey(nil, op.Key), Footprint{op.Deadline, int32(len(op.Key) + size), true}
		if FootprintOf(key, stored) != want || op.Footprint() != want || Plain(stored) && LastingFootprint(key, len(stored)) != want {
			t.Fatalf("the footprints of %s are not all %v", describe(op, 0), want)
		}
	})
}

func FuzzDecode(f *testing.F) {
	record, part := BeginPart(nil, 1, 0)
	record = AppendOp(record, &Op{Kind: Set, Type: crdt.Map, Clock: 3, Deadline: 5, Tree: 7, Key: "key", Value: []byte("value")})
	part.End(record, true)
	f.Add(record)
	f.Add(record[:len(record)-1])
	f.Fuzz(func(t *testing.T, record []byte) {
		size := 0
		_ = new(Decoder).Decode(record, func(op *Op, _ uint64) {
			if size += len(op.Key) + len(op.Value); op.Kind < Set || op.Kind > DeleteRange || op.Type > crdt.MultiRegister || op.Tree == Meta || size > len(record) {
				t.Fatalf("decoded %s", describe(*op, 0))
			}
		})
	})
}
