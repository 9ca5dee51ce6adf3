package recent

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"github.com/lattice-kv/lattice/internal/batch"
)

const tree batch.TreeID = 1

var anyKey = rapid.Custom(func(t *rapid.T) string {
	return rapid.SampledFrom([]string{"", "a long prefix that many keys share/"}).Draw(t, "prefix") +
		string(rapid.SliceOfN(rapid.SampledFrom([]byte{0, 'a', 0xff}), 0, 3).Draw(t, "rest"))
})

// A moment is some arenas as a reader found them, and what they should hold.
type moment struct {
	layers []Sorted
	want   map[string]string
}

type memFile struct{ bytes.Buffer }

func (f *memFile) ReadAt(p []byte, at int64) (int, error) {
	return bytes.NewReader(f.Bytes()).ReadAt(p, at)
}

func (m moment) check(t *rapid.T) {
	from, to, reverse := anyKey.Draw(t, "from"), anyKey.Draw(t, "to"), rapid.Bool().Draw(t, "reverse")
	var got, want []string
	for _, key := range slices.Sorted(maps.Keys(m.want)) {
		if key >= from && (to == "" || key < to) {
			want = append(want, key+"="+m.want[key])
		}
	}
	var c Cursor
	c.Reset(Bounds{Start: tree.AppendKey(nil, from), End: tree.AppendEnd(nil, to), Reverse: reverse}, m.layers...)
	for key, stored := c.Next(); key != nil; key, stored = c.Next() {
		if held := c.AppendArenas(nil); len(held) > 0 && rapid.IntRange(0, 9).Draw(t, "spill") == 0 {
			var file memFile
			spill, err := held[0].Spill(&file, &file)
			if err != nil {
				t.Fatal(err)
			}
			c.TurnTo(held[0], spill)
		}
		if len(stored) > 0 {
			_, _, value := batch.ParseValue(stored)
			got = append(got, fmt.Sprintf("%s=%s", key[batch.PrefixSize:], value))
		}
	}
	if reverse {
		slices.Reverse(want)
	}
	if !slices.Equal(got, want) {
		t.Fatalf("scan = %q\nwant %q", got, want)
	}

	var value []byte
	for _, layer := range m.layers {
		if stored, known := layer.Get(tree.AppendKey(nil, from)); known {
			if len(stored) > 0 {
				_, _, value = batch.ParseValue(stored)
			}
			break
		}
	}
	if string(value) != m.want[from] {
		t.Fatalf("Get(%q) = %q, want %q", from, value, m.want[from])
	}
}

func TestSnapshotsKeepTheirMoment(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		arenas, model := []*Arena{New(0)}, map[string]string{}
		var moments []moment
		for i := range rapid.IntRange(1, 300).Draw(t, "steps") {
			op := batch.Op{Tree: tree, Key: anyKey.Draw(t, "key")}
			switch step := rapid.IntRange(0, 39).Draw(t, "step"); {
			case step < 24:
				op.Kind, op.Value, model[op.Key] = batch.Set, fmt.Append(nil, i), fmt.Sprint(i)
			case step < 27:
				op.Kind = batch.Delete
				delete(model, op.Key)
			case step < 31:
				end := anyKey.Draw(t, "end")
				if end != "" && end <= op.Key {
					continue
				}
				op.Kind, op.Value = batch.DeleteRange, []byte(end)
				maps.DeleteFunc(model, func(k, _ string) bool { return k >= op.Key && (end == "" || k < end) })
			case step < 39:
				arenas[0].Publish()
				m := moment{want: maps.Clone(model)}
				for _, a := range arenas {
					m.layers = append(m.layers, a.Sorted())
				}
				moments = append(moments, m)
				continue
			default:
				arenas[0].Publish()
				arenas = slices.Insert(arenas, 0, New(0))
				continue
			}
			arenas[0].Apply(&op, 1)
		}
		for _, m := range moments {
			m.check(t)
		}
	})
}

func TestSortAgreesWithTheLibrary(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for name, key := range map[string]func() string{
		"random":        func() string { return string(binary.BigEndian.AppendUint64(nil, rng.Uint64())) },
		"shared prefix": func() string { return fmt.Sprintf("%s/%d/%d", strings.Repeat("p", 50), rng.IntN(30), rng.IntN(300)) },
		"zeros":         func() string { return strings.Repeat("\x00", rng.IntN(200)) },
	} {
		a, newest := New(0), map[string]uint64{}
		for clock := range uint64(20_000) {
			k := key()
			newest[k] = clock
			value := make([]byte, 3)
			if clock%2000 == 0 {
				value = make([]byte, maxSharedBytes) // A page of its own.
			}
			a.Apply(&batch.Op{Kind: batch.Set, Tree: tree, Key: k, Value: value}, clock)
		}
		a.Publish()
		var c Cursor
		c.Reset(Bounds{End: tree.AppendEnd(nil, "")}, a.Sorted())
		for _, want := range slices.Sorted(maps.Keys(newest)) {
			key, stored := c.Next()
			if clock, _, _ := batch.ParseValue(stored); string(key[batch.PrefixSize:]) != want || clock.Clock() != newest[want] {
				t.Fatalf("%s: got %q from clock %d, want %q from %d", name, key, clock, want, newest[want])
			}
		}
		if key, _ := c.Next(); key != nil {
			t.Errorf("%s: extra key %q", name, key)
		}
	}
}

func TestReadersSeeWholeBatchesWhileTheArenaGrows(t *testing.T) {
	a := New(0)
	var readers sync.WaitGroup
	done := make(chan struct{})
	for range 2 {
		readers.Go(func() {
			for {
				s := a.Sorted()
				var c Cursor
				c.Reset(Bounds{Start: tree.AppendKey(nil, "49"), End: tree.AppendEnd(nil, "")}, s)
				for range 40 {
					c.Next()
				}
				x, _ := s.Get(tree.AppendKey(nil, "x"))
				y, _ := s.Get(tree.AppendKey(nil, "y"))
				if !bytes.Equal(x, y) {
					t.Errorf("x = %q, y = %q", x, y)
					return
				}
				select {
				case <-done:
					return
				default:
				}
			}
		})
	}
	for i := range uint64(5000) {
		for _, key := range []string{"x", fmt.Sprint(i), "y"} {
			a.Apply(&batch.Op{Kind: batch.Set, Tree: tree, Key: key}, i)
		}
		a.Publish()
	}
	close(done)
	readers.Wait()
}

func TestAlternatingWritesAndScansKeepFewRuns(t *testing.T) {
	a := New(0)
	for i := range 10_000 {
		a.Apply(&batch.Op{Kind: batch.Set, Tree: tree, Key: fmt.Sprint(i)}, 1)
		a.Publish()
		if n := len(a.Sorted().runs); n > 6 {
			t.Fatalf("%d runs after %d writes", n, i+1)
		}
	}
}

func TestTombstonesOutsideAScanAreShed(t *testing.T) {
	var w tombstoneWriter
	for i := range byte(200) {
		w.add(Tombstone{Start: []byte{i}, End: []byte{i, 2}})
	}
	all := w.freeze()
	few := all.within([]byte{10, 1}, []byte{13})
	if _, ok := few.Covering([]byte{10, 1}); !ok || few.tree.Len() != 3 {
		t.Errorf("%d are kept, and the first key's is among them: %v", few.tree.Len(), ok)
	}
	if all.within([]byte{10}, []byte{150}) != all {
		t.Error("a large set was copied")
	}
}
