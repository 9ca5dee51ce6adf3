package client

import (
	"cmp"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	"github.com/lattice-kv/lattice"
	pb "github.com/lattice-kv/lattice/api/lattice/v1"
	"github.com/lattice-kv/lattice/crdt"
	"github.com/lattice-kv/lattice/internal/wire"
)

func TestEntriesAreEncodedAsProtobufWould(t *testing.T) {
	ttls := rapid.SampledFrom([]time.Duration{0, time.Second, lattice.Forever})
	entry := rapid.Custom(func(t *rapid.T) lattice.Entry {
		return lattice.Entry{
			Key: string(rapid.SliceOf(rapid.Byte()).Draw(t, "key")), Value: make([]byte, rapid.IntRange(0, 20_000).Draw(t, "size")),
			TTL: ttls.Draw(t, "ttl"), Type: crdt.Type(rapid.IntRange(0, 2).Draw(t, "type")),
		}
	})
	rapid.Check(t, func(t *rapid.T) {
		entries, ttl, key := rapid.SliceOf(entry).Draw(t, "entries"), ttls.Draw(t, "default"), rapid.String().Draw(t, "deleted")
		encoded := appendDelete(appendSets(nil, ttl, entries...), key)
		for i := range entries {
			entries[i].TTL = cmp.Or(entries[i].TTL, ttl)
		}
		got, want := new(pb.WriteRequest), &pb.WriteRequest{Writes: []*pb.WriteRequest_Write{{Entries: wire.Entries(entries)}, {Delete: present(key)}}}
		if err := proto.Unmarshal(encoded, got); err != nil || !proto.Equal(got, want) {
			t.Fatalf("got %v, %v; want %v", got, err, want)
		}
	})
}
