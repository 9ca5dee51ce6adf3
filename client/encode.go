package client

import (
	"cmp"
	"time"

	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/lattice-kv/lattice"
	pb "github.com/lattice-kv/lattice/api/lattice/v1"
	"github.com/lattice-kv/lattice/crdt"
	"github.com/lattice-kv/lattice/internal/wire"
)

const (
	// chunkBytes is the size from which the writes or entries of a stream are sent.
	chunkBytes = 64 << 10
	// listField is where a WriteRequest has its writes, and a SetManyRequest or a BulkLoadRequest its entries.
	listField = 2

	keyField, valueField      = 1, 2 // of an Entry
	entriesField, deleteField = 1, 2 // of a write
)

// Entries are encoded straight from the caller's, which is also to copy them. To make a message of
// each first would cost more than the server spends on it.

func fieldSize(content int) int { return 1 + protowire.SizeBytes(content) }

func beginField(b []byte, field protowire.Number, size int) []byte {
	return protowire.AppendVarint(protowire.AppendTag(b, field, protowire.BytesType), uint64(size))
}

// extras encodes what an entry has besides its key and value. A TTL stands in for its own, if it has none.
func extras(e *lattice.Entry, ttl time.Duration) []byte {
	if ttl = cmp.Or(e.TTL, ttl); ttl == 0 && e.Type == crdt.Bytes {
		return nil
	}
	encoded, _ := proto.Marshal(&pb.Entry{Ttl: wire.Duration(ttl), Type: pb.Type(e.Type)}) // Only text can fail.
	return encoded
}

func entrySize(e *lattice.Entry, extras []byte) int {
	return fieldSize(len(e.Key)) + fieldSize(len(e.Value)) + len(extras)
}

func payload(entries []lattice.Entry) (size int) {
	for i := range entries {
		size += len(entries[i].Key) + len(entries[i].Value)
	}
	return size
}

// listSize returns what appendEntries would add.
func listSize(ttl time.Duration, entries ...lattice.Entry) (size int) {
	for i := range entries {
		size += fieldSize(entrySize(&entries[i], extras(&entries[i], ttl)))
	}
	return size
}

func appendEntries(list []byte, field protowire.Number, ttl time.Duration, entries ...lattice.Entry) []byte {
	for i := range entries {
		e := &entries[i]
		rest := extras(e, ttl)
		list = beginField(list, field, entrySize(e, rest))
		list = append(beginField(list, keyField, len(e.Key)), e.Key...)
		list = append(append(beginField(list, valueField, len(e.Value)), e.Value...), rest...)
	}
	return list
}

// appendSets adds a write of some entries to a WriteRequest's list.
func appendSets(list []byte, ttl time.Duration, entries ...lattice.Entry) []byte {
	return appendEntries(beginField(list, listField, listSize(ttl, entries...)), entriesField, ttl, entries...)
}

// appendDelete is appendSets for the removal of a key.
func appendDelete(list []byte, key string) []byte {
	return append(beginField(beginField(list, listField, fieldSize(len(key))), deleteField, len(key)), key...)
}

// withList gives a request a list that is encoded already.
func withList[Request proto.Message](request Request, list []byte) Request {
	request.ProtoReflect().SetUnknown(list)
	return request
}

// A codec is gRPC's without its pool, which would clear 1 MiB for any message over 32 KiB.
type codec struct{}

func (codec) Name() string { return "proto" }

func (codec) Marshal(v any) (mem.BufferSlice, error) {
	encoded, err := proto.Marshal(v.(proto.Message))
	return mem.BufferSlice{mem.SliceBuffer(encoded)}, err
}

func (codec) Unmarshal(data mem.BufferSlice, v any) error {
	if len(data) == 1 {
		return proto.Unmarshal(data[0].ReadOnlyData(), v.(proto.Message))
	}
	return proto.Unmarshal(data.Materialize(), v.(proto.Message))
}
