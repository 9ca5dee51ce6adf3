package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"log/slog"
	"runtime"
	"testing"
	"weak"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/lattice-kv/lattice/crdt"
	"github.com/lattice-kv/lattice/internal/batch"
	"github.com/lattice-kv/lattice/internal/fault"
	"github.com/lattice-kv/lattice/internal/mergeable"
	"github.com/lattice-kv/lattice/internal/space"
)

const testTree batch.TreeID = 7

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openStore(t *testing.T) *Store {
	t.Helper()
	disk := vfs.NewMem()
	s, _, err := Open(Config{
		FS: disk, Dir: "store", CacheBytes: 2 << 20, ArenaBytes: 1 << 20, Logger: slog.New(slog.DiscardHandler),
		Space: space.NewKeeper(space.Config{FS: disk, Dir: "store", ArenaBytes: 1 << 20}),
	})
	must(t, err)
	s.Start()
	t.Cleanup(func() { must(t, s.Close()) })
	return s
}

func publish(s *Store, ops ...batch.Op) {
	for _, op := range ops {
		s.Apply(&op, 1)
	}
	s.Publish()
}

func materialise(t *testing.T, s *Store) {
	t.Helper()
	s.Seal(Pin{})
	_, err := s.Materialise(Meta{}, func(float64) {})
	must(t, err)
	s.Retire()
}

// A testSet is a set's key, which is also its id.
type testSet string

func (k testSet) id() (id mergeable.ID) {
	copy(id[:], k)
	return id
}

func (k testSet) field(kind batch.Kind, name string) batch.Op {
	return batch.Op{Kind: kind, Tree: batch.Fields, Key: mergeable.FieldKey(mergeable.OwnerKey(testTree, k.id()), name), Value: []byte(name)}
}

func (k testSet) state(members ...string) []byte {
	state := []byte("state")
	for _, name := range members {
		state = mergeable.AppendField(state, k.field(batch.Set, name).Key, []byte(name))
	}
	return state
}

func (k testSet) head(members ...string) batch.Op {
	id := k.id()
	value := append(binary.LittleEndian.AppendUint32(nil, uint32(len(k.state(members...)))), id[:]...)
	value = append(binary.LittleEndian.AppendUint32(value, uint32(len(members))), k.state()...)
	return batch.Op{Kind: batch.Set, Type: crdt.Set, Tree: testTree, Key: string(k), Value: value}
}

func (k testSet) expect(t *testing.T, scan *Scan, members ...string) {
	t.Helper()
	var e Entry
	if ok, err := scan.Next(&e); !ok || e.Key != string(k) || e.Type != crdt.Set || !bytes.Equal(e.Value, k.state(members...)) {
		t.Fatalf("got %q, a %v of %q (%v); want %q with %q", e.Key, e.Type, e.Value, err, k, members)
	}
}

func TestSpilledScanReadsFieldsAsOfItsMoment(t *testing.T) {
	const a, b testSet = "a", "b"
	s := openStore(t)
	publish(s, a.head("1", "2"), a.field(batch.Set, "1"), a.field(batch.Set, "2"), b.head("1"), b.field(batch.Set, "1"))
	materialise(t, s)
	tablesOnly, err := s.Scan(testTree, "", "", false)
	must(t, err)

	from, to := mergeable.FieldRange(mergeable.OwnerKey(testTree, b.id()))
	publish(s, a.head("2", "3"), a.field(batch.Delete, "1"), a.field(batch.Set, "3"),
		b.head("4"), batch.Op{Kind: batch.DeleteRange, Tree: batch.Fields, Key: from, Value: []byte(to)}, b.field(batch.Set, "4"))
	mixed, err := s.Scan(testTree, "", "", true)
	must(t, err)
	b.expect(t, mixed, "4")

	arena := weak.Make(s.view.Load().active)
	publish(s, a.head("5"), a.field(batch.Delete, "2"), a.field(batch.Delete, "3"), a.field(batch.Set, "5"))
	materialise(t, s)
	s.scans.stop()
	s.scans.spiller.Wait()
	s.spillScans(t.Context())
	if runtime.GC(); arena.Value() != nil {
		t.Error("a spilled scan holds its arena")
	}
	a.expect(t, mixed, "2", "3")
	a.expect(t, tablesOnly, "1", "2")
	b.expect(t, tablesOnly, "1")
}

func TestWhole(t *testing.T) {
	const set, counter, damaged testSet = "set", "counter", "damaged"
	s := openStore(t)
	head := counter.head()
	head.Type = crdt.Counter
	publish(s, head, set.head("1"), set.field(batch.Set, "1"), damaged.head("1", "2"), damaged.field(batch.Set, "1"))
	for key, want := range map[testSet][]byte{set: set.state("1"), counter: counter.state(), damaged: nil} {
		e, err := s.Get(testTree, string(key))
		must(t, err)
		err = Whole(s, testTree, &e)
		if want == nil && !errors.Is(err, fault.ErrCorrupt) || want != nil && (err != nil || !bytes.Equal(e.Value, want)) {
			t.Errorf("%s: got %q, %v; want %q", key, e.Value, err, want)
		}
	}
}
