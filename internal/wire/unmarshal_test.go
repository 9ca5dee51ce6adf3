package wire

import (
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	"github.com/lattice-kv/lattice"
	pb "github.com/lattice-kv/lattice/api/lattice/v1"
)

func TestUnmarshalAgreesWithTheGeneratedDecoder(t *testing.T) {
	entries := Entries([]lattice.Entry{{Key: "k", Value: []byte("v")}, {}, {Key: "brief", TTL: time.Second, Type: 2}})
	requests := []proto.Message{
		&pb.SetManyRequest{Tree: "a", Entries: entries, Options: &pb.WriteOptions{RequestId: "id"}, Where: new("exists")},
		&pb.BulkLoadRequest{Tree: "a", Entries: entries},
		&pb.WriteRequest{Tree: "a", Writes: []*pb.WriteRequest_Write{{Entries: entries}, {Delete: []byte{}}, {Entries: entries[:1]}}},
	}
	for _, request := range requests {
		rapid.Check(t, func(t *rapid.T) {
			encoded, _ := proto.Marshal(request)
			for range rapid.IntRange(0, 2).Draw(t, "changes") {
				encoded[rapid.IntRange(0, len(encoded)-1).Draw(t, "at")] = rapid.Byte().Draw(t, "to")
			}
			got, want := request.ProtoReflect().New().Interface(), request.ProtoReflect().New().Interface()
			err, wantErr := Unmarshal(encoded, got), merge(encoded, want)
			if (err == nil) != (wantErr == nil) || err == nil && !proto.Equal(got, want) {
				t.Fatalf("got %v, %v; want %v, %v", got, err, want, wantErr)
			}
		})
	}
}
