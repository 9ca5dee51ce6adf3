package crdt_test

import (
	"bytes"
	"testing"

	"pgregory.net/rapid"

	"github.com/lattice-kv/lattice/crdt"
	"github.com/lattice-kv/lattice/internal/fault"
)

func roundTrip(t failer, s crdt.State) crdt.State {
	t.Helper()
	b := s.Encode()
	decoded, err := crdt.Decode(b)
	must(t, err)
	if wantSame(t, "decoded", decoded, s); s.Size() != len(b) {
		t.Fatalf("Size = %d, of an encoding of %d", s.Size(), len(b))
	}
	for i, f := range s.Fields {
		values, err := crdt.DecodeValues(f.AppendValues(nil))
		if must(t, err); !f.Equal(crdt.Field{Name: f.Name, Values: values}) || !f.Equal(decoded.Fields[i]) {
			t.Fatalf("%v came back as %v and %v", f, values, decoded.Fields[i])
		}
	}
	return decoded
}

func TestStatesSurviveEncoding(t *testing.T) {
	forEachHistory(t, func(t *rapid.T, history []replica) {
		for _, r := range history {
			roundTrip(t, r.state)
		}
	})
}

func TestDecodeRefusesWhatNoDeltasCouldMake(t *testing.T) {
	dot := crdt.Dot{Replica: 1, Clock: 1}
	seen, value := crdt.Seen{dot}, []crdt.Value{{Dot: dot}}
	for name, s := range map[string]crdt.State{
		"a plain value":            {},
		"an unknown type":          {Type: crdt.MultiRegister + 1},
		"a counter's patch":        {Type: crdt.Counter, Patch: true},
		"a replica twice":          {Type: crdt.Set, Seen: crdt.Seen{dot, dot}},
		"a value that is not seen": {Type: crdt.Set, Fields: []crdt.Field{{Values: value}}},
		"a field with no values":   {Type: crdt.Set, Fields: []crdt.Field{{}}},
		"a field twice":            {Type: crdt.Set, Seen: seen, Fields: []crdt.Field{{Values: value}, {Values: value}}},
		"a register's field":       {Type: crdt.Register, Seen: seen, Fields: []crdt.Field{{Name: "f", Values: value}}},
		"a share with no amount":   {Type: crdt.Counter, Seen: seen, Fields: []crdt.Field{{Values: value}}},
	} {
		wantError(t, name, errOf(crdt.Decode(s.Encode())), fault.ErrInvalid)
	}
}

// Otherwise the Size of a decoded state would not be the length of what was decoded.
func TestAStateHasOnlyOneEncoding(t *testing.T) {
	wantError(t, "a padded count", errOf(crdt.Decode([]byte{byte(crdt.Set), 0x80, 0})), fault.ErrInvalid)
}

// parts counts what was allocated for a state. Each part takes a byte or more of an encoding.
func parts(s crdt.State) int {
	n := cap(s.Seen) + len(s.Fields)
	for _, f := range s.Fields {
		n += len(f.Name) + cap(f.Values)
	}
	return n
}

func FuzzDecode(f *testing.F) {
	peers := map[crdt.Type]crdt.State{}
	for _, d := range []crdt.Delta{crdt.Increment(-3), crdt.Add("a"), crdt.Put("a", []byte("v")), crdt.Assign([]byte("v")), crdt.AssignMulti(nil)} {
		empty := crdt.State{Type: d.Type}
		peers[d.Type] = join(f, apply(f, empty, d, crdt.Dot{Replica: 1}), apply(f, empty, d, crdt.Dot{Replica: 2}))
		b := peers[d.Type].Encode()
		f.Add(b)
		f.Add(b[:len(b)-1])
		f.Add(patch(peers[d.Type], crdt.State{Type: d.Type, Seen: peers[d.Type].Seen}).Encode())
	}
	f.Add([]byte("\x02\xff\xff\xff\xff\xff\xff\xff\x7f"))
	f.Add([]byte("\x02\x00\x00\xff\xff\xff\xff\xff\xff\xff\x7f"))
	f.Fuzz(func(t *testing.T, b []byte) {
		s, err := crdt.Decode(b)
		if parts(s) > len(b) {
			t.Fatalf("%d bytes made %d parts", len(b), parts(s))
		}
		if err != nil {
			return
		}
		if !bytes.Equal(roundTrip(t, s).Encode(), b) {
			t.Fatalf("%v has a second encoding", s)
		}
		if peer := peers[s.Type]; len(s.Seen)+len(peer.Seen) <= crdt.MaxReplicas {
			if joined := roundTrip(t, join(t, peer, s)); !s.Patch {
				wantLaws(t, s, peer, joined)
			}
		}
	})
}
