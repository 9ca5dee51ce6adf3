package client

import (
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
)

const (
	// chunkBytes is the size from which the writes or entries of a stream are sent.
	chunkBytes = 64 << 10
	// listField is where a WriteRequest has its writes, and a BulkLoadRequest its entries.
	listField = 2
)

// appendElement adds one to the encoded list of a stream's request. To encode it at once is also to
// copy it from the caller. It must have no text, which alone can fail to encode.
func appendElement(list []byte, element proto.Message) []byte {
	list = protowire.AppendTag(list, listField, protowire.BytesType)
	list = protowire.AppendVarint(list, uint64(proto.Size(element)))
	list, _ = proto.MarshalOptions{UseCachedSize: true}.MarshalAppend(list, element)
	return list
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
